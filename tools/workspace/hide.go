package workspace

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"agentrun/internal/xslices"
	"agentrun/policy"
)

// hiddenCache remembers what is slow to work out about the files that read denies.
type hiddenCache struct {
	mu      sync.Mutex
	ignored map[string][]string // the denied paths in each ignored folder, walked once
	around  func() []string     // and those in the rest of the repository

	scanMu     sync.Mutex
	scanned    []string // the tracker's latest list
	candidates []string // those of it that are denied, or are once git stops tracking them

	linksMu  sync.Mutex
	links    map[inode]linkCount // files with several names
	linksFor int                 // the revision that links describes
}

// Hidden returns the absolute paths in the workspace and its repository that commands may not read.
func (w *Workspace) Hidden(ctx context.Context) ([]string, error) {
	files, err := w.cfg.Tracker.Files(ctx)
	if err != nil {
		return nil, err
	}
	ignored, err := w.cfg.Tracker.IgnoredEntries(ctx)
	if err != nil {
		return nil, err
	}
	deniedFiles := w.unreadableAmong(files)
	denied, allowed := slices.Clone(deniedFiles), []string(nil)
	for _, name := range ignored {
		if dir, ok := strings.CutSuffix(name, "/"); ok {
			denied = append(denied, w.deniedInIgnored(dir)...)
		} else if w.unreadable(name) {
			denied = append(denied, name)
		} else if w.cfg.Policy.RestrictsReads() {
			allowed = append(allowed, name)
		}
	}

	// One mount for a folder is cheaper than one for each of its files.
	closedWhole := func(dir string) bool {
		holdsAllowed := len(namesBelow(dir, files))+len(namesBelow(dir, allowed)) > len(namesBelow(dir, deniedFiles))
		return !holdsAllowed && !w.Allows(w.named(dir, true).action(policy.Read))
	}
	paths := slices.Clone(w.hidden.around())
	for _, name := range denied {
		for dir := path.Dir(name); dir != "." && closedWhole(dir); dir = path.Dir(dir) {
			name = dir
		}
		paths = append(paths, filepath.Join(w.cfg.Root, name))
	}
	return xslices.SortedSet(paths), nil
}

// unreadableAmong returns those of the tracker's files that may not be read, sorted.
// It runs before every command, so it doesn't ask twice about a name that is always readable.
func (w *Workspace) unreadableAmong(files []string) []string {
	h := &w.hidden
	h.scanMu.Lock()
	defer h.scanMu.Unlock()
	// The tracker never changes a list that it has handed out.
	if len(files) != len(h.scanned) || len(files) > 0 && &files[0] != &h.scanned[0] {
		h.candidates = slices.DeleteFunc(h.candidates, func(name string) bool { return !listed(files, name) })
		known := h.scanned
		for _, name := range files {
			for len(known) > 0 && known[0] < name {
				known = known[1:]
			}
			if len(known) > 0 && known[0] == name {
				known = known[1:]
			} else if mayBeGuarded(name) || w.unreadable(name) {
				h.candidates = append(h.candidates, name)
			}
		}
		h.scanned = files
		slices.Sort(h.candidates)
	}
	return slices.DeleteFunc(slices.Clone(h.candidates), func(name string) bool { return !w.unreadable(name) })
}

func listed(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

// deniedInIgnored looks below the top of a folder such as node_modules only if the task has its own rules for reading.
func (w *Workspace) deniedInIgnored(dir string) []string {
	w.hidden.mu.Lock()
	defer w.hidden.mu.Unlock()
	if denied, ok := w.hidden.ignored[dir]; ok {
		return denied
	}
	var denied []string
	_ = fs.WalkDir(w.root.FS(), dir, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission):
		case err != nil: // a passing fault, such as too many open files, must not leave it open
			denied = append(denied, name)
		case entry.IsDir() && name != dir && !w.cfg.Policy.RestrictsReads():
			return fs.SkipDir
		case !entry.IsDir() && w.unreadable(name):
			denied = append(denied, name)
		}
		return nil
	})
	w.hidden.ignored[dir] = denied
	return denied
}

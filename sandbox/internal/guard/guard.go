// Package guard compares files after a command and puts them back, for the
// backends that can't make them read-only.
package guard

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"agentrun/internal/fspath"
	"agentrun/internal/xslices"
)

// gitParts decide what git runs, where the user's work is, and which merge, rebase or bisection is under way.
const gitParts = `config config.worktree commondir gitdir hooks info HEAD refs packed-refs reftable shallow index
	logs/refs/stash objects/info/alternates
	MERGE_HEAD MERGE_MSG MERGE_MODE MERGE_AUTOSTASH SQUASH_MSG AUTO_MERGE ORIG_HEAD CHERRY_PICK_HEAD REVERT_HEAD
	REBASE_HEAD rebase-merge rebase-apply sequencer BISECT_START BISECT_LOG BISECT_TERMS BISECT_NAMES`

// Targets are the paths to keep as they are, or absent.
type Targets struct {
	Gits   []string // .git files and git folders
	Files  []string // or folders, with all that they hold
	Busy   []string // within those: files that may change, and folders whose content may
	Bounds []string // the folders in which a command could swap a target's parents for links

	Keep string // if set, gets a new folder with what is removed or overwritten
	Base string // a kept file goes by its path from this folder
}

// A Guard keeps one set of targets. Its zero value is ready.
type Guard struct {
	mu      sync.Mutex
	running int
	before  *snapshot
}

// Begin notes the targets' state. restore brings it back, and returns the paths
// that had changed. Commands that overlap share the state from before the first.
func (g *Guard) Begin(targets Targets) (restore func() ([]string, error), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.running == 0 {
		g.before, err = takeSnapshot(targets, g.before)
		if err != nil {
			return nil, fmt.Errorf("cannot note the state of protected files: %w", err)
		}
	}
	g.running++
	return func() ([]string, error) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.running--
		defer reopen(targets.Bounds)()
		changed, err := g.before.restore(&keeper{parent: targets.Keep, base: targets.Base})
		if err != nil {
			err = fmt.Errorf("cannot put protected files back: %w", err)
		}
		return changed, err
	}, nil
}

// reopen lets the owner into the folders for a while, so that a command can't lock its changes in with chmod.
func reopen(dirs []string) (closeAgain func()) {
	modes := map[string]fs.FileMode{}
	for _, dir := range dirs {
		info, err := os.Lstat(dir)
		if err == nil && info.IsDir() && info.Mode()&0o700 != 0o700 && os.Chmod(dir, info.Mode()|0o700) == nil {
			modes[dir] = info.Mode()
		}
	}
	return func() {
		for dir, mode := range modes {
			_ = os.Chmod(dir, mode) // it worked a moment ago
		}
	}
}

type snapshot struct {
	nodes map[string]*node // nil: absent
	whole map[string]bool  // the folders in which nothing new may appear
	gits  []string         // the git folders, which a command may rename
	busy  []string         // as in Targets
	older *snapshot        // only while this one is taken, to reuse the nodes of untouched files
}

func takeSnapshot(targets Targets, older *snapshot) (*snapshot, error) {
	s := &snapshot{nodes: map[string]*node{}, whole: map[string]bool{}, busy: targets.Busy, older: older}
	defer func() { s.older = nil }()
	bounds := slices.Clone(targets.Bounds)
	trees := slices.Clone(targets.Files)
	for _, git := range targets.Gits {
		info, err := os.Lstat(git)
		if err != nil || !info.IsDir() {
			trees = append(trees, git)
			continue
		}
		s.gits, bounds = append(s.gits, git), append(bounds, filepath.Dir(git))
		for part := range strings.FieldsSeq(gitParts) {
			trees = append(trees, filepath.Join(git, part))
		}
	}
	for _, path := range trees {
		if err := s.addTree(path); err != nil {
			return nil, err
		}
		for dir := filepath.Dir(path); s.nodes[dir] == nil && under(bounds, dir); dir = filepath.Dir(dir) {
			if info, err := os.Lstat(dir); err == nil && info.IsDir() {
				s.nodes[dir] = &node{info: info}
			}
		}
	}
	return s, nil
}

// under reports whether path lies in one of the folders, and is not that folder itself.
func under(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return strings.HasPrefix(path, dir+"/") })
}

func (s *snapshot) addTree(path string) error {
	busy := slices.Contains(s.busy, path)
	if !busy && s.older != nil && s.older.nodes[path].untouched(path) {
		s.nodes[path] = s.older.nodes[path]
		return nil
	}
	info, err := os.Lstat(path)
	switch {
	case absent(err):
		s.nodes[path] = nil
		return nil
	case err != nil, busy && !info.IsDir():
		return err
	case !info.IsDir():
		s.nodes[path], err = readFile(path, info)
		return err
	}
	s.nodes[path] = &node{info: info}
	if busy {
		return nil
	}
	s.whole[path] = true
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		err = errors.Join(err, s.addTree(filepath.Join(path, entry.Name())))
	}
	return err
}

// restore puts every path back, removes what was added, and returns the paths that had changed.
func (s *snapshot) restore(k *keeper) (changed []string, err error) {
	for _, git := range s.gits {
		if moved := s.nodes[git].renamedTo(git); moved != "" {
			k.keep(git)
			changed, err = append(changed, git), errors.Join(err, fspath.RemoveTree(git), os.Rename(moved, git))
		}
	}
	// Parents come first, so nothing is written through a link that took a folder's place.
	for _, path := range slices.Sorted(maps.Keys(s.nodes)) {
		differed, failure := s.nodes[path].restore(path, k)
		err = errors.Join(err, failure)
		if differed {
			changed = append(changed, path)
		}
		if !s.whole[path] || failure != nil {
			continue
		}
		entries, failure := os.ReadDir(path)
		err = errors.Join(err, failure)
		for _, entry := range entries {
			if added := filepath.Join(path, entry.Name()); s.nodes[added] == nil && !slices.Contains(s.busy, added) {
				k.keep(added)
				changed, err = append(changed, added), errors.Join(err, fspath.RemoveTree(added))
			}
		}
	}
	return xslices.SortedSet(changed), errors.Join(err, k.err)
}

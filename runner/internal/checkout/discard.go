package checkout

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/internal/event"
	"agentrun/internal/layer"
)

// An ignored folder in which more than this was written during one fork is taken for build output, and gets no copy.
const (
	maxRescuedFiles = 200
	maxRescuedBytes = 64 << 20
)

// DiscardIgnored sees to it that the ignored trees which the fork's commands have written so far don't
// outlast it. In place they otherwise do, since what a command wrote can't be told from what a person did.
func (f *Fork) DiscardIgnored(ctx context.Context) error {
	if f.upper != nil || f.CheckedOn != event.OnInPlace {
		return nil
	}
	written, err := f.c.ignoredWrites(ctx)
	if err != nil {
		return err
	}
	for _, edit := range written.Edits {
		f.discarded[f.c.sealedIgnored.RootOf(edit.Path)] = true
	}
	return nil
}

// settleIgnored ends a fork in place, as far as ignored files go. It undoes the writes that must not last.
// First it keeps a copy of what that, or the return of the files that are set aside, would destroy.
func (f *Fork) settleIgnored(ctx context.Context) error {
	isIgnored := func(e layer.Edit) bool { return e.Ignored }
	swappedIgnored := slices.ContainsFunc(slices.Collect(maps.Values(f.expected)), isIgnored)
	if f.c.sealedIgnored == nil || len(f.discarded) == 0 && !f.c.spec.LeaveNoTrace && !swappedIgnored {
		return nil
	}
	written, err := f.c.ignoredWrites(ctx)
	if err != nil {
		return err
	}
	var discards []layer.Edit
	doomed := map[string][]string{} // by their outermost ignored path
	for _, edit := range written.Edits {
		root := f.c.sealedIgnored.RootOf(edit.Path)
		_, unkept := slices.BinarySearch(written.Unkept, edit.Path)
		// An old file outside any ignored folder may be a person's settings, or a log or database that is open.
		inUse := root == edit.Path && !edit.Absent() && isRegular(filepath.Join(f.c.Root, root))
		discard := (f.c.spec.LeaveNoTrace || f.discarded[root]) && !unkept && !inUse
		if discard {
			discards = append(discards, edit)
		}
		if discard || f.isSetAside(edit.Path) {
			doomed[root] = append(doomed[root], edit.Path)
		}
	}
	if err := f.rescue(doomed); err != nil {
		return err
	}
	swapped, err := layer.Swap(f.c.Root, f.nextAside(), discards)
	if err != nil {
		f.swaps = append(f.swaps, swapped) // to be undone with the others
		return err
	}
	return swapped.Keep()
}

// isSetAside reports whether the fork has its own version of an ignored path, or of a folder that holds it.
func (f *Fork) isSetAside(name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if f.expected[name].Ignored {
			return true
		}
	}
	return false
}

// rescue copies files to the shelf, since a person may have saved them.
func (f *Fork) rescue(byRoot map[string][]string) error {
	if f.c.spec.Isolated() { // no person works in a copy
		return nil
	}
	files := map[string]string{}
	for root, names := range byRoot {
		if !isRebuilt(filepath.Join(f.c.Root, root)) {
			maps.Copy(files, f.fewFilesIn(names))
		}
	}
	if len(files) == 0 {
		return nil
	}
	return keepForShelf(f.c.Tracker.TakenDir(), "trial-", files)
}

// fewFilesIn returns the files at or below the names that the fork didn't put there itself, unless they are too many.
// It maps each one's name to its path.
func (f *Fork) fewFilesIn(names []string) map[string]string {
	files, size := map[string]string{}, int64(0)
	for _, top := range names {
		err := filepath.WalkDir(filepath.Join(f.c.Root, top), func(file string, entry fs.DirEntry, err error) error {
			name := strings.TrimPrefix(file, f.c.Root+"/")
			if err != nil || !entry.Type().IsRegular() || !layer.IsReadable(file) || f.expected[name].HeldAt(file) {
				return nil
			}
			if info, err := entry.Info(); err == nil {
				files[name], size = file, size+info.Size()
			}
			if len(files) > maxRescuedFiles || size > maxRescuedBytes {
				return errors.New("too many files")
			}
			return nil
		})
		if err != nil {
			return nil
		}
	}
	return files
}

// isRebuilt recognises a folder that only tools write: a cache, or installed packages.
func isRebuilt(dir string) bool {
	name := filepath.Base(dir)
	return isCache(dir) || isVirtualenv(dir) || name == "node_modules" || strings.HasSuffix(name, ".egg-info")
}

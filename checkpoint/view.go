package checkpoint

import (
	"iter"
	"path/filepath"
	"slices"

	"agentrun/checkpoint/internal/store"
)

// stamp is what changes whenever a file is written. With the same stamp, mode and size, a file need not be read again.
type stamp struct {
	ctime, mtime int64
	ino          uint64
}

type flags uint8

const (
	isIgnored flags = 1 << iota // only its name and type are known
	isDotGit                    // a .git, which is never looked into
	isClosed                    // a folder that can't be read
	isUnsure                    // the stamp proves nothing: it is too recent, or the content isn't kept yet
	isLinked                    // has other hard links
	isCopied                    // git can't give it back, so it depends on a copy in the private folder
	isMade                      // ignored, and made by the run
)

// entry is what a scan saw at a path. The zero entry is an absent path.
type entry struct {
	store.State
	stamp
	flags flags
}

func (e entry) is(f flags) bool { return e.flags&f != 0 }
func (e entry) isFile() bool    { return e.Exists() && !e.IsDir() && !e.is(isIgnored|isDotGit) }
func (e entry) isFolder() bool  { return e.IsDir() && !e.is(isIgnored|isDotGit) }

// update is a path at which a scan saw something other than the view has.
type update struct {
	path string
	entry
}

// origin says who made some updates.
type origin byte

const (
	fromBaseline origin = iota
	fromOthers
	fromRun
)

// view is the workspace as it was last seen.
type view struct {
	folders  map[string]map[string]entry // by prefix, which is empty or ends in a slash, and then by name
	size     int                         // entries in all
	linked   map[string]bool             // the files with other hard links
	ignored  map[string]entry            // the outermost ignored paths
	original map[string]store.State      // the baseline's state of files that others have changed
	sorted   []string                    // every file; nil until it is asked for

	// unindexed holds the change times of the paths that differ from git's index. The store keeps
	// checksums of them, so that a killed action can be told from earlier work even without the journal.
	unindexed map[string]int64
	unsaved   bool // unindexed has changed since the store got it
}

func newView() *view {
	return &view{
		folders: map[string]map[string]entry{}, linked: map[string]bool{}, ignored: map[string]entry{},
		original: map[string]store.State{}, unindexed: map[string]int64{},
	}
}

// parents yields the folders above a path, outermost first.
func parents(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range len(path) {
			if path[i] == '/' && !yield(path[:i]) {
				return
			}
		}
	}
}

// in returns the entries of the folder at prefix. A nil view is empty.
func (v *view) in(prefix string) map[string]entry {
	if v == nil {
		return nil
	}
	return v.folders[prefix]
}

func (v *view) at(path string) entry {
	prefix, name := filepath.Split(path)
	return v.in(prefix)[name]
}

func (v *view) all() iter.Seq2[string, entry] {
	return func(yield func(string, entry) bool) {
		for prefix, entries := range v.folders {
			for name, e := range entries {
				if !yield(prefix+name, e) {
					return
				}
			}
		}
	}
}

// apply makes the updates, and keeps the lists that are derived from the entries in step.
func (v *view) apply(from origin, updates []update) {
	var toggled []string
	for _, u := range updates {
		old := v.set(u.path, u.entry)
		if old.isFile() != u.isFile() && v.sorted != nil {
			toggled = append(toggled, u.path)
		}
		if u.is(isLinked) {
			v.linked[u.path] = true
		} else if old.is(isLinked) {
			delete(v.linked, u.path)
		}
		if u.is(isIgnored) {
			v.ignored[u.path] = u.entry
		} else if old.is(isIgnored) {
			delete(v.ignored, u.path)
		}
		edited := from == fromOthers && fileState(old) != fileState(u.entry)
		if _, noted := v.original[u.path]; edited && !noted {
			v.original[u.path] = fileState(old)
		}
		if ctime, listed := v.unindexed[u.path]; u.is(isCopied) || edited {
			v.unindexed[u.path], v.unsaved = u.ctime, v.unsaved || !listed || ctime != u.ctime
		} else if listed && from == fromRun {
			delete(v.unindexed, u.path)
			v.unsaved = true
		}
	}
	v.sorted = toggle(v.sorted, toggled)
}

// toggle returns the sorted list with each of the paths added, or removed if it is there. It leaves list as it is.
func toggle(list, paths []string) []string {
	if len(paths) == 0 {
		return list
	}
	slices.Sort(paths)
	result := make([]string, 0, len(list)+len(paths))
	for _, path := range paths {
		i, found := slices.BinarySearch(list, path)
		if found {
			i++
		}
		result, list = append(result, list[:i]...), list[i:]
		if last := len(result) - 1; last >= 0 && result[last] == path {
			result = result[:last]
		} else {
			result = append(result, path)
		}
	}
	return append(result, list...)
}

// fileState returns the state of a watched file, and for anything else that of an absent path.
func fileState(e entry) store.State {
	if !e.isFile() {
		return store.State{}
	}
	return e.State
}

func (v *view) set(path string, e entry) (old entry) {
	prefix, name := filepath.Split(path)
	entries := v.folders[prefix]
	if entries == nil {
		entries = map[string]entry{}
		v.folders[prefix] = entries
	}
	old = entries[name]
	v.size -= len(entries)
	if e.Exists() {
		entries[name] = e
	} else {
		delete(entries, name)
	}
	if len(entries) == 0 {
		delete(v.folders, prefix)
	}
	v.size += len(entries)
	return old
}

// noteMissing lists as unindexed the tracked files that the user has deleted, lest that be taken for an action's doing.
func (v *view) noteMissing(top *source) {
	for _, e := range top.Index().Under(top.above).Entries {
		path := e.Path[len(top.above):]
		if found := v.at(path); (!found.Exists() || found.isFolder()) && e.Plain() && e.HasBlob() {
			v.unindexed[path], v.unsaved = 0, true
		}
	}
}

// files returns every file, sorted.
func (v *view) files() []string {
	if v == nil {
		return nil
	}
	if v.sorted == nil {
		v.sorted = make([]string, 0, v.size)
		for path, e := range v.all() {
			if e.isFile() {
				v.sorted = append(v.sorted, path)
			}
		}
		slices.Sort(v.sorted)
	}
	return v.sorted
}

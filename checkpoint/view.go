package checkpoint

import (
	"iter"
	"slices"
	"strings"

	"agentrun/checkpoint/internal/store"
)

// stamp tells, with the mode and size, that a file is as it was.
type stamp struct {
	ctime, mtime int64
	ino          uint64
}

type flags uint8

const (
	isIgnored flags = 1 << iota // only its name and type are known
	isDotGit                    // never entered
	isClosed                    // a folder that can't be read
	isUnsure                    // the stamp proves nothing: it is too recent, or the content isn't kept yet
	isLinked                    // has other hard links
	isCopied                    // only the private folder can restore it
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
	folders  map[string]map[string]entry // by prefix, then name
	size     int
	linked   map[string]bool
	ignored  map[string]entry
	original map[string]store.State // the baseline's state of files that others have changed
	sorted   []string               // every file; nil until it is asked for

	unindexed map[string]int64 // change times, for store.SetUnindexed
	unsaved   bool             // unindexed has changed
}

func newView() *view {
	return &view{
		folders: map[string]map[string]entry{}, linked: map[string]bool{}, ignored: map[string]entry{},
		original: map[string]store.State{}, unindexed: map[string]int64{},
	}
}

// split cuts a path into a prefix, which is empty or ends in a slash, and a name.
func split(path string) (prefix, name string) {
	i := strings.LastIndexByte(path, '/') + 1
	return path[:i], path[i:]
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

func (v *view) in(prefix string) map[string]entry {
	if v == nil {
		return nil
	}
	return v.folders[prefix]
}

func (v *view) at(path string) entry {
	prefix, name := split(path)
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

func (v *view) apply(from origin, updates []update) {
	var flipped []string
	for _, u := range updates {
		old := v.set(u.path, u.entry)
		if old.isFile() != u.isFile() && v.sorted != nil {
			flipped = append(flipped, u.path)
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
	v.sorted = flip(v.sorted, flipped)
}

// flip returns the sorted list with each of the paths added, or removed if it is there. It leaves list as it is.
func flip(list, paths []string) []string {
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

func fileState(e entry) store.State {
	if !e.isFile() {
		return store.State{}
	}
	return e.State
}

func (v *view) set(path string, e entry) (old entry) {
	prefix, name := split(path)
	entries := v.folders[prefix]
	if entries == nil {
		entries = map[string]entry{}
		v.folders[prefix] = entries
	}
	old = entries[name]
	v.size -= len(entries)
	if e.Exists() {
		entries[name] = e
	} else if delete(entries, name); len(entries) == 0 {
		delete(v.folders, prefix)
	}
	v.size += len(entries)
	return old
}

// noteMissing notes the tracked files that the view lacks.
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

// pathSet is a set of paths, each with all that is below it.
type pathSet struct {
	whole    bool
	children map[string]*pathSet
}

func everything() *pathSet { return &pathSet{whole: true} }

// setOf returns the paths as a set; with none, the whole tree.
func setOf(paths []string) *pathSet {
	set := &pathSet{whole: len(paths) == 0}
	for _, path := range paths {
		set.add(path)
	}
	return set
}

func (s *pathSet) add(path string) {
	for name := range strings.SplitSeq(path, "/") {
		if s.whole || name == "" || name == "." {
			continue
		}
		if s.children == nil {
			s.children = map[string]*pathSet{}
		}
		if s.children[name] == nil {
			s.children[name] = &pathSet{}
		}
		s = s.children[name]
	}
	s.whole, s.children = true, nil
}

// child returns the part of the set at or below name, or nil.
func (s *pathSet) child(name string) *pathSet {
	if s.whole {
		return s
	}
	return s.children[name]
}

func (s *pathSet) has(path string) bool {
	for name := range strings.SplitSeq(path, "/") {
		if s = s.child(name); s == nil {
			return false
		}
	}
	return s.whole
}

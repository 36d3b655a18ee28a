package layer

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"agentrun/internal/fspath"
)

// found is a path that a walk came upon.
type found struct {
	name string
	Stat
}

// walk lists the trees at roots, each path once. If enter is given, it is called for every path, concurrently,
// and says whether to look inside.
// What can't be read is passed over: a check can't read it either.
func (s Source) walk(ctx context.Context, roots []string, enter func(found) bool) ([]found, error) {
	dir := s.Dir
	var (
		group = newGroup()
		mu    sync.Mutex
		all   []found
	)
	isExcluded := func(f found) bool { return isDir(f.Mode) && slices.Contains(s.Exclude, dir+"/"+f.name) }
	var add func(entries []found) error
	list := func(name string) error {
		folder, err := os.OpenFile(dir+"/"+name, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
		if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) {
			return err
		} else if err != nil {
			return nil
		}
		names, _ := folder.Readdirnames(-1)
		fd, entries := int(folder.Fd()), make([]found, 0, len(names))
		for _, child := range names {
			if st := lstatAt(fd, child); st.Mode != 0 {
				entries = append(entries, found{name + "/" + child, st})
			}
		}
		return errors.Join(folder.Close(), add(entries))
	}
	add = func(entries []found) error {
		entries = slices.DeleteFunc(entries, isExcluded)
		mu.Lock()
		all = append(all, entries...)
		mu.Unlock()
		for _, f := range entries {
			if enter != nil && !enter(f) || !isDir(f.Mode) || group.TryGo(func() error { return list(f.name) }) {
				continue
			}
			if err := cmp.Or(ctx.Err(), list(f.name)); err != nil {
				return err
			}
		}
		return nil
	}
	var tops []found
	for _, name := range outermost(roots) {
		// A link in place of a folder on the way would lead out of dir.
		if st := Lstat(dir + "/" + name); st.Mode != 0 && fspath.HasNoLinks(filepath.Dir(filepath.Join(dir, name))) {
			tops = append(tops, found{name, st})
		}
	}
	err := add(tops)
	return all, errors.Join(err, group.Wait())
}

// outermost leaves out the names that lie below another, and final slashes.
func outermost(names []string) []string {
	set := map[string]bool{}
	for _, name := range names {
		set[strings.TrimSuffix(name, "/")] = true
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(set)), func(name string) bool {
		for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
			if set[parent] {
				return true
			}
		}
		return false
	})
}

package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"agentrun/checkpoint/internal/store"
	"agentrun/internal/fspath"
	"agentrun/internal/gitdir"
	"agentrun/internal/layer"
)

const parallelFrom = 200 // entries; below this, waking threads costs more than it saves

// purpose says what a scan is for, which decides how much it reads and copies.
type purpose int

const (
	adopting  purpose = iota // before an action: copies new content that git can't give back
	comparing                // after one: copies nothing, and leaves alone what was ignored before it
	listing                  // reads no file
)

// scan walks the workspace and collects where it differs from the view. It changes neither.
type scan struct {
	*Tracker
	ctx     context.Context
	purpose purpose
	began   time.Time
	root    int // the open workspace
	group   errgroup.Group
	seen    atomic.Int64 // entries listed so far
	copied  *Listing     // if set, the workspace is the copy that this has just made

	attributes sync.Map   // *source → *gitdir.Attributes
	reading    sync.Mutex // for the stores, which are read one at a time
}

// A batch is a stretch of a scan's updates. Folders are scanned side by side, and each fills its own batches.
// These are chained in the order of their paths, so that a large tree need never be sorted.
type batch struct {
	updates []update
	next    *batch
}

func (t *Tracker) newScan(ctx context.Context, purpose purpose) *scan {
	s := &scan{Tracker: t, ctx: ctx, purpose: purpose, began: time.Now()}
	s.group.SetLimit(min(runtime.GOMAXPROCS(0), 16))
	return s
}

// run looks at the paths, and returns where they differ from the view. With no view, that is in the order of git's
// index, with each folder just before its entries.
func (s *scan) run(paths *pathSet) ([]update, error) {
	var err error
	s.root, err = unix.Open(s.dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open the workspace", Path: s.dir, Err: err}
	}
	defer unix.Close(s.root)
	first := &batch{}
	err = s.folder(s.outside(), "", entry{}, entry{}, paths, first)
	err = errors.Join(err, s.group.Wait())
	if s.ctx.Err() != nil {
		return nil, s.ctx.Err()
	}
	s.reportIndexes(s.ctx)
	var found [][]update
	for b := first; b != nil; b = b.next {
		found = append(found, b.updates)
	}
	return slices.Concat(found...), err
}

// visit is the work on one open folder.
type visit struct {
	*scan
	place
	fd      int
	tracked gitdir.Index // the part of the index below the folder
	found   *batch
	earlier *earlierRules // nil until it is needed
}

// folder scans the folder at path. old and now are its own entries, in the view and on the disk.
func (s *scan) folder(above place, path string, old, now entry, paths *pathSet, found *batch) error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	v := &visit{scan: s, found: found}
	prefix := strings.TrimPrefix(path+"/", "/")
	if runtime.GOOS == "darwin" && s.asksInOtherCase(prefix, paths) {
		paths = everything()
	}
	file, names, err := s.list(prefix, paths)
	switch {
	case err == nil:
		defer file.Close()
		v.note(path, old, now)
	case path == "" || outOfResources(err):
		return fmt.Errorf("read %s/%s: %w", s.dir, prefix, err)
	case errors.Is(err, unix.ENOENT):
		v.gone(path, old)
		return nil
	default:
		now.flags |= isClosed // what the view has in it stays
		v.note(path, old, now)
		return nil
	}
	known := s.view.in(prefix)
	hasDotGit, hasRules := names.has(".git"), names.has(".gitignore")
	if s.purpose == comparing || s.purpose == listing && s.view != nil && s.action != nil {
		hasDotGit = known[".git"].Exists() // one that the action made changes no rules
	}
	v.fd, v.place = int(file.Fd()), s.enter(above, prefix, hasDotGit, hasRules || !paths.whole)
	if known == nil {
		found.updates = slices.Grow(found.updates, len(names))
	}
	v.wasClosed = v.wasClosed || old.is(isClosed)
	v.tracked = v.source.Index().Under(v.source.name(prefix))
	unseen := len(known)
	for _, n := range names {
		name := strings.TrimSuffix(n.name, "/")
		old := known[name]
		if old.Exists() {
			unseen--
		}
		if err := v.child(name, n.kind, old, paths.child(name)); err != nil {
			return err
		}
	}
	if unseen == 0 {
		return nil
	}
	expected := maps.Keys(paths.children)
	if paths.whole {
		expected = maps.Keys(known)
	}
	for name := range expected {
		if !names.has(name) {
			v.gone(prefix+name, known[name])
		}
	}
	return nil
}

// asksInOtherCase reports whether paths asks for an entry under another spelling than its own, which a file
// system that folds case allows. The entry would otherwise pass for a new one.
func (s *scan) asksInOtherCase(prefix string, paths *pathSet) bool {
	if paths.whole {
		return false
	}
	listed := fspath.Names(s.dir + "/" + prefix)
	for name := range paths.children {
		if _, err := statAt(s.root, prefix+name); err == nil && !slices.Contains(listed, name) {
			return true
		}
	}
	return false
}

// outOfResources reports an error that is the machine's and not the file's.
func outOfResources(err error) bool {
	return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) ||
		errors.Is(err, unix.ENOMEM) || errors.Is(err, unix.EINTR)
}

// dirent is a name in a folder, and its type. A folder's name ends in a slash, so that it sorts as its paths do.
type dirent struct {
	name string
	kind uint32
}

// dirents are sorted by name.
type dirents []dirent

func (d dirents) has(name string) bool {
	byName := func(e dirent, name string) int { return strings.Compare(e.name, name) }
	_, isFile := slices.BinarySearchFunc(d, name, byName)
	_, isFolder := slices.BinarySearchFunc(d, name+"/", byName)
	return isFile || isFolder
}

// list opens a folder, and returns the entries that paths asks for, and its .git.
func (s *scan) list(prefix string, paths *pathSet) (*os.File, dirents, error) {
	// The final dot fails in a folder that can be listed but not searched.
	fd, err := layer.OpenAt(s.root, prefix+".", unix.O_DIRECTORY)
	if err != nil {
		return nil, nil, err
	}
	file := os.NewFile(uintptr(fd), s.dir+"/"+prefix)
	var names dirents
	add := func(name string, kind uint32) {
		if kind == unix.S_IFDIR {
			name += "/"
		}
		names = append(names, dirent{name, kind})
	}
	if paths.whole {
		if s.watcher != nil {
			s.watcher.Add(fd, prefix) // before the listing, so that nothing falls between them
		}
		entries, err := file.ReadDir(-1)
		if err != nil {
			return nil, nil, errors.Join(err, file.Close())
		}
		s.seen.Add(int64(len(entries)))
		names = make(dirents, 0, len(entries))
		for _, e := range entries {
			add(e.Name(), typeOf(e.Type()))
		}
	} else {
		for _, name := range append(slices.Collect(maps.Keys(paths.children)), ".git") {
			if e, err := statAt(fd, name); err == nil {
				add(name, e.Mode&unix.S_IFMT)
			}
		}
	}
	slices.SortFunc(names, func(a, b dirent) int { return strings.Compare(a.name, b.name) })
	return file, slices.Compact(names), nil
}

func (v *visit) note(path string, old, now entry) {
	if now != old && path != "" {
		v.found.updates = append(v.found.updates, update{path, now})
	}
}

// gone notes that a path holds nothing any more.
func (v *visit) gone(path string, old entry) {
	v.note(path, old, entry{})
	v.emptied(path, old)
}

// emptied notes that all below a path is gone, if it was a folder.
func (v *visit) emptied(path string, old entry) {
	if old.isFolder() {
		for name, e := range v.view.in(path + "/") {
			v.gone(path+"/"+name, e)
		}
	}
}

// child looks at one entry of the folder.
func (v *visit) child(name string, kind uint32, old entry, paths *pathSet) error {
	path, dir := v.prefix+name, kind == unix.S_IFDIR
	now := entry{State: store.State{Mode: kind}, flags: isIgnored}
	switch {
	case v.purpose == comparing && v.wasClosed && !old.Exists():
		return nil // its folder could not be read before, so it may always have been there
	case name == ".git":
		stat, _ := statAt(v.fd, name)
		now.flags, now.ino = isDotGit, stat.ino
	case kind != unix.S_IFREG && kind != unix.S_IFLNK && !dir:
		now = entry{} // like git, pass over FIFOs, sockets and devices
	case !dir && !old.Exists() && isTemporary(name) && v.dropsTemporary(name):
		return nil
	case v.staysIgnored(path, dir, old):
		now.flags |= old.flags & isMade
	case v.purpose == comparing && old.is(isIgnored) && !old.is(isMade) && old.IsDir() == dir:
		return nil // it was there before its rule went, so it is not the action's
	case dir:
		return v.subfolder(name, old, paths)
	case v.purpose == listing:
		now.flags = 0
		if old.isFile() {
			return nil
		}
	default:
		var err error
		now, err = v.file(name, path, old)
		if err != nil {
			return err
		}
	}
	v.note(path, old, now)
	v.emptied(path, old)
	return nil
}

// dropsTemporary passes over what a killed save has left, and removes it where no save can be under way. It reports
// false for a file that is tracked or can't be removed, since a check could use that one.
func (v *visit) dropsTemporary(name string) bool {
	if v.tracked.Tracks(v.source.name(v.prefix + name)) {
		return false
	}
	if v.purpose == comparing || v.purpose == adopting && v.reopened {
		err := unix.Unlinkat(v.fd, name, 0)
		return err == nil || errors.Is(err, unix.ENOENT)
	}
	return true
}

// staysIgnored reports whether the rules ignore a path, and are allowed to.
func (v *visit) staysIgnored(path string, dir bool, old entry) bool {
	// A .gitignore that the action put among watched files may not ignore itself, as a cache folder's does.
	// It could otherwise hide any new file there from the policy, and leave no trace.
	isNew := v.purpose == comparing && !old.Exists()
	newRules := isNew && path[len(v.prefix):] == ".gitignore" && v.holdsWatched(v.prefix)
	// The folder's part of the index is quicker to search than the whole.
	watched := newRules || v.watches(path, old, dir) || v.tracked.Tracks(v.source.name(path))
	return v.ignores(v.place, path, dir, watched) && !v.hiddenByRun(path, dir, old)
}

func (v *visit) subfolder(name string, old entry, paths *pathSet) error {
	path, above := v.prefix+name, v.place
	stat, err := statAt(v.fd, name)
	if err != nil || !stat.IsDir() {
		v.gone(path, old)
		return nil
	}
	now := entry{State: store.State{Mode: stat.Mode}}
	// The subfolder's batch goes between what this folder has found so far, and what it has yet to find.
	rest := &batch{v.found.updates[len(v.found.updates):], v.found.next}
	below := &batch{next: rest}
	v.found.next, v.found = below, rest
	enter := func() error { return v.folder(above, path, old, now, paths, below) }
	if v.seen.Load() >= parallelFrom && v.group.TryGo(enter) {
		return nil
	}
	return enter()
}

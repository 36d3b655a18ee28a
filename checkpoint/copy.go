package checkpoint

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"agentrun/checkpoint/internal/store"
	"agentrun/internal/fspath"
	"agentrun/internal/gitdir"
	"agentrun/internal/layer"
	"agentrun/internal/xslices"
)

// Copied is a copy of a workspace.
type Copied struct {
	Dir      string   // the workspace within the copy: a repository's subfolder stays one
	Borrowed []string // the object folders that its git folders read
}

// A Copier lets Listing.Copy reuse the files of an earlier copy. The zero Copier has none.
type Copier = layer.Copier

// Copy copies the repository that holds src into dst, which is empty or missing. Uncommitted work is
// included; ignored files and the absolute folders in exclude are not.
func Copy(ctx context.Context, src, dst string, exclude ...string) (Copied, error) {
	listed, err := ListFolder(ctx, src, append(slices.Clip(exclude), dst)...)
	if err != nil {
		return Copied{}, err
	}
	return listed.Copy(ctx, &Copier{}, dst)
}

// CopyBaseline is Copy of the workspace as it was before the run, and before others' edits since.
func (t *Tracker) CopyBaseline(ctx context.Context, dst string) (Copied, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.needView(ctx); err != nil {
		return Copied{}, err
	}
	entries := maps.Collect(t.view.all())
	for path, f := range t.history.folders {
		entries[path] = entry{State: store.State{Mode: f.Before}}
	}
	earlier := maps.Clone(t.view.original)
	for path, trail := range t.history.paths {
		earlier[path] = trail.start()
	}
	for path, state := range earlier {
		if now := entries[path]; state != now.State && (state.Exists() || !now.isFolder()) {
			entries[path] = entry{State: state}
		}
	}
	for _, e := range t.top.Index().Under(t.top.above).Entries { // tracked, but left alone by Options.Ignore
		if path := e.Path[len(t.top.above):]; e.Plain() && e.HasBlob() && t.ignore.Match(path, false) {
			entries[path] = entry{State: store.State{Mode: e.Mode}}
		}
	}
	baseline := &Listing{scope: t.scope}
	for _, path := range slices.Sorted(maps.Keys(entries)) {
		baseline.found = append(baseline.found, update{path, entries[path]})
	}
	return baseline.copyWith(ctx, &Copier{}, dst, func(file *layer.Item, from, to string) error {
		path, inside := strings.CutPrefix(file.Path, t.top.above)
		e := entries[path]
		now, err := statAt(unix.AT_FDCWD, from)
		if !inside || err == nil && now.stamp == e.stamp && (e.Lost || !e.is(isUnsure)) {
			return copyFile(file, from, to)
		}
		file.Source = layer.Stat{} // the copy is not of the file that is there now
		if e.ID.IsZero() && !e.Lost {
			return create(to, e.Mode, true, bytes.NewReader(t.top.Staged(t.top.entry(path))))
		}
		content, err := t.edit(path, e.State).Open()
		if err != nil {
			return err
		}
		defer content.Close()
		return create(to, e.Mode, true, content)
	})
}

// copyWith copies what is listed, and the rest of the repository around it. write makes each file and link.
func (l *Listing) copyWith(ctx context.Context, copier *Copier, dst string, write layer.CopyFunc) (Copied, error) {
	repo, listings := l.top.Repo, []*Listing{l}
	alone := standsAlone(repo, l.dir)
	if l.top.above != "" && !alone {
		around, err := listIn(ctx, repo, repo.Root, append(slices.Clip(l.excluded), dst, l.dir))
		if err != nil {
			return Copied{}, err
		}
		listings = []*Listing{around, l}
	}
	items, repos := contents(listings)
	if repo.Dir != "" {
		repos[""] = repo
	}
	if err := makeEmpty(dst); err != nil {
		return Copied{}, err
	}
	if err := layer.CopyItems(ctx, copier, repo.Root, dst, items, write); err != nil {
		return Copied{}, err
	}
	copied := Copied{Dir: filepath.Join(dst, l.top.above)}
	if err := os.MkdirAll(copied.Dir, 0o777); err != nil { // a workspace may hold no item
		return Copied{}, err
	}
	l.copiedTo, l.copies = copied.Dir, make(map[string]*layer.Item, len(items))
	for i := range items {
		if !items[i].IsDir {
			l.copies[items[i].Path] = &items[i]
		}
	}
	for at, r := range repos {
		layout, root := r.Layout(), filepath.Join(dst, at)
		if err := gitdir.Create(root, layout); err != nil {
			return Copied{}, err
		}
		if err := gitdir.WriteIndex(root, l.freshIndex(r.Index(), at, alone && at == ""), r.SHA256); err != nil {
			return Copied{}, err
		}
		copied.Borrowed = append(copied.Borrowed, layout.Borrowed...)
	}
	copied.Borrowed = xslices.SortedSet(copied.Borrowed)
	return copied, nil
}

// contents returns the watched files and folders of the listings, and the nested repositories by their prefixes.
func contents(listings []*Listing) (items []layer.Item, nested map[string]*gitdir.Repo) {
	nested = map[string]*gitdir.Repo{}
	for _, l := range listings {
		items = slices.Grow(items, len(l.found))
		for _, u := range l.found {
			path := l.top.name(u.path)
			if u.isFile() || u.isFolder() {
				items = append(items, layer.Item{Path: path, IsDir: u.IsDir()})
			} else if at, _ := filepath.Split(path); u.is(isDotGit) && at != "" {
				if repo := gitdir.At(filepath.Join(l.top.Root, at), false); repo != nil {
					nested[at] = repo
				}
			}
		}
	}
	return items, nested
}

// standsAlone reports whether dir is a subfolder with nothing tracked. It is then copied without the repository
// above it, which may be a whole home folder.
func standsAlone(repo *gitdir.Repo, dir string) bool {
	prefix := repo.Prefix(dir)
	return prefix != "" && len(repo.Index().Under(prefix).Entries) == 0
}

func makeEmpty(dir string) error {
	if len(fspath.Names(dir)) > 0 {
		return fmt.Errorf("can't copy into %s: it is not empty", dir)
	}
	return os.MkdirAll(dir, 0o777)
}

// freshIndex returns the index for a copy. Where the original's showed a file to be unchanged, this one shows the
// same of its copy, so that neither git nor a baseline has to read it. With skipAll, git misses no other file.
func (l *Listing) freshIndex(index *gitdir.Index, prefix string, skipAll bool) []gitdir.Entry {
	entries := slices.Clone(index.Entries)
	for i := range entries {
		e := &entries[i]
		if file := l.copies[prefix+e.Path]; file != nil && stampedEntry(file.Source).matches(e, index) {
			e.Stat = stampedEntry(file.Copy).indexStat()
			continue
		}
		e.Stat = gitdir.Stat{}
		if skipAll {
			e.SkipWorktree()
		}
	}
	return entries
}

var userID, groupID = uint32(os.Geteuid()), uint32(os.Getegid())

func (e entry) indexStat() gitdir.Stat {
	return gitdir.Stat{Ctime: e.ctime, Mtime: e.mtime, Ino: uint32(e.ino), Size: uint32(e.Size), UID: userID, GID: groupID}
}

func stampedEntry(st layer.Stat) entry {
	return newEntry(st.Mode, st.Size, stamp{st.Ctime, st.Mtime, st.Ino}, false)
}

// copyFile copies a file or link as it is now. It passes over one that has gone.
func copyFile(_ *layer.Item, from, to string) error {
	now, err := statAt(unix.AT_FDCWD, from)
	switch {
	case errors.Is(err, unix.ENOENT):
		return nil
	case now.IsLink():
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	case !now.IsRegular():
		return err
	}
	file, err := os.OpenFile(from, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	return errors.Join(create(to, now.Mode&^0o6000, true, file), file.Close())
}

// create makes a file or link where there is none. Unless exact, the umask applies to the mode.
func create(path string, mode uint32, exact bool, content io.Reader) error {
	if (store.State{Mode: mode}).IsLink() {
		target, _ := io.ReadAll(content) // always from memory
		return os.Symlink(string(target), path)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, os.FileMode(mode&0o777))
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err == nil && exact {
		err = file.Chmod(permissions(mode))
	}
	return errors.Join(err, file.Close())
}

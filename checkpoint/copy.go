package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"agentrun/checkpoint/internal/store"
	"agentrun/internal/gitdir"
	"agentrun/internal/layer"
)

// Copied is a copy of a workspace.
type Copied struct {
	Dir      string   // the workspace within the copy: a repository's subfolder stays one
	Borrowed []string // the object folders that its git folders read
}

// The types that Listing.Copy takes.
type (
	Copier     = layer.Copier
	CopierItem = layer.Item
	CopierStat = layer.Stat
)

// item is one path of a copy, relative to the repository's root.
type item struct {
	path string
	entry
	// content, if set, is used unless the file on disk still has the entry's stamp.
	content func() (io.ReadCloser, error)

	from, to entry // the original and the copy, as they were once copied
}

// Copy copies the repository that holds src into dst, which is empty or missing. Uncommitted work is
// included; ignored files and the absolute folders in exclude are not.
func Copy(ctx context.Context, src, dst string, exclude ...string) (Copied, error) {
	listed, err := ListFolder(ctx, src, append(slices.Clip(exclude), dst)...)
	if err != nil {
		return Copied{}, err
	}
	return listed.Copy(ctx, &layer.Copier{}, dst)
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
	var items []item
	for path, e := range entries {
		if e.Exists() && !e.is(isIgnored) {
			items = append(items, item{path: t.top.above + path, entry: e, content: func() (io.ReadCloser, error) {
				if e.ID.IsZero() && !e.Lost {
					return readerOf(t.top.Staged(t.top.entry(path))), nil
				}
				return t.edit(path, e.State).Open()
			}})
		}
	}
	return copyWorkspace(ctx, &layer.Copier{}, t.top.Repo, t.dir, dst, items, append(slices.Clip(t.excluded), dst))
}

// copyWorkspace copies the workspace's items, and the rest of the repository around them.
func copyWorkspace(
	ctx context.Context, copier *layer.Copier, repo *gitdir.Repo, src, dst string, items []item, exclude []string,
) (Copied, error) {
	prefix := repo.Prefix(src)
	alone := standsAlone(repo, src)
	if prefix != "" && !alone {
		around, err := listIn(ctx, repo, repo.Root, append(exclude, src))
		if err != nil {
			return Copied{}, err
		}
		items = append(items, around.items()...)
	}
	// SortFunc would copy two large items for each comparison.
	sort.Slice(items, func(i, j int) bool { return items[i].path < items[j].path })
	if err := makeEmpty(dst); err != nil {
		return Copied{}, err
	}
	copied := Copied{Dir: filepath.Join(dst, prefix)}
	if err := copyItems(ctx, copier, repo.Root, dst, items); err != nil {
		return Copied{}, err
	}
	if err := os.MkdirAll(copied.Dir, 0o777); err != nil { // a workspace may hold no item
		return Copied{}, err
	}
	repos := map[string]*gitdir.Repo{}
	if repo.Dir != "" {
		repos[""] = repo
	}
	for _, it := range items {
		if at, _ := split(it.path); it.is(isDotGit) && at != "" {
			if nested := gitdir.At(filepath.Join(repo.Root, at), false); nested != nil {
				repos[at] = nested
			}
		}
	}
	for at, r := range repos {
		layout := r.Layout()
		root := filepath.Join(dst, at)
		if err := gitdir.Create(root, layout); err != nil {
			return Copied{}, err
		}
		if err := gitdir.WriteIndex(root, freshIndex(r.Index(), at, items, alone && at == ""), r.SHA256()); err != nil {
			return Copied{}, err
		}
		copied.Borrowed = append(copied.Borrowed, layout.Borrowed...)
	}
	copied.Borrowed = sortedSet(copied.Borrowed)
	return copied, nil
}

// standsAlone reports whether dir is a subfolder with nothing tracked. It is then copied without the repository
// above it, which may be a whole home folder.
func standsAlone(repo *gitdir.Repo, dir string) bool {
	prefix := repo.Prefix(dir)
	return prefix != "" && len(repo.Index().Under(prefix).Entries) == 0
}

// History returns the object folders from which git could bring back files of dir, if it tracks any.
func History(dir string) []string {
	repo := gitdir.Find(dir)
	defer repo.Close()
	if repo.Dir == "" || len(repo.Index().Under(repo.Prefix(dir)).Entries) == 0 {
		return nil
	}
	return repo.ObjectDirs()
}

func makeEmpty(dir string) error {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("can't copy into %s: it is not empty", dir)
	}
	return os.MkdirAll(dir, 0o777)
}

// freshIndex returns the index for a copy. Where the original's showed a file to be unchanged, this one shows the
// same of its copy, so that neither git nor a baseline has to read it. With skipAll, git misses no other file.
func freshIndex(index *gitdir.Index, prefix string, items []item, skipAll bool) []gitdir.Entry {
	entries := slices.Clone(index.Entries)
	byPath := func(it item, path string) int { return strings.Compare(it.path, path) }
	for i := range entries {
		e := &entries[i]
		n, found := slices.BinarySearchFunc(items, prefix+e.Path, byPath)
		if found && items[n].from.matches(e, index) {
			e.Stat = items[n].to.indexStat()
			continue
		}
		e.Stat = gitdir.Stat{}
		if skipAll {
			e.SkipWorktree()
		}
	}
	return entries
}

func (e entry) indexStat() gitdir.Stat {
	return gitdir.Stat{
		Ctime: e.ctime, Mtime: e.mtime, Ino: uint32(e.ino), Size: uint32(e.Size),
		UID: uint32(owner().uid), GID: uint32(owner().gid),
	}
}

var owner = sync.OnceValue(func() (o struct{ uid, gid int }) {
	o.uid, o.gid = os.Geteuid(), os.Getegid()
	return o
})

// copyItems copies the folders, files and links among the items, and notes in each file's item what it saw.
func copyItems(ctx context.Context, copier *layer.Copier, src, dst string, items []item) error {
	wanted, copies := make([]*item, 0, len(items)), make([]layer.Item, 0, len(items))
	for i := range items {
		if it := &items[i]; it.isFile() || it.isFolder() {
			wanted, copies = append(wanted, it), append(copies, layer.Item{Path: it.path, IsDir: it.isFolder()})
		}
	}
	err := copier.Copy(ctx, src, dst, copies, func(i int) error {
		return wanted[i].copy(src+"/"+wanted[i].path, dst+"/"+wanted[i].path)
	})
	for i, copied := range copies {
		if copied.Reused {
			wanted[i].from, wanted[i].to = stampedEntry(copied.Source), stampedEntry(copied.Copy)
		}
	}
	return err
}

func stampedEntry(st layer.Stat) entry {
	return entry{State: store.State{Mode: st.Mode, Size: st.Size}, stamp: stamp{st.Ctime, st.Mtime, st.Ino}}
}

func (it *item) copy(from, to string) error {
	now, err := statAt(unix.AT_FDCWD, from)
	switch {
	case it.content != nil && (now.stamp != it.stamp || it.is(isUnsure) && !it.Lost || err != nil):
		content, err := it.content()
		if err != nil {
			return err
		}
		defer content.Close()
		return create(to, it.Mode, true, content)
	case errors.Is(err, unix.ENOENT):
		return nil
	case now.IsLink():
		var target string
		target, err = os.Readlink(from)
		if err == nil {
			err = os.Symlink(target, to)
		}
	case now.IsRegular():
		var file *os.File
		file, err = os.OpenFile(from, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
		if err == nil {
			err = errors.Join(create(to, now.Mode&^0o6000, true, file), file.Close())
		}
	}
	if err != nil {
		return err
	}
	it.from, _ = statAt(unix.AT_FDCWD, from) // after the reading, in case it changed meanwhile
	it.to, err = statAt(unix.AT_FDCWD, to)
	return err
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

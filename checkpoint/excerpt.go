package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"golang.org/x/sys/unix"

	"agentrun/checkpoint/internal/patch"
	"agentrun/checkpoint/internal/store"
	"agentrun/internal/gitdir"
)

// asStored makes a folder's files mean the very bytes of their blobs, whatever the user's settings are.
const asStored = "* -text -ident -working-tree-encoding\n"

// Excerpt makes dst a checkout of commit that has only what reading the patch needs: every folder and
// link, and the files that the patch names or would collide with. It takes the objects from the
// repository that holds from, and fails if any is missing there. dst is empty or missing.
func Excerpt(ctx context.Context, from, commit string, data []byte, dst string) error {
	files, err := patch.Read(data)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnsafe, err)
	}
	source := gitdir.Find(from)
	defer source.Close()
	layout := gitdir.Layout{Head: commit, Borrowed: source.ObjectDirs()}
	layout.Files = map[string][]byte{"info/attributes": []byte(asStored)}
	if err := cmp.Or(makeEmpty(dst), gitdir.Create(dst, layout)); err != nil {
		return err
	}
	repo := gitdir.At(dst, false)
	defer repo.Close()
	tree, err := headTree(repo)
	if err != nil {
		return err
	}
	entries, err := makeFolders(ctx, repo, tree, "")
	if err != nil {
		return err
	}
	concerns := concerned(files)
	for _, e := range entries {
		_, name := split(e.Path)
		needed := e.Mode == unix.S_IFLNK || name == ".gitattributes" || concerns(e.Path)
		if !needed || e.Mode == gitdir.ModeGitlink {
			continue
		}
		_, content, err := repo.Object(plumbing.Hash([]byte(e.ID)))
		if err != nil {
			return fmt.Errorf("read %s: %w", e.Path, err)
		}
		if err := create(dst+"/"+e.Path, withMode(0, e.Mode), false, bytes.NewReader(content)); err != nil {
			return err
		}
	}
	return nil
}

// concerned returns a test of whether a path is one that the files name, or lies above or below one.
func concerned(files []patch.File) func(path string) bool {
	named, above := map[string]bool{}, map[string]bool{}
	for _, file := range files {
		for _, path := range []string{file.OldPath, file.NewPath} {
			if path == "" || len(path) > maxPathSize { // ReadPatch refuses the second kind
				continue
			}
			named[path] = true
			for parent := range parents(path) {
				above[parent] = true
			}
		}
	}
	return func(path string) bool {
		for parent := range parents(path) {
			if named[parent] {
				return true
			}
		}
		return named[path] || above[path]
	}
}

func headTree(repo *gitdir.Repo) (plumbing.Hash, error) {
	var commit object.Commit
	kind, data, err := repo.Object(plumbing.NewHash(repo.Commit()))
	if err == nil {
		err = commit.Decode(gitdir.Encoded(kind, data))
	}
	if err != nil {
		return plumbing.ZeroHash, fmt.Errorf("read the commit %s: %w", repo.Commit(), err)
	}
	return commit.TreeHash, nil
}

// Origin returns the address of the remote origin of the repository that holds dir, or "".
func Origin(dir string) string {
	repo := cmp.Or(gitdir.At(dir, true), gitdir.Find(dir))
	defer repo.Close()
	address := repo.Config["remote.origin.url"]
	var short, long string // as for git, the longest of the url.LONG.insteadOf settings wins
	for key, value := range repo.Config {
		name, isURL := strings.CutPrefix(key, "url.")
		name, replaces := strings.CutSuffix(name, ".insteadof")
		if isURL && replaces && strings.HasPrefix(address, value) && len(value) > len(short) {
			short, long = value, name
		}
	}
	return long + address[len(short):]
}

// ErrFiltered means that a patch changes a file that git would not store as it is, such as one in Git LFS.
var ErrFiltered = errors.New("git stores it through a filter")

// WriteTree adds to objects the tree of a plan that was read against an Excerpt, and returns its id.
// Of the commit's own objects it adds none.
func (p *Plan) WriteTree(objects storer.EncodedObjectStorer) (plumbing.Hash, error) {
	repo := gitdir.Find(p.dir)
	defer repo.Close()
	root, err := headTree(repo)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	d, err := openDisk(p.dir)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	defer d.Close()
	prefix, attributes := repo.Prefix(p.dir), repo.Attributes()
	edits := map[string]treeEdit{}
	for name, was := range p.before {
		edits[prefix+name] = treeEdit{old: was.ID}
	}
	for name, v := range p.after {
		if _, filtered := attributes.Conversion(prefix + name); filtered && !v.isLink() {
			return plumbing.ZeroHash, refuse(ErrFiltered, name, "can't be committed")
		}
		edit := edits[prefix+name]
		edit.mode = filemode.FileMode(store.State{Mode: v.mode}.GitMode())
		if edit.blob, err = p.writeBlob(d, v, objects); err != nil {
			return plumbing.ZeroHash, err
		}
		edits[prefix+name] = edit
	}
	id, err := treeWriter{repo, objects}.write(root, "", edits)
	if err == nil && id.IsZero() { // the patch deletes every file
		return objects.SetEncodedObject(gitdir.Encoded(plumbing.TreeObject, nil))
	}
	return id, err
}

func (p *Plan) writeBlob(d *disk, v *version, objects storer.EncodedObjectStorer) (plumbing.Hash, error) {
	var blob plumbing.MemoryObject
	blob.SetType(plumbing.BlobObject)
	err := p.withOld(d, v, func(old *patch.Source) error {
		_, err := v.patch.Apply(&blob, old, maxPatched)
		return err
	})
	if err != nil {
		return plumbing.ZeroHash, err
	}
	return objects.SetEncodedObject(&blob)
}

// treeEdit replaces a path's blob. A zero id stands for no file.
type treeEdit struct {
	old, blob plumbing.Hash
	mode      filemode.FileMode
}

type treeWriter struct {
	repo    *gitdir.Repo
	objects storer.EncodedObjectStorer
}

// write applies the edits below prefix to a tree. A zero id stands for an empty one.
func (w treeWriter) write(id plumbing.Hash, prefix string, edits map[string]treeEdit) (plumbing.Hash, error) {
	entries, err := w.read(id)
	if err != nil {
		return id, err
	}
	files, folders := map[string]treeEdit{}, map[string]map[string]treeEdit{}
	for path, edit := range edits {
		name, rest, isBelow := strings.Cut(path, "/")
		switch {
		case !isBelow:
			files[name] = edit
		case folders[name] == nil:
			folders[name] = map[string]treeEdit{rest: edit}
		default:
			folders[name][rest] = edit
		}
	}
	// Old files go first and new ones come last, so that a file and a folder can take each other's place.
	for name, edit := range files {
		if edit.old.IsZero() {
			continue
		}
		if entries[name].Hash != edit.old {
			return id, refuse(ErrConflict, prefix+name, "is not in the commit under that name")
		}
		delete(entries, name)
	}
	for name, below := range folders {
		folder, exists := entries[name]
		if exists && folder.Mode != filemode.Dir {
			return id, refuse(ErrConflict, prefix+name, "is a submodule or a file")
		}
		written, err := w.write(folder.Hash, prefix+name+"/", below)
		if err != nil {
			return id, err
		}
		entries[name] = object.TreeEntry{Name: name, Mode: filemode.Dir, Hash: written}
		if written.IsZero() {
			delete(entries, name)
		}
	}
	for name, edit := range files {
		if edit.blob.IsZero() {
			continue
		}
		if _, taken := entries[name]; taken {
			return id, refuse(ErrConflict, prefix+name, "exists already")
		}
		entries[name] = object.TreeEntry{Name: name, Mode: edit.mode, Hash: edit.blob}
	}
	return w.save(slices.Collect(maps.Values(entries)))
}

func (w treeWriter) read(id plumbing.Hash) (map[string]object.TreeEntry, error) {
	entries := map[string]object.TreeEntry{}
	if id.IsZero() {
		return entries, nil
	}
	var tree object.Tree
	kind, data, err := w.repo.Object(id)
	if err == nil {
		err = tree.Decode(gitdir.Encoded(kind, data))
	}
	for _, e := range tree.Entries {
		entries[e.Name] = e
	}
	return entries, err
}

func (w treeWriter) save(entries []object.TreeEntry) (plumbing.Hash, error) {
	if len(entries) == 0 {
		return plumbing.ZeroHash, nil
	}
	sortName := func(e object.TreeEntry) string { // git sorts a folder as if its name ended in a slash
		if e.Mode == filemode.Dir {
			return e.Name + "/"
		}
		return e.Name
	}
	slices.SortFunc(entries, func(a, b object.TreeEntry) int { return strings.Compare(sortName(a), sortName(b)) })
	encoded := w.objects.NewEncodedObject()
	if err := (&object.Tree{Entries: entries}).Encode(encoded); err != nil {
		return plumbing.ZeroHash, err
	}
	return w.objects.SetEncodedObject(encoded)
}

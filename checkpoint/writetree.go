package checkpoint

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"agentrun/checkpoint/internal/store"
	"agentrun/internal/gitdir"
	"agentrun/internal/patch"
)

// ErrFiltered means that a patch changes a file that git would not store as it is, such as one in Git LFS.
var ErrFiltered = errors.New("git stores it through a filter")

// WriteTree adds to objects the tree of a plan that was read against an Excerpt, and returns its id.
// Of the commit's own objects it adds none.
func (p *Plan) WriteTree(objects storer.EncodedObjectStorer) (plumbing.Hash, error) {
	repo := gitdir.Find(p.dir)
	defer repo.Close()
	base, err := repo.ReadCommit(repo.Commit())
	if err != nil {
		return plumbing.ZeroHash, err
	}
	d, err := openDisk(p.dir)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	defer d.Close()
	prefix, attributes := repo.Prefix(p.dir), repo.Attributes()
	attributes.DropLocal() // the Excerpt's own, which turn conversion off
	edits := map[string]treeEdit{}
	for name, was := range p.before {
		edits[prefix+name] = treeEdit{old: was.ID}
	}
	for name, v := range p.after {
		conversion, filtered := attributes.Conversion(prefix + name)
		if filtered && !v.isLink() {
			return plumbing.ZeroHash, refuse(ErrFiltered, name, "can't be committed")
		}
		edit := edits[prefix+name]
		edit.mode = filemode.FileMode(store.State{Mode: v.mode}.GitMode())
		blob, err := p.blob(d, v, conversion)
		if err != nil {
			return plumbing.ZeroHash, err
		}
		edit.blob, err = objects.SetEncodedObject(gitdir.Encoded(plumbing.BlobObject, blob))
		if err != nil {
			return plumbing.ZeroHash, err
		}
		edits[prefix+name] = edit
	}
	id, err := treeWriter{repo, objects}.write(base.Tree, "", edits)
	if err == nil && id.IsZero() { // the patch deletes every file
		return objects.SetEncodedObject(gitdir.Encoded(plumbing.TreeObject, nil))
	}
	return id, err
}

// blob returns what git add would store of a version. A patch keeps the CRLF that a run wrote in an LF checkout,
// since the checks saw it. A file that is committed with CRLF already is left so.
func (p *Plan) blob(d *disk, v *version, conversion gitdir.Conversion) ([]byte, error) {
	var content bytes.Buffer
	err := p.write(&content, d, v)
	if err != nil || !conversion.Text || v.isLink() {
		return content.Bytes(), err
	}
	var old gitdir.TextStats
	err = p.withOld(d, v, func(source *patch.Source) error { return source.Copy(&old) })
	if old.HasCRLF() {
		return content.Bytes(), err
	}
	return conversion.ToGit(content.Bytes()), err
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
	tree, err := w.repo.Tree(id)
	if err != nil {
		return id, err
	}
	entries := map[string]object.TreeEntry{}
	for _, e := range tree {
		entries[e.Name] = e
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

func (w treeWriter) save(entries []object.TreeEntry) (plumbing.Hash, error) {
	if len(entries) == 0 {
		return plumbing.ZeroHash, nil
	}
	sort.Sort(object.TreeEntrySorter(entries))
	encoded := w.objects.NewEncodedObject()
	if err := (&object.Tree{Entries: entries}).Encode(encoded); err != nil {
		return plumbing.ZeroHash, err
	}
	return w.objects.SetEncodedObject(encoded)
}

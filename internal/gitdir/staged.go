package gitdir

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

// HasStagedChanges reports whether the index differs from HEAD's commit. It is false if that can't be told,
// as in a SHA-256 repository.
func (r *Repo) HasStagedChanges() bool {
	committed, err := r.ReadCommit(r.Commit())
	if err != nil {
		return false
	}
	staged, _ := treeID(r.Index().Entries, "")
	return !bytes.Equal(committed.Tree[:], staged)
}

// treeID hashes the leading entries that lie under prefix as git write-tree would, and returns the rest.
func treeID(entries []Entry, prefix string) (id []byte, rest []Entry) {
	var tree []byte
	add := func(mode uint32, name, id string) {
		tree = append(strconv.AppendUint(tree, uint64(mode), 8), ' ')
		tree = append(append(append(tree, name...), 0), id...)
	}
	for len(entries) > 0 && strings.HasPrefix(entries[0].Path, prefix) {
		e := &entries[0]
		name, below, _ := strings.Cut(e.Path[len(prefix):], "/")
		if below == "" { // a file, or a folder of a sparse index
			add(e.Mode, name, e.ID)
			entries = entries[1:]
			continue
		}
		id, entries = treeID(entries, prefix+name+"/")
		add(ModeSparseDir, name, string(id))
	}
	return ObjectID(plumbing.TreeObject, tree, false), entries
}

package gitdir

import (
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
	return committed.Tree != WriteTree(r.Index().Entries, func([]byte) {})
}

// WriteTree is git write-tree for entries that are sorted by path. It calls put with the content of each tree.
func WriteTree(entries []Entry, put func(tree []byte)) plumbing.Hash {
	id, _ := writeTree(entries, "", put)
	return plumbing.Hash(id)
}

// writeTree writes the leading entries that lie under prefix, and returns the rest.
func writeTree(entries []Entry, prefix string, put func([]byte)) (id []byte, rest []Entry) {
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
		id, entries = writeTree(entries, prefix+name+"/", put)
		add(ModeSparseDir, name, string(id))
	}
	put(tree)
	return ObjectID(plumbing.TreeObject, tree, false), entries
}

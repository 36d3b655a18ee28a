package gitdir

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// Commit stands in for go-git's type, whose iterators and diffs would link a megabyte of OpenPGP into the binary.
type Commit struct {
	ID      string
	Tree    plumbing.Hash
	Parents []plumbing.Hash
	Message string
	When    time.Time
}

// ReadCommit reads the commit with this full id.
func (r *Repo) ReadCommit(id string) (Commit, error) {
	var c object.Commit
	kind, data, err := r.Object(plumbing.NewHash(id))
	if err == nil {
		err = c.Decode(Encoded(kind, data))
	}
	if err != nil {
		return Commit{}, fmt.Errorf("read the commit %s: %w", id, err)
	}
	return Commit{id, c.TreeHash, c.ParentHashes, c.Message, c.Committer.When}, nil
}

// Tree returns a tree's entries. The zero id stands for an empty tree.
func (r *Repo) Tree(id plumbing.Hash) ([]object.TreeEntry, error) {
	if id.IsZero() {
		return nil, nil
	}
	var tree object.Tree
	kind, data, err := r.Object(id)
	if err == nil {
		err = tree.Decode(Encoded(kind, data))
	}
	return tree.Entries, err
}

// Difference is a file that differs between two commits. It has the zero entry on a side that lacks it.
type Difference struct {
	Path          string
	Before, After object.TreeEntry
}

// Diff lists the files that differ between two commits, sorted. "" stands for a commit with no files.
func (r *Repo) Diff(ctx context.Context, from, to string) ([]Difference, error) {
	var trees [2]plumbing.Hash
	for side, id := range []string{from, to} {
		commit, err := r.ReadCommit(id)
		if err != nil && id != "" {
			return nil, err
		}
		trees[side] = commit.Tree
	}
	return r.diffTrees(ctx, "", trees[0], trees[1])
}

func (r *Repo) diffTrees(ctx context.Context, prefix string, from, to plumbing.Hash) ([]Difference, error) {
	sides := map[string][2]object.TreeEntry{} // a final slash tells a folder from a file of the same name
	for side, id := range []plumbing.Hash{from, to} {
		tree, err := r.Tree(id)
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return nil, fmt.Errorf("read the tree %s: %w", id, err)
		}
		for _, entry := range tree {
			if entry.Mode == filemode.Dir {
				entry.Name += "/"
			}
			both := sides[entry.Name]
			both[side] = entry
			sides[entry.Name] = both
		}
	}
	var found []Difference
	for _, name := range slices.Sorted(maps.Keys(sides)) {
		switch before, after := sides[name][0], sides[name][1]; {
		case before == after:
		case strings.HasSuffix(name, "/"):
			below, err := r.diffTrees(ctx, prefix+name, before.Hash, after.Hash)
			if err != nil {
				return nil, err
			}
			found = append(found, below...)
		default:
			found = append(found, Difference{prefix + name, before, after})
		}
	}
	return found, nil
}

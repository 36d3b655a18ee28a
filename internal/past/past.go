// Package past reads the commits of a local repository, for mining and evaluating on its history.
package past

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"agentrun/internal/fspath"
	"agentrun/internal/gitdir"
	"agentrun/internal/patch"
	"agentrun/internal/xslices"
)

// Repo is an open repository.
type Repo struct {
	repo   *gitdir.Repo
	layout gitdir.Layout
	prefix string
}

// Open opens the repository that holds dir, or the bare one that dir is. Close it afterwards.
func Open(dir string) (*Repo, error) {
	repo := cmp.Or(gitdir.At(dir, true), gitdir.Find(dir))
	switch {
	case repo.Dir == "":
		return nil, fmt.Errorf("%s is not in a git repository", dir)
	case repo.SHA256:
		return nil, fmt.Errorf("can't read the commits of %s: it is a SHA-256 repository", dir)
	}
	return &Repo{repo: repo, layout: repo.Layout(), prefix: repo.Prefix(dir)}, nil
}

// Close releases the repository's files.
func (p *Repo) Close() { p.repo.Close() }

// Prefix is the opened folder's path within the repository: empty, or ending in a slash.
func (p *Repo) Prefix() string { return p.prefix }

// Resolve returns the id of the commit that ref names.
func (p *Repo) Resolve(ref string) (string, error) {
	_, commit, err := p.repo.ResolveRef(p.layout, ref)
	return commit, err
}

func (p *Repo) commit(ref string) (gitdir.Commit, error) {
	id, err := p.Resolve(ref)
	if err != nil {
		return gitdir.Commit{}, err
	}
	return p.repo.ReadCommit(id)
}

// Places lists the folders on this machine that the repository is known to keep its content in:
// its git folders, those that it borrows from, all its work trees, and the remotes that are local paths.
func (p *Repo) Places() []string {
	places := []string{p.repo.Root, p.repo.Dir, p.repo.Common}
	for _, objects := range p.repo.ObjectDirs() {
		places = append(places, objects)
		if git := filepath.Dir(objects); filepath.Base(git) == ".git" {
			places = append(places, filepath.Dir(git))
		}
	}
	worktrees := filepath.Join(p.repo.Common, "worktrees")
	for _, name := range fspath.Names(worktrees) {
		own := filepath.Join(worktrees, name)
		if dotGit := strings.TrimSpace(gitdir.ReadRules(filepath.Join(own, "gitdir"))); dotGit != "" {
			places = append(places, filepath.Dir(fspath.From(own, dotGit)))
		}
	}
	for key, address := range p.repo.Config {
		path := fspath.From(p.repo.Root, strings.TrimPrefix(address, "file://"))
		if strings.HasPrefix(key, "remote.") && strings.HasSuffix(key, ".url") && gitdir.At(path, true) != nil {
			places = append(places, strings.TrimSuffix(path, "/.git"))
		}
	}
	return xslices.SortedSet(places)
}

// Commit is one commit of a Repo.
type Commit struct {
	ID, Message string
	Parents     []string // those that the repository has
}

// Log yields the commit that ref names and its ancestors, newest first.
func (p *Repo) Log(ref string) iter.Seq2[Commit, error] {
	return func(yield func(Commit, error) bool) {
		tip, err := p.commit(ref)
		if err != nil {
			yield(Commit{}, err)
			return
		}
		seen := map[plumbing.Hash]bool{}
		for queue := []gitdir.Commit{tip}; len(queue) > 0; {
			slices.SortStableFunc(queue, func(a, b gitdir.Commit) int { return b.When.Compare(a.When) })
			commit := Commit{ID: queue[0].ID, Message: queue[0].Message}
			for _, id := range queue[0].Parents {
				parent, err := p.repo.ReadCommit(id.String())
				if err != nil { // a shallow clone ends here
					continue
				}
				commit.Parents = append(commit.Parents, id.String())
				if !seen[id] {
					seen[id], queue = true, append(queue, parent)
				}
			}
			if !yield(commit, nil) {
				return
			}
			queue = queue[1:]
		}
	}
}

// Change is a file that differs between two commits. Its path is from the repository's root.
type Change = gitdir.Difference

// Changes lists the files that differ between two commits. A renamed one is deleted and added.
func (p *Repo) Changes(ctx context.Context, from, to string) ([]Change, error) {
	return p.repo.Diff(ctx, from, to)
}

// Content returns the file as the change leaves it, with the line endings that git would check out today.
func (p *Repo) Content(change Change) ([]byte, error) {
	side, err := p.side(change.Path, change.After)
	if change.After.Mode == filemode.Symlink {
		return side.Data, err
	}
	conversion, _ := p.repo.Attributes().Conversion(change.Path)
	return conversion.ToWorktree(side.Data), err
}

// WritePatch writes the changes as a git diff.
func (p *Repo) WritePatch(w io.Writer, changes []Change) error {
	for _, change := range changes {
		before, errBefore := p.side(change.Path, change.Before)
		after, errAfter := p.side(change.Path, change.After)
		if err := cmp.Or(errBefore, errAfter); err != nil {
			return err
		}
		if err := patch.Write(w, before, after, false); err != nil {
			return err
		}
	}
	return nil
}

func (p *Repo) side(path string, entry object.TreeEntry) (patch.Side, error) {
	switch entry.Mode {
	case filemode.Empty:
		return patch.Side{}, nil
	case filemode.Submodule:
		return patch.Side{}, fmt.Errorf("no patch can carry the submodule %s", path)
	}
	_, data, err := p.repo.Object(entry.Hash)
	if err != nil {
		return patch.Side{}, fmt.Errorf("read %s: %w", path, err)
	}
	return patch.Side{Path: path, Mode: uint32(entry.Mode), Data: data}, nil
}

// CopyCommit makes dst/.git a shallow repository that has one commit's objects and no others.
func (p *Repo) CopyCommit(ctx context.Context, ref, dst string) error {
	commit, err := p.commit(ref)
	if err != nil {
		return err
	}
	id := commit.ID
	err = gitdir.Create(dst, gitdir.Layout{
		Head: "ref: refs/heads/main", Refs: map[string]string{"refs/heads/main": id},
		Files: map[string][]byte{"shallow": []byte(id + "\n")},
	})
	if err != nil {
		return err
	}
	seen := map[plumbing.Hash]bool{}
	for queue := []plumbing.Hash{plumbing.NewHash(id), commit.Tree}; len(queue) > 0; queue = queue[1:] {
		kind, data, err := p.repo.Object(queue[0])
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return fmt.Errorf("read the object %s: %w", queue[0], err)
		}
		if err := writeLoose(dst, queue[0], kind, data); err != nil {
			return err
		}
		var tree object.Tree
		if kind == plumbing.TreeObject {
			if err := tree.Decode(gitdir.Encoded(kind, data)); err != nil {
				return err
			}
		}
		for _, entry := range tree.Entries {
			if entry.Mode != filemode.Submodule && !seen[entry.Hash] {
				seen[entry.Hash], queue = true, append(queue, entry.Hash)
			}
		}
	}
	return nil
}

func writeLoose(root string, id plumbing.Hash, kind plumbing.ObjectType, data []byte) error {
	var packed bytes.Buffer
	dir := filepath.Join(root, ".git", "objects", id.String()[:2])
	if err := errors.Join(gitdir.WriteLoose(&packed, kind, data), os.MkdirAll(dir, 0o777)); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, id.String()[2:]), packed.Bytes(), 0o444)
}

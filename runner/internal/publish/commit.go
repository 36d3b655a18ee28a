package publish

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/memory"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/gitremote"
	"agentrun/internal/reason"
)

// sealTrailer ends each commit's message, and is followed by a hash of the rest of the commit. Amending or
// rebasing keeps the line and breaks the hash, so a commit that a person has touched is no longer ours.
const sealTrailer = "\nAgentrun-Seal: "

// proposal is a judged patch on its base, ready to be committed.
type proposal struct {
	parent, tree plumbing.Hash
	objects      *memory.Storage // the new blobs and trees
	changes      []event.Change
	dir          string // has the base's version of the files that the patch changes
}

// propose judges the patch against the files of its base commit. The checkout only lends its objects,
// so it may be at any commit, have local changes, or hold the patch already.
func (s *pullStep) propose(ctx context.Context, base plumbing.Hash) (*proposal, error) {
	dir, err := s.filesAt(ctx, base)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil { // the workspace may be a folder that the commit lacks
		return nil, reason.PublishFailed.Wrap(err)
	}
	plan, err := s.run.Judge(ctx, dir)
	if ending, ok := errors.AsType[*event.Ending](err); ok && ending.Code == reason.Conflict.Code {
		return nil, conflictOnBase(ending, base)
	} else if err != nil {
		return nil, err
	}
	proposed := &proposal{parent: base, objects: memory.NewStorage(), changes: plan.Changes(), dir: dir}
	proposed.tree, err = plan.WriteTree(proposed.objects)
	switch {
	case errors.Is(err, checkpoint.ErrFiltered):
		return nil, reason.FilteredFile.End("%v", err).
			WithHint("publish runs no filter, such as Git LFS: " +
				"take the patch with agentrun apply, and commit it with git")
	case errors.Is(err, checkpoint.ErrConflict):
		return nil, conflictOnBase(err, base)
	case err != nil:
		return nil, reason.PublishFailed.Wrap(err)
	}
	return proposed, nil
}

// prefix is the workspace's path within the repository: empty, or ending in a slash.
func (p *Publisher) prefix() string {
	rel, err := filepath.Rel(checkpoint.RepoRoot(p.Workspace), p.Workspace)
	if err != nil || rel == "." || p.Task.Workspace.Repo != "" {
		return ""
	}
	return rel + "/"
}

// filesAt returns a copy of the workspace at a commit, with the files that the patch needs.
// It downloads that one commit if the checkout lacks any of it.
func (s *pullStep) filesAt(ctx context.Context, commit plumbing.Hash) (string, error) {
	id := commit.String()
	dir := filepath.Join(s.scratch, id+"-local")
	if from := s.checkout(); from != "" && checkpoint.Excerpt(ctx, from, id, s.run.Patch, dir) == nil {
		return filepath.Join(dir, s.prefix()), nil
	}
	from := filepath.Join(s.scratch, id+"-download")
	if err := s.refs.Download(ctx, []plumbing.Hash{commit}, true, from); err != nil {
		return "", fmt.Errorf("download the commit %.12s: %w", id, err)
	}
	dir = filepath.Join(s.scratch, id+"-remote")
	err := os.WriteFile(filepath.Join(from, ".git", "HEAD"), []byte(id+"\n"), 0o600)
	if err == nil {
		err = checkpoint.Excerpt(ctx, from, id, s.run.Patch, dir)
	}
	if errors.Is(err, checkpoint.ErrUnsafe) {
		return "", reason.UnsafePatch.End("the patch is refused: %v", err)
	} else if err != nil {
		return "", reason.PublishFailed.Wrap(err)
	}
	return filepath.Join(dir, s.prefix()), nil
}

func conflictOnBase(err error, base plumbing.Hash) error {
	return reason.Conflict.End("on its base_commit %.12s, %v", base, err).
		WithHint("the run may have built on uncommitted work: commit and push that, and run the task again")
}

// commit adds the commit to the proposal's objects.
func (pr *proposal) commit(title string, now time.Time) (plumbing.Hash, error) {
	author := signature("AUTHOR", object.Signature{Name: "agentrun", Email: "agentrun@noreply.invalid", When: now})
	commit := &object.Commit{
		Author: author, Committer: signature("COMMITTER", author), Message: title + "\n",
		TreeHash: pr.tree, ParentHashes: []plumbing.Hash{pr.parent},
	}
	unsealed := &plumbing.MemoryObject{}
	if err := commit.Encode(unsealed); err != nil {
		return plumbing.ZeroHash, err
	}
	commit.Message += seal(contentOf(unsealed))
	sealed := &plumbing.MemoryObject{}
	if err := commit.Encode(sealed); err != nil {
		return plumbing.ZeroHash, err
	}
	return pr.objects.SetEncodedObject(sealed)
}

// signature honours GIT_AUTHOR_NAME and its like, for forges that only accept known addresses.
func signature(role string, fallback object.Signature) object.Signature {
	read := func(name string) string {
		return strings.NewReplacer("<", "", ">", "", "\n", "").Replace(os.Getenv("GIT_" + role + "_" + name))
	}
	fallback.Name, fallback.Email = cmp.Or(read("NAME"), fallback.Name), cmp.Or(read("EMAIL"), fallback.Email)
	return fallback
}

func seal(commit []byte) string { return fmt.Sprintf("%s%.10x\n", sealTrailer, sha256.Sum256(commit)) }

func contentOf(encoded plumbing.EncodedObject) []byte {
	reader, _ := encoded.Reader() // it is in memory, which can't fail
	data, _ := io.ReadAll(reader)
	return data
}

// tip is the commit that a branch is at. Its id is zero if there is no such branch.
type tip struct {
	id           plumbing.Hash
	ours         bool
	parent, tree plumbing.Hash // only if it is ours
}

func (t tip) foreign() bool { return !t.id.IsZero() && !t.ours }

func readTip(ctx context.Context, refs *gitremote.Listing, branch string) (tip, error) {
	t := tip{id: refs.Tip(branch)}
	if t.id.IsZero() {
		return t, nil
	}
	encoded, err := refs.Commit(ctx, t.id)
	if err != nil {
		return t, fmt.Errorf("read the branch %s: %w", branch, err)
	}
	data := contentOf(encoded)
	at := bytes.LastIndex(data, []byte(sealTrailer))
	var commit object.Commit
	sealed := at >= 0 && string(data[at:]) == seal(data[:at])
	if sealed && commit.Decode(encoded) == nil && len(commit.ParentHashes) == 1 {
		t.ours, t.parent, t.tree = true, commit.ParentHashes[0], commit.TreeHash
	}
	return t, nil
}

// changeID names what a patch changes, and stays the same when other lines of its files move or change.
func changeID(patch []byte) string {
	hash := sha256.New()
	for line := range bytes.Lines(patch) {
		if line[0] != ' ' && !bytes.HasPrefix(line, []byte("@@ ")) && !bytes.HasPrefix(line, []byte("index ")) {
			hash.Write(line)
		}
	}
	return fmt.Sprintf("%.10x", hash.Sum(nil))
}

package checkpoint

import (
	"context"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"agentrun/checkpoint/internal/store"
	"agentrun/internal/gitdir"
	"agentrun/internal/reason"
)

// OnBase reports whether the run with this store can go on in the workspace: that is still at the run's base
// commit, or someone has only committed the run's work. On any other commit, the run would write on work
// that it has not seen, and its patch would not fit its base.
func OnBase(storeDir, workspace string) (bool, error) {
	s, h, err := readStore(storeDir)
	if err != nil {
		return false, err
	}
	repo := repoOf(workspace, s.Prefix)
	defer repo.Close()
	return onBase(repo, workspace, s, h), nil
}

// repoOf returns the run's repository. It looks from the root that prefix implies, not from the workspace,
// where an interrupted action may have made a .git.
func repoOf(workspace, prefix string) *gitdir.Repo {
	return gitdir.Find(filepath.Join("/", strings.TrimSuffix(workspace+"/", "/"+prefix)))
}

// readStoreFor reads a store whose paths are to be used in the workspace. In another folder of
// the repository than the run's they would name other files than the patch does.
func readStoreFor(workspace, storeDir string) (*store.Store, *history, error) {
	s, h, err := readStore(storeDir)
	if err != nil {
		return nil, nil, err
	}
	repo := repoOf(workspace, s.Prefix)
	defer repo.Close()
	inRepo := s.Commit != "" || s.Prefix != ""
	if prefix := repo.Prefix(workspace); inRepo && prefix != s.Prefix {
		return nil, nil, reason.BaseChanged.End("the run worked in ./%s of its repository, and this workspace is ./%s",
			s.Prefix, prefix).WithHint("name the checkout's own ./%s with -C", s.Prefix)
	}
	return s, h, nil
}

func onBase(repo *gitdir.Repo, workspace string, s *store.Store, h *history) bool {
	head := repo.Commit()
	if head == s.Commit {
		return true
	}
	differences, err := repo.Diff(context.Background(), s.Commit, head)
	if err != nil {
		return false
	}
	d, err := openDisk(workspace)
	if err != nil {
		return false
	}
	defer d.Close()
	uncommitted, holdsWork := s.Unindexed(), false
	// The commit may differ from the base in the run's files, and in those that were uncommitted all along.
	for _, difference := range differences {
		name, inside := strings.CutPrefix(difference.Path, s.Prefix)
		if !inside {
			continue
		}
		if trail := h.paths[name]; trail != nil {
			if now, err := d.state(name); err != nil || !now.Same(trail.last) {
				return false
			}
			holdsWork = true
			continue
		}
		e, _ := statAt(unix.AT_FDCWD, filepath.Join(workspace, name))
		if _, untouched := uncommitted.Lookup(name, e.ctime); !untouched {
			return false
		}
	}
	return holdsWork
}

// position is what a repository has checked out.
type position struct{ head, commit string }

// AcceptHead keeps Switched from reporting what is checked out now, since the run itself checked it out.
func (t *Tracker) AcceptHead() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.position = position{t.top.Head(), t.top.Commit()}
}

// Switched returns the branch or commit that someone has checked out while the run was live, or "". Commits
// on the run's own branch are no switch, and nor is a new branch that only holds the run's work.
func (t *Tracker) Switched() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := position{t.top.Head(), t.top.Commit()}
	if now.head != t.position.head && now.commit != t.position.commit && !onBase(t.top.Repo, t.dir, t.store, t.history) {
		return strings.TrimPrefix(now.head, "ref: refs/heads/")
	}
	t.position = now
	return ""
}

// RepoRoot returns the root of the work tree that holds dir, or dir if it is in no repository.
func RepoRoot(dir string) string { return gitdir.FindRoot(dir) }

// Head returns the commit that is checked out in dir's repository, or "".
func Head(dir string) string { return gitdir.Find(dir).Commit() }

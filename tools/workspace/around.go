package workspace

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"agentrun/internal/fspath"
	"agentrun/policy"
)

// This file is for a workspace that is one folder of a repository.
// The organisation's rules and the guards hold in the rest of the repository too.

// repoRoot returns the root of the repository that holds the workspace, or the workspace's own.
func (cfg Config) repoRoot() string {
	if cfg.Tracker == nil {
		return cfg.Root
	}
	return filepath.Join("/", strings.TrimSuffix(cfg.Root+"/", "/"+cfg.Tracker.Prefix()))
}

// inRepo returns the name of abs from the root of the workspace's repository, or of the one that it is a copy of.
func (w *Workspace) inRepo(abs string) string {
	for _, root := range []string{w.repo, w.cfg.Original} {
		if name, ok := fspath.Rel(root, abs); ok {
			return name
		}
	}
	return ""
}

// hiddenAround returns the paths beside and above the workspace that commands may not read. Without an
// organisation's rule to look for, it looks only into the folders above, where programs seek a .env.
func (w *Workspace) hiddenAround() []string {
	wanted := func(dir string) bool { return w.firm.RestrictsReads() || fspath.Inside(dir, w.cfg.Root) }
	return closedAround(w.repo, w.cfg.Root, wanted, func(abs string, p policy.Path) bool {
		p.Tracked = w.cfg.Tracker.TrackedInRepo(p.Name)
		return !w.firm.Decide(policy.Action{Kind: policy.Read, Path: &p}).Allowed &&
			!w.Allows(w.locate(abs, p.Dir).action(policy.Read))
	})
}

// ReadOnlyAround returns the paths in repo that lie outside the workspace at root and within one of the writable
// folders, and that the organisation or a guard closes. Nothing would put them back, so the sandbox must keep them.
func ReadOnlyAround(rules *policy.Policy, repo, root string, writable []string) (closed []string) {
	firm := rules.Firm()
	for _, open := range writable {
		open, _ = fspath.Real(open)
		if !fspath.Inside(open, repo) && !fspath.Inside(repo, open) {
			continue
		}
		wanted := func(dir string) bool {
			name, _ := fspath.Rel(repo, dir)
			return fspath.Inside(dir, open) || fspath.Inside(open, dir) && firm.MayDenyBelow(policy.Path{Name: name})
		}
		found := closedAround(repo, root, wanted, func(_ string, p policy.Path) bool {
			return !firm.Decide(policy.Action{Kind: policy.Write, Path: &p}).Allowed
		})
		for _, path := range found {
			if fspath.Inside(path, open) {
				closed = append(closed, open)
			} else if fspath.Inside(open, path) {
				closed = append(closed, path)
			}
		}
	}
	return closed
}

// closedAround walks the wanted folders of repo, less the workspace at root, and returns the outermost closed paths.
func closedAround(repo, root string, wanted func(string) bool, closed func(string, policy.Path) bool) (paths []string) {
	_ = filepath.WalkDir(repo, func(abs string, entry fs.DirEntry, err error) error {
		name, _ := fspath.Rel(repo, abs)
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission):
			return nil
		case err != nil: // a passing fault, such as too many open files, must not leave it open
			paths = append(paths, abs)
			return nil
		case abs == root || entry.Name() == ".git":
		case abs == repo || fspath.Inside(abs, root):
			return nil
		case entry.Type()&fs.ModeSymlink != 0: // it is judged where it leads
		case closed(abs, policy.Path{Name: name, Dir: entry.IsDir()}):
			paths = append(paths, abs)
		case entry.IsDir() && wanted(abs):
			return nil
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return paths
}

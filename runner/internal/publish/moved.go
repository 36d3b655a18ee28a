package publish

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/reason"
)

// checkUnmoved refuses a change to a file that has left its place on the base branch since the run's base. A merge
// follows a file that has moved, and would change it under a name that the policy never judged.
func (s *pullStep) checkUnmoved(ctx context.Context, proposed *proposal) error {
	head := s.refs.Tip(s.base)
	rewritten := slices.DeleteFunc(slices.Clone(proposed.changes), func(change event.Change) bool {
		return change.Status == "deleted" || !hasFile(proposed.dir, change.Path)
	})
	if head == proposed.parent || len(rewritten) == 0 {
		return nil
	}
	dir, err := s.filesAt(ctx, head)
	if err != nil {
		return err
	}
	for _, change := range rewritten {
		if !hasFile(dir, change.Path) {
			const format = "the patch changes %q, which the branch %s has since moved or deleted"
			return reason.Conflict.End(format, change.Path, s.base).WithHint("run the task again on %s", s.base)
		}
	}
	return nil
}

// hasFile reports whether name is a file or a link in dir, and not behind a link.
func hasFile(dir, name string) bool {
	file := filepath.Join(dir, name)
	folder, _ := fspath.Real(filepath.Dir(file))
	info, err := os.Lstat(file)
	return err == nil && !info.IsDir() && folder == filepath.Dir(file)
}

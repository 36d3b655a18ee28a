package publish

import (
	"context"
	"os"
	"path/filepath"

	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/reason"
)

// checkUnmoved refuses a change to a file that has left its place on the base branch since the run's base. A merge
// follows a file that has moved, and would change it under a name that the policy never judged.
func (s *pullStep) checkUnmoved(ctx context.Context, proposed *proposal) error {
	head := s.refs.Tip(s.base)
	if head == proposed.parent || len(proposed.rewritten) == 0 {
		return nil
	}
	dir, remove, err := s.filesAt(ctx, head)
	if err != nil {
		return err
	}
	defer remove()
	for _, name := range proposed.rewritten {
		if !hasFile(dir, name) {
			return reason.Conflict.End("the patch changes %q, which the branch %s has since moved or deleted", name, s.base).
				WithHint("run the task again on %s", s.base)
		}
	}
	return nil
}

// rewrittenIn returns the files in dir that the changes give other content or another mode.
func rewrittenIn(dir string, changes []event.Change) (names []string) {
	for _, change := range changes {
		if change.Status != "deleted" && hasFile(dir, change.Path) {
			names = append(names, change.Path)
		}
	}
	return names
}

// hasFile reports whether name is a file or a link in dir, and not behind a link.
func hasFile(dir, name string) bool {
	file := filepath.Join(dir, name)
	folder, _ := fspath.Real(filepath.Dir(file))
	info, err := os.Lstat(file)
	return err == nil && !info.IsDir() && folder == filepath.Dir(file)
}

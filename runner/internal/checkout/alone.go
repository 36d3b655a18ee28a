package checkout

import (
	"context"
	"os"
	"path/filepath"

	"agentrun/checkpoint"
	"agentrun/internal/fspath"
	"agentrun/internal/layer"
	"agentrun/runner/internal/statedir"
	"agentrun/runner/task"
)

// copyAlone makes the copy for a run that is being evaluated. It shares nothing with its source, which holds the
// answer. Without a ref, the source is a plain folder.
func copyAlone(ctx context.Context, source task.Workspace, dst string) (checkpoint.Copied, error) {
	if source.Ref == "" {
		isGit := func(path string) bool { return filepath.Base(path) == ".git" }
		return checkpoint.Copied{Dir: dst}, layer.Copy(source.Repo, dst, isGit)
	}
	return checkpoint.CloneAlone(ctx, source.Repo, source.Ref, dst)
}

// answerPlaces lists where an evaluated run could find its answer. Other runs may be at later commits, so that
// includes their copies and temp folders. The run's own lie within these, and stay in reach.
func (r Rules) answerPlaces() []string {
	if !r.Task.Evaluated() {
		return nil
	}
	state, _ := fspath.Real(filepath.Dir(statedir.Runs()))
	return append([]string{state, statedir.EvalTempRoot()}, r.Task.Concealed...)
}

// newTemp names the sandbox's temp folder, and returns what commands must be able to read within answerPlaces.
func (s Spec) newTemp() (temp string, readable []string, err error) {
	if !s.Task.Evaluated() {
		temp, err = statedir.Temp(s.RunID)
		return temp, nil, err
	}
	self, err := os.Executable() // it starts each command, and may have been built in the repository
	if err != nil {
		return "", nil, err
	}
	temp, err = statedir.EvalTemp(s.RunID)
	return temp, []string{temp, self, s.workDir()}, err
}

// ownPlaces lists what the tools of an evaluated run must be able to reach within answerPlaces.
func (c *Checkout) ownPlaces() []string {
	if !c.spec.Task.Evaluated() || c.Sandbox == nil {
		return nil
	}
	return []string{c.spec.workDir(), c.spec.Outputs.Dir, c.Sandbox.TempDir()}
}

// workDir holds the whole copy, of which the workspace may be a subfolder.
func (s Spec) workDir() string {
	dir, _ := fspath.Real(statedir.Work(s.RunID))
	return dir
}

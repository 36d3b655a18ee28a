package runner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/failure"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
)

const maxPatch = 256 << 20

// Applied is a patch that is now in the workspace.
type Applied struct {
	Changes   []event.Change
	Unpatched []event.Unpatched // what the run says it changed beside the patch
}

// Apply judges the patch of the run in dir under the task, then applies it:
// all of it, or nothing. It trusts nothing in dir, and runs nothing.
func Apply(ctx context.Context, dir string, t *task.Task, allowFailed bool, opts Options) (Applied, error) {
	judge, err := NewJudge(ctx, t, opts, dir)
	if err != nil {
		return Applied{}, err
	}
	defer judge.Close()
	result, patch, err := readPatch(dir, allowFailed)
	if err != nil || len(patch) == 0 {
		return Applied{Unpatched: result.Unpatched}, err
	}
	release, err := lockWorkspace(judge.plan.Workspace, "apply")
	if err != nil {
		return Applied{}, err
	}
	defer release()

	plan, err := checkpoint.ReadPatch(patch, judge.plan.Workspace)
	switch {
	case errors.Is(err, checkpoint.ErrUnsafe):
		return Applied{}, refuse("unsafe_patch", "%v", err)
	case errors.Is(err, checkpoint.ErrConflict):
		return Applied{}, event.End(event.EnvironmentError, "conflict", "%v", err).WithHint("check out the commit that the run began at: base_commit in result.json")
	case err != nil:
		return Applied{}, failure.Environment("apply_failed", err)
	}
	changes := plan.Changes()
	for _, change := range changes {
		for _, path := range []string{change.From, change.Path} {
			if path == "" {
				continue
			}
			if decision := judge.Decide(judge.checkout.Workspace.ChangeAction(path)); !decision.Allowed {
				return Applied{}, refuse("denied", "it changes %q, which %s denies", path, decision.Rule)
			}
		}
	}
	if ending := judge.plan.oversize(changes); ending != nil {
		return Applied{}, refuse(ending.Code, "%s", ending.Reason)
	}
	if t.Expect == "no_changes" {
		return Applied{}, refuse("unexpected_changes", "the task expects no changes")
	}
	if err := plan.Apply(); err != nil {
		return Applied{}, failure.Environment("apply_failed", err)
	}
	return Applied{Changes: changes, Unpatched: result.Unpatched}, nil
}

func readPatch(dir string, allowFailed bool) (event.Result, []byte, error) {
	result, err := runlog.ReadResult(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return result, nil, refuse("bad_run", "%s has no %s", dir, runlog.ResultFile).WithHint("if the run was interrupted, resume it first")
	} else if err != nil {
		return result, nil, refuse("bad_run", "%v", err)
	}
	good := result.ExitCode == 0 && (result.Status == event.Succeeded || result.Status == event.Skipped)
	if !good && !allowFailed {
		return result, nil, refuse("run_failed", "the run's status is %q", result.Status).WithHint("--allow-failed takes its patch all the same")
	}
	patch, err := runlog.ReadPart(dir, runlog.PatchFile, maxPatch)
	if err != nil {
		return result, nil, refuse("bad_run", "%v", err)
	}
	if fmt.Sprintf("%x", sha256.Sum256(patch)) != result.PatchSHA256 {
		return result, nil, refuse("wrong_hash", "%s doesn't match patch_sha256 in %s", runlog.PatchFile, runlog.ResultFile)
	}
	return result, patch, nil
}

func refuse(code, format string, args ...any) *event.Ending {
	return event.End(event.Denied, code, "the patch is refused: "+format, args...)
}

package runner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/gitdir"
	"agentrun/internal/reason"
	"agentrun/policy"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
	"agentrun/tools/workspace"
)

const maxPatch = 256 << 20

// Applied is a patch that is now in the workspace.
type Applied struct {
	Changes   []event.Change
	Unpatched []event.Unpatched // what the run says it changed beside the patch
	OtherBase string            // how this checkout differs from the one that the run began in, or empty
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

	moved := describeOtherBase(result.BaseCommit, judge.plan.Workspace)
	plan, err := judge.judgePatch(patch, judge.plan.Workspace)
	if reason.Conflict.Is(err) && moved != "" {
		reason.Conflict.Wrap(err).Reason += "; " + moved
	} else if reason.Conflict.Is(err) {
		return Applied{}, reason.Conflict.Wrap(err).WithHint("the patch may be applied already, or the file has been edited")
	}
	if err != nil {
		return Applied{}, err
	}
	if err := plan.Apply(); err != nil {
		return Applied{}, reason.ApplyFailed.Wrap(err)
	}
	return Applied{Changes: plan.Changes(), Unpatched: result.Unpatched, OtherBase: moved}, nil
}

// describeOtherBase says how the checkout at dir differs from the commit that a run began at, or returns "".
func describeOtherBase(base, dir string) string {
	switch head := checkpoint.Head(dir); {
	case head == base:
		return ""
	case base == "":
		return fmt.Sprintf("the run began at no commit, and this checkout is at %.12s", head)
	case head == "":
		return fmt.Sprintf("the run began at commit %.12s, and this folder is at no commit", base)
	case gitdir.HasCommit(dir, base),
		len(base) == len(head) && len(head) == 2*sha256.Size: // HasCommit can't read a SHA-256 repository
		return fmt.Sprintf("the run began at commit %.12s, and this checkout is at %.12s", base, head)
	}
	return fmt.Sprintf("the run began at commit %.12s, which is not here: "+
		"this is another repository, or a clone that lacks it", base)
}

// judgePatch decides whether the task and its organisation allow a patch from anyone. It reads the files
// that the patch changes from dir, which is the workspace or stands in for it, and writes nothing.
// Its error is an *event.Ending.
func (j *Judge) judgePatch(patch []byte, dir string) (*checkpoint.Plan, error) {
	plan, err := checkpoint.ReadPatch(patch, dir)
	switch {
	case errors.Is(err, checkpoint.ErrUnsafe):
		return nil, refuse(reason.UnsafePatch, "%v", err).
			WithHint("a patch must stay in the workspace, and be as this writes it: " +
				"git diff --binary --no-renames --src-prefix=a/ --dst-prefix=b/")
	case errors.Is(err, checkpoint.ErrConflict):
		return nil, reason.Conflict.End("%v", err).
			WithHint("check out the commit that the run began at: base_commit in result.json")
	case err != nil:
		return nil, reason.ApplyFailed.Wrap(err)
	}
	changes := plan.Changes()
	for _, action := range j.writeActions(plan, changes, dir) {
		switch decision := j.Decide(action); {
		case decision.Allowed:
		case action.Path.Target != nil:
			return nil, refuse(reason.Denied, "it makes %q a link to %q, which %s denies",
				action.Path.Name, action.Path.Target.Name, decision.Rule)
		default:
			return nil, refuse(reason.Denied, "it changes %q, which %s denies", action.Path.Name, decision.Rule)
		}
	}
	if ending := j.plan.sizeEnding(changes); ending != nil {
		return nil, refuse(reason.Reason{Code: ending.Code}, "%s", ending.Reason)
	}
	if j.plan.Task.Expect == "no_changes" && len(changes) > 0 {
		return nil, refuse(reason.UnexpectedChanges, "the task expects no changes")
	}
	return plan, nil
}

// writeActions returns an action for each path that the plan changes. Links are followed as they will be afterwards.
func (j *Judge) writeActions(plan *checkpoint.Plan, changes []event.Change, dir string) []policy.Action {
	ws, now := j.checkout.Workspace, workspace.LookIn(dir)
	afterwards := func(name string) (fs.FileMode, string) {
		if kind, target, touched := plan.Leaves(name); touched {
			return kind, target
		}
		return now(name)
	}
	var actions []policy.Action
	for _, change := range changes {
		if change.From != "" {
			actions = append(actions, ws.ChangeAction(change.From))
		}
		if kind, _ := afterwards(change.Path); kind == fs.ModeSymlink {
			actions = append(actions, ws.LinkAction(change.Path, afterwards))
		} else {
			actions = append(actions, ws.ChangeAction(change.Path))
		}
	}
	return actions
}

func readPatch(dir string, allowFailed bool) (event.Result, []byte, error) {
	result, err := runlog.ReadResult(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return result, nil, refuse(reason.BadRun, "%s has no %s", dir, runlog.ResultFile).
			WithHint("if the run was interrupted, resume it first")
	} else if err != nil {
		return result, nil, refuse(reason.BadRun, "%v", err)
	}
	good := result.ExitCode == 0 && event.Passed(result.Status)
	if !good && !allowFailed {
		return result, nil, refuse(reason.RunFailed, "the run's status is %q", result.Status).
			WithHint("--allow-failed takes its patch all the same")
	}
	patch, err := runlog.ReadPart(dir, runlog.PatchFile, maxPatch)
	if err != nil {
		return result, nil, refuse(reason.BadRun, "%v", err)
	}
	if fmt.Sprintf("%x", sha256.Sum256(patch)) != result.PatchSHA256 {
		return result, nil, refuse(reason.WrongHash,
			"%s doesn't match patch_sha256 in %s", runlog.PatchFile, runlog.ResultFile).
			WithHint("download the run folder again, and let nothing convert its line endings")
	}
	return result, patch, nil
}

// refuse ends with the status denied, even for a reason that has another when it ends a run.
func refuse(why reason.Reason, format string, args ...any) *event.Ending {
	why.Status = event.Denied
	return why.End("the patch is refused: "+format, args...)
}

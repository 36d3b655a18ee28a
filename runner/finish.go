package runner

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"agentrun/checkpoint"
	"agentrun/internal/atomicfile"
	"agentrun/internal/diag"
	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/reason"
	"agentrun/internal/secret"
	"agentrun/internal/spelling"
	"agentrun/runner/internal/inbox"
	"agentrun/runner/internal/statedir"
	"agentrun/runner/report"
	"agentrun/runner/runlog"
)

// finish writes the artifacts, result.json last, and lets go of all that the run holds.
func (r *run) finish(ctx context.Context, workErr error) Outcome {
	defer diag.Phase(ctx, "finish")()
	ending := endingOf(ctx, workErr)
	r.journal.log.MakeRoom()
	patch, digest, err := r.writePatch()
	if err != nil {
		ending = reason.PatchFailed.Wrap(fmt.Errorf("write the patch: %w", err))
	}
	for _, change := range patch.Unpatched {
		event.Warn(ctx, "the change to %s is not in the patch: %s", change.Path, change.Reason)
	}
	if r.checkout != nil {
		r.checkout.KeepLargeFiles(ctx)
		r.warnOfUnseenChanges(ctx)
	}
	if waiting := len(inbox.Waiting(r.dir)); waiting > 0 {
		event.Warn(ctx, "steering messages that came too late: %d; resume delivers them", waiting)
	}

	tally := r.journal.snapshot()
	result := tally.Result
	result.Message = cmp.Or(r.answer, result.Message)
	result.Changes, result.Unpatched = append([]event.Change{}, patch.Changes...), patch.Unpatched
	result.Altered = r.altered
	result.Changed, result.PatchSHA256 = len(patch.Changes) > 0, digest
	if r.checkout != nil { // the report may have grown since the baseline
		result.Sandbox = r.checkout.SandboxReport()
		result.Uncommitted = r.uncommitted(result)
	}
	result.DurationMS = tally.DurationAt(time.Now())
	r.setEnding(&result, ending)
	result = masked(result, r.Mask)
	if err := r.writeResult(result, tally.FailedChecks); err != nil && result.ExitCode != 0 {
		// The run keeps the ending that it had. The caller learns of this failure from the returned reason.
		result.Reason += r.outputs.Clean(fmt.Sprintf("; and the result could not be written: %v", err))
	} else if err != nil {
		r.setEnding(&result, reason.RunFolder.Wrap(fmt.Errorf("write the result: %w", err)))
		_ = r.writeResult(result, tally.FailedChecks) // the log, at least, may still take it
	}

	// Resume needs the private state to judge an action that was cut off.
	keepState := r.hasUnfinishedAction()
	r.cleanUp()
	if !keepState {
		_ = statedir.CleanUp(r.id) // runs prune gets whatever is left
	}
	_ = r.journal.log.Close()
	return Outcome{Dir: r.dir, Result: result}
}

const maxUncommitted = 1000

// uncommitted lists the baseline's uncommitted files for publish, which would take an empty patch
// to mean that its pull request is no longer needed.
func (r *run) uncommitted(result event.Result) []string {
	if result.Changed || r.Task.Publish == nil || r.Task.Publish.PullRequest == nil {
		return nil
	}
	paths, staged := r.checkout.Uncommitted()
	if staged {
		paths = slices.Insert(paths, 0, event.AnyStaged)
	}
	return paths[:min(len(paths), maxUncommitted)]
}

// warnOfUnseenChanges tells of changes that are missing from the patch, though a reader might expect them there.
func (r *run) warnOfUnseenChanges(ctx context.Context) {
	if r.StartsServers() {
		if edited := r.checkout.Tracker.EditedByOthers(); len(edited) > 0 {
			event.Warn(ctx, "an MCP server or someone else changed %s between calls; "+
				"that was not judged, and is not in the patch", spelling.List(edited))
		}
	}
	if r.checkout.Sandbox != nil && r.checkout.Sandbox.Stashed() {
		event.Warn(ctx, "the model left changes in git's stash, so they are not in the files; "+
			"agentrun rollback brings back any uncommitted work among them, but not the ignored files that git stash --all takes")
	}
}

func (r *run) hasUnfinishedAction() bool {
	if r.checkout == nil { // an earlier part may have left one
		return r.past.HasBaseline && fspath.Exists(statedir.Private(r.id))
	}
	return r.checkout.Unsettled()
}

// endingOf names how the work ended. What stopped the context outranks the
// errors that follow from it, and even success: a vetoed run must not exit 0.
func endingOf(ctx context.Context, err error) *event.Ending {
	if ctx.Err() != nil {
		if ending, ok := errors.AsType[*event.Ending](context.Cause(ctx)); ok {
			return ending
		}
		return reason.Cancelled.End("the run was cancelled")
	}
	if err != nil {
		return reason.InternalError.Wrap(err)
	}
	return &event.Ending{Status: event.Succeeded}
}

func (r *run) setEnding(result *event.Result, ending *event.Ending) {
	result.Status, result.ExitCode, result.ReasonCode = ending.Status, ending.ExitCode(), ending.Code
	result.Reason, result.Hint = r.outputs.Clean(ending.Reason), r.outputs.Clean(ending.Hint)
	result.Verified = r.verified && ending.Status == event.Succeeded
}

// masked returns the result without secrets. The summary and GitHub's outputs are made from the result,
// so the log's masking doesn't cover them.
func masked(result event.Result, mask *secret.Masker) event.Result {
	encoded, _ := json.Marshal(result) // if it can't be encoded, the log says so
	var clean event.Result
	if text := mask.JSON(string(encoded)); text != string(encoded) && json.Unmarshal([]byte(text), &clean) == nil {
		return clean
	}
	return result
}

func (r *run) writePatch() (patch checkpoint.Summary, digest string, err error) {
	hash := sha256.New()
	err = atomicfile.Stream(filepath.Join(r.dir, runlog.PatchFile), 0o644, func(file io.Writer) (err error) {
		if out := io.MultiWriter(file, hash); r.given != nil && r.given.judged {
			patch.Changes = r.given.changes
			_, err = out.Write(r.given.patch)
		} else if r.checkout != nil {
			patch, err = r.checkout.Tracker.Patch(out)
		} else if r.past.HasBaseline { // a resume that ended before it reached the workspace
			patch, err = checkpoint.PatchOf(r.store(), out)
		}
		return err
	})
	if err == nil {
		digest = hex.EncodeToString(hash.Sum(nil))
	}
	return patch, digest, err
}

func (r *run) writeResult(result event.Result, failedChecks []event.Check) error {
	summaryErr := atomicfile.Write(filepath.Join(r.dir, runlog.SummaryFile), report.Markdown(result, failedChecks), 0o644)
	if summaryErr != nil && result.ExitCode == 0 {
		return summaryErr // before the log says that all went well
	}
	logged, logErr := r.journal.append(event.Event{Data: &result})
	if logErr != nil && result.ExitCode == 0 {
		return logErr
	}
	data, err := json.MarshalIndent(logged.Data, "", "  ")
	if err == nil {
		err = atomicfile.Write(filepath.Join(r.dir, runlog.ResultFile), append(data, '\n'), 0o644)
	}
	return cmp.Or(err, logErr, summaryErr)
}

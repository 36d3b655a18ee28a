package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/runner/runlog"
	"agentrun/tools/workspace"
)

// check runs one round of the task's checks, and returns those that failed.
func (r *run) check(ctx context.Context) (failed []event.Check, err error) {
	if len(r.task.Checks) == 0 {
		return nil, nil
	}
	ctx = event.WithCall(ctx, "", phaseChecks)
	if r.task.Verify == "clean" {
		failed, err = r.checkCleanCopy(ctx)
	} else {
		failed, err = r.checkIn(ctx, r.ws)
	}
	r.verified = err == nil && len(failed) == 0
	return failed, err
}

// checkIn runs the checks as one trial, so that one may use what another built.
func (r *run) checkIn(ctx context.Context, ws *workspace.Workspace) (failed []event.Check, err error) {
	var env []string
	if output := r.output(); output != nil {
		file := filepath.Join(r.inputs(), "output.json")
		if err := os.WriteFile(file, output, 0o600); err != nil {
			return nil, trouble("check_failed", err)
		}
		env = []string{"AGENTRUN_OUTPUT=" + file}
	}
	tally := r.journal.sofar()
	touched, err := ws.Trial(ctx, func() error {
		for _, command := range r.task.Checks {
			began := time.Now()
			outcome, err := ws.Try(ctx, workspace.Command{Line: command.Run, Timeout: command.Timeout.Duration, Network: command.Network, Env: env})
			if err != nil {
				return err
			}
			check := event.Check{
				Name: command.Name, Command: command.Run, Round: tally.Round() + 1, Passed: outcome.ExitCode == 0,
				ExitCode: outcome.ExitCode, Output: outcome.Text(), DurationMS: time.Since(began).Milliseconds(),
			}
			if event.Emit(ctx, &check); !check.Passed {
				failed = append(failed, check)
			}
		}
		return nil
	})
	if r.altered = touched; len(touched) > 0 {
		warn(ctx, "the checks changed %s; that was undone, so they ran on files that differ from the patch", listed(touched))
	}
	return failed, err
}

// checkCleanCopy proves that the patch alone passes: it takes a fresh copy of
// the baseline, sets it up, and only then applies the patch.
func (r *run) checkCleanCopy(ctx context.Context) (failed []event.Check, err error) {
	scratch, _ := fspath.Real(filepath.Join(runlog.WorkDir(r.id), "verify"))
	defer func() {
		_ = runlog.RemoveTree(scratch)
		if err != nil && ctx.Err() == nil {
			err = trouble("verify_failed", fmt.Errorf("check a clean copy: %w", err))
		}
	}()
	if err := errors.Join(runlog.RemoveTree(scratch), os.MkdirAll(filepath.Join(scratch, "copy"), 0o700)); err != nil {
		return nil, err
	}
	copied, err := r.tracker.CopyBaseline(ctx, filepath.Join(scratch, "copy", filepath.Base(checkpoint.RepoRoot(r.root))))
	if err != nil {
		return nil, err
	}
	box, err := r.newSandbox(ctx, copied.Dir, append(copied.Borrowed, r.borrowed...))
	if err != nil {
		return nil, err
	}
	defer box.Close()
	if err := r.runSetup(ctx, r.workspaceConfig(copied.Dir, box, nil), 0); err != nil {
		return nil, err
	}

	var patch bytes.Buffer
	if _, err := r.tracker.Patch(&patch); err != nil {
		return nil, err
	}
	changes, err := checkpoint.ReadPatch(patch.Bytes(), copied.Dir)
	if err != nil {
		return nil, err
	}
	if err := changes.Apply(); err != nil {
		return nil, err
	}

	tracker, err := checkpoint.Start(ctx, checkpoint.Options{
		Dir: copied.Dir, Store: filepath.Join(scratch, "store"), Private: filepath.Join(runlog.PrivateDir(r.id), "verify"), Ignore: r.task.Workspace.Ignore,
	})
	if err != nil {
		return nil, err
	}
	defer runlog.RemoveTree(filepath.Join(runlog.PrivateDir(r.id), "verify")) //nolint:errcheck // the run's end removes it too
	defer tracker.Close()
	ws, err := workspace.Open(r.workspaceConfig(copied.Dir, box, tracker))
	if err != nil {
		return nil, err
	}
	defer ws.Close()
	failed, err = r.checkIn(ctx, ws)
	for i := range failed {
		failed[i].Output += "\nThis ran on a fresh checkout with only your patch applied. Files that git ignores were not carried over."
	}
	return failed, err
}

func describeFailures(failed []event.Check) string {
	if len(failed) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("The task is not done: these checks fail. Find the cause and fix it, or call give_up.\n")
	for _, check := range failed {
		fmt.Fprintf(&text, "\n$ %s\n%s\n", check.Command, check.Output)
	}
	return strings.TrimSpace(text.String())
}

func checksFailed(failed []event.Check, repairs int) *event.Ending {
	var names []string
	for _, check := range failed {
		names = append(names, check.Name)
	}
	return event.End(event.Failed, "checks_failed", "checks fail, with limits.repairs (%d) used up: %s", repairs, listed(names))
}

// Package verify runs a task's checks on a checkout, and gives the verdict.
package verify

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"agentrun/internal/event"
	"agentrun/internal/failure"
	"agentrun/internal/spelling"
	"agentrun/runner/internal/checkout"
	"agentrun/runner/task"
	"agentrun/tools/workspace"
)

// Round is one round of checks.
type Round struct {
	Number int
	Output []byte // the result that the model submitted, if it has
}

// Verdict is how a round went.
type Verdict struct {
	Failed  []event.Check
	Altered []string // the files that the checks changed
}

// Check runs one round of the task's checks.
func Check(ctx context.Context, t *task.Task, c *checkout.Checkout, round Round) (Verdict, error) {
	ctx = event.WithCall(ctx, "", event.PhaseChecks)
	if t.Verify != "clean" {
		return checkIn(ctx, t, c, round)
	}
	var verdict Verdict
	clean, err := c.CleanCopy(ctx)
	if err == nil {
		defer clean.Close()
		verdict, err = checkIn(ctx, t, clean, round)
	}
	if err != nil && ctx.Err() == nil {
		err = failure.Environment("verify_failed", fmt.Errorf("check a clean copy: %w", err))
	}
	for i := range verdict.Failed {
		verdict.Failed[i].Output += "\nThis ran on a fresh checkout with only your patch applied. Files that git ignores were not carried over."
	}
	return verdict, err
}

// checkIn runs the checks as one trial, so that one may use what another built.
func checkIn(ctx context.Context, t *task.Task, c *checkout.Checkout, round Round) (verdict Verdict, err error) {
	var env []string
	if round.Output != nil {
		file := filepath.Join(c.Inputs(), "output.json")
		if err := os.WriteFile(file, round.Output, 0o600); err != nil {
			return verdict, failure.Environment("check_failed", err)
		}
		env = []string{"AGENTRUN_OUTPUT=" + file}
	}
	verdict.Altered, err = c.Workspace.Trial(ctx, func() error {
		for _, command := range t.Checks {
			began := time.Now()
			outcome, err := c.Workspace.Try(ctx, workspace.Command{Line: command.Run, Timeout: command.Timeout.Duration, Network: command.Network, Env: env})
			if err != nil {
				return err
			}
			check := event.Check{
				Name: command.Name, Command: command.Run, Round: round.Number, Passed: outcome.ExitCode == 0,
				ExitCode: outcome.ExitCode, Output: outcome.Text(), DurationMS: time.Since(began).Milliseconds(),
			}
			event.Emit(ctx, &check)
			if !check.Passed {
				verdict.Failed = append(verdict.Failed, check)
			}
		}
		return nil
	})
	if len(verdict.Altered) > 0 {
		event.Warn(ctx, "the checks changed %s; that was undone, so they ran on files that differ from the patch", spelling.List(verdict.Altered))
	}
	return verdict, err
}

// Describe tells the model which checks fail.
func Describe(failed []event.Check) string {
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

// Names lists the checks for a person.
func Names(checks []event.Check) string {
	var names []string
	for _, check := range checks {
		names = append(names, check.Name)
	}
	return spelling.List(names)
}

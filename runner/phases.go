package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"agentrun/internal/event"
	"agentrun/internal/failure"
	"agentrun/runner/internal/checkout"
	"agentrun/tools"
)

// runBaseline runs the checks that have a report, while the workspace is still as the baseline has it.
func (r *run) runBaseline(ctx context.Context) error {
	if r.past.Prompted || r.checkout.Tracker.Last() != "0" {
		return nil // a fork will serve, if the run folder has no record
	}
	return r.prover.RunBaseline(ctx)
}

func (r *run) prepare(ctx context.Context) error {
	if len(r.Task.Prepare) > 0 && len(r.past.Prepared) == 0 {
		if err := r.runBaseline(ctx); err != nil {
			return err
		}
	}
	return checkout.ExecuteAll(ctx, event.PhasePrepare, r.Task.Prepare[min(len(r.past.Prepared), len(r.Task.Prepare)):], r.checkout.Workspace.Prepare)
}

// skip finds out whether the model is needed. If skip_if holds but the checks
// fail on what prepare changed, it returns their failures.
func (r *run) skip(ctx context.Context) (failures string, done bool, err error) {
	if r.Task.SkipIf == nil {
		return "", false, nil
	}
	if outcome, err := checkout.Execute(ctx, event.PhaseSkipIf, *r.Task.SkipIf, r.prover.SkipIf); err != nil || outcome.ExitCode != 0 {
		return "", false, err
	}
	if changed, err := r.checkout.Changed(); err != nil {
		return "", false, err
	} else if len(changed) == 0 {
		return "", true, event.End(event.Skipped, "skip_if", "skip_if held, so there is nothing to do")
	}
	if lack, err := r.unmetExpectation(); err != nil {
		return "", false, err
	} else if lack != nil {
		return "", true, lack.ending
	}
	verdict, err := r.check(ctx)
	switch {
	case err != nil:
		return "", false, err
	case verdict.Ending == nil:
		return "", true, r.accept(ctx)
	case verdict.Repair == "":
		return "", true, verdict.Ending
	}
	return verdict.Repair, false, nil
}

// firstMessage is the task's prompt with its context.
func (r *run) firstMessage(ctx context.Context, failures string) (event.UserMessage, error) {
	message := event.UserMessage{Kind: event.Prompt, Text: r.Task.Prompt}
	var parts []string
	for _, entry := range r.Task.Context {
		if entry.Run != nil {
			outcome, err := checkout.Execute(ctx, event.PhaseContext, *entry.Run, r.checkout.Try)
			if err != nil {
				return message, err
			}
			parts = append(parts, fmt.Sprintf("<output of=%q>\n%s\n</output>", entry.Run.Run, outcome.Text()))
			continue
		}
		file, err := tools.Attach(event.WithCall(ctx, "", event.PhaseContext), r.checkout.Workspace, entry.File)
		if err == nil && file.IsError {
			err = errors.New(file.Text)
		}
		if err != nil {
			return message, failure.Environment("context_failed", fmt.Errorf("attach %s: %w", entry.File, err))
		}
		parts = append(parts, fmt.Sprintf("<file path=%q>\n%s\n</file>", entry.File, strings.TrimSuffix(file.Text, "\n")))
		message.Images = append(message.Images, file.Images...)
	}
	if failures != "" {
		parts = append(parts, failures)
	}
	message.Attached = strings.Join(parts, "\n\n")
	return message, nil
}

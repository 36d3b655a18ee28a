package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"agentrun/internal/event"
	"agentrun/runner/task"
	"agentrun/tools"
	"agentrun/tools/workspace"
)

// The phases in which the author's commands run. They name its events, as a tool names a call's.
const (
	phaseSetup   = "setup"
	phasePrepare = "prepare"
	phaseSkipIf  = "skip_if"
	phaseContext = "context"
	phaseChecks  = "checks"
)

// executor is one of the workspace's ways to run a command.
type executor func(context.Context, workspace.Command) (workspace.Outcome, error)

// execute runs and logs a command of the task's author.
func execute(ctx context.Context, phase string, command task.Command, run executor) (workspace.Outcome, error) {
	ctx = event.WithCall(ctx, "", phase)
	began := time.Now()
	outcome, err := run(ctx, workspace.Command{Line: command.Run, Timeout: command.Timeout.Duration, Network: command.Network})
	if err == nil {
		event.Emit(ctx, &event.Command{
			Name: command.Name, Command: command.Run, ExitCode: outcome.ExitCode,
			Output: outcome.Text(), DurationMS: time.Since(began).Milliseconds(),
		})
	}
	return outcome, err
}

// executeAll runs commands that must all succeed.
func executeAll(ctx context.Context, phase string, commands []task.Command, run executor) error {
	for _, command := range commands {
		outcome, err := execute(ctx, phase, command, run)
		if err != nil {
			return err
		}
		if outcome.ExitCode != 0 {
			return event.End(event.EnvironmentError, phase+"_failed", "the %s command %q failed:\n%s", phase, command.Name, lastLines(outcome.Text()))
		}
	}
	return nil
}

// lastLines keeps the end of an output, where the cause of a failure tends to be.
func lastLines(text string) string {
	const lines, size = 10, 2000
	all := strings.Split(strings.ToValidUTF8(text[max(0, len(text)-size):], ""), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}

// runSetup skips the commands that an earlier part of the run finished.
func (r *run) runSetup(ctx context.Context, cfg workspace.Config, done int) error {
	return executeAll(ctx, phaseSetup, r.task.Setup[min(done, len(r.task.Setup)):], cfg.Setup)
}

func (r *run) prepare(ctx context.Context) error {
	return executeAll(ctx, phasePrepare, r.task.Prepare[min(len(r.past.prepared), len(r.task.Prepare)):], r.ws.Prepare)
}

// try runs a command whose changes are undone.
func (r *run) try(ctx context.Context, cmd workspace.Command) (outcome workspace.Outcome, err error) {
	_, err = r.ws.Trial(ctx, func() (err error) {
		outcome, err = r.ws.Try(ctx, cmd)
		return err
	})
	return outcome, err
}

// skip finds out whether the model is needed. If skip_if holds but the checks
// fail on what prepare changed, it returns their failures.
func (r *run) skip(ctx context.Context) (failures string, done bool, err error) {
	if r.task.SkipIf == nil {
		return "", false, nil
	}
	if outcome, err := execute(ctx, phaseSkipIf, *r.task.SkipIf, r.try); err != nil || outcome.ExitCode != 0 {
		return "", false, err
	}
	if changed, err := r.changed(); err != nil {
		return "", false, err
	} else if len(changed) == 0 {
		return "", true, event.End(event.Skipped, "skip_if", "skip_if held, so there is nothing to do")
	}
	if lack, err := r.unmetExpectation(); err != nil {
		return "", false, err
	} else if lack != nil {
		return "", true, lack.ending
	}
	failed, err := r.check(ctx)
	return describeFailures(failed), len(failed) == 0, err
}

// firstMessage is the task's prompt with its context.
func (r *run) firstMessage(ctx context.Context, failures string) (event.UserMessage, error) {
	message := event.UserMessage{Kind: event.Prompt, Text: r.task.Prompt}
	var parts []string
	for _, entry := range r.task.Context {
		if entry.Run != nil {
			outcome, err := execute(ctx, phaseContext, *entry.Run, r.try)
			if err != nil {
				return message, err
			}
			parts = append(parts, fmt.Sprintf("<output of=%q>\n%s\n</output>", entry.Run.Run, outcome.Text()))
			continue
		}
		file, err := tools.Attach(event.WithCall(ctx, "", phaseContext), r.ws, entry.File)
		if err == nil && file.IsError {
			err = errors.New(file.Text)
		}
		if err != nil {
			return message, trouble("context_failed", fmt.Errorf("attach %s: %w", entry.File, err))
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

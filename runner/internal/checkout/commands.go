package checkout

import (
	"context"
	"strings"
	"time"

	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/runner/task"
	"agentrun/tools/workspace"
)

// Executor is one of the ways to run a command, such as Workspace.Prepare.
type Executor func(context.Context, workspace.Command) (workspace.Outcome, error)

// Execute runs and logs a command of the task's author.
func Execute(ctx context.Context, phase string, command task.Command, run Executor) (workspace.Outcome, error) {
	ctx = event.WithCall(ctx, "", phase)
	began := time.Now()
	cmd := workspace.Command{Line: command.Run, Timeout: command.Timeout.Duration, Network: command.Network}
	outcome, err := run(ctx, cmd)
	if err == nil {
		event.Emit(ctx, &event.Command{
			Name: command.Name, Command: command.Run, ExitCode: outcome.ExitCode,
			Output: outcome.Text(), DurationMS: time.Since(began).Milliseconds(),
		})
	}
	return outcome, err
}

var phaseFailed = map[string]reason.Reason{
	event.PhaseSetup:   reason.SetupFailed,
	event.PhaseInstall: reason.InstallFailed,
	event.PhasePrepare: reason.PrepareFailed,
}

// ExecuteAll runs commands that must all succeed.
func ExecuteAll(ctx context.Context, phase string, commands []task.Command, run Executor) error {
	for _, command := range commands {
		outcome, err := Execute(ctx, phase, command, run)
		if err != nil {
			return err
		}
		if outcome.ExitCode != 0 {
			output := lastLines(outcome.Text())
			return phaseFailed[phase].End("the %s command %q failed:\n%s", phase, command.Name, output)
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

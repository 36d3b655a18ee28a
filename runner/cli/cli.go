// Package cli is agentrun's command line: flags, signals, and the way from an
// outcome to an exit code. Each command has a file.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"github.com/urfave/cli/v2"

	"agentrun/internal/event"
	"agentrun/runner"
	"agentrun/runner/internal/failure"
	"agentrun/runner/report"
	"agentrun/sandbox"
)

// version is set by the release build.
var version string

// exitUsage is for bad flags, a bad task, or a missing variable or key: no run starts.
const exitUsage = 2

const description = `agentrun reads a task file, lets a model work on the current folder within the
task's policy, runs the task's checks, and leaves a patch and an event log.

Examples:
  agentrun init && agentrun task.yaml
  agentrun task.yaml --var issue="the parser drops a last line" --model anthropic/claude-sonnet-5-5
  agentrun task.yaml --isolate --out run --json
  git diff main HEAD > pr.patch && git switch main && agentrun check task.yaml --patch pr.patch
  agentrun policy check task.yaml --terminal "git push"
  agentrun show --format html > run.html

Exit codes:
  0 succeeded or skipped   1 failed    2 bad flags or task   3 denied
  4 limit   5 provider error   6 refused   7 environment error   130, 143 cancelled`

// Main runs the command line, and returns the exit code.
func Main(args []string) int {
	// Failing here is no reason to stop: the sandbox closes /proc too, and doctor tries it.
	_ = sandbox.ProtectSelf()

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	app := newApp()
	args, err := reorderArgs(app, args)
	if err == nil {
		err = app.RunContext(ctx, args)
	}
	if err == nil {
		return 0
	}
	if code, reported := errors.AsType[exitCode](err); reported {
		return int(code)
	}
	return printError(err).ExitCode
}

func newApp() *cli.App {
	cli.VersionPrinter = func(c *cli.Context) { fmt.Println("agentrun", c.App.Version) }
	app := &cli.App{
		Name:        "agentrun",
		Usage:       "run a coding agent unattended, within a policy, to a checked patch",
		UsageText:   "agentrun TASK [flags]\nagentrun COMMAND [arguments] [flags]",
		Description: description,
		Version:     currentVersion(),
		Commands: []*cli.Command{
			runCommand(), initCommand(), validateCommand(), checkCommand(), schemaCommand(), doctorCommand(),
			modelsCommand(), policyCommand(),
			runsCommand(), showCommand(), resumeCommand(), steerCommand(), rollbackCommand(), applyCommand(),
			publishCommand(), batchCommand(), mineCommand(), evalCommand(), acpCommand(), completionCommand(),
		},
		DisableSliceFlagSeparator: true,
		ExitErrHandler:            func(*cli.Context, error) {}, // only main exits
		OnUsageError:              onUsageError,
	}
	var prepare func(commands []*cli.Command)
	prepare = func(commands []*cli.Command) {
		for _, command := range commands {
			// Left alone, the library prints usage errors on stdout, and takes a file named h for help.
			command.OnUsageError, command.HideHelpCommand = onUsageError, true
			if command.ArgsUsage != "" || len(command.Subcommands) == 0 { // a mere group names its subcommands instead
				command.Action = countingArguments(command.Action)
			}
			prepare(command.Subcommands)
		}
	}
	prepare(app.Commands)
	for _, name := range []string{"run", "resume", "check"} {
		app.Command(name).Action = withGitHubOutputs(app.Command(name).Action)
	}
	return app
}

func currentVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "development"
}

// exitCode is the error of a command that has already said what went wrong.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

func exit(code int) error {
	if code == 0 {
		return nil
	}
	return exitCode(code)
}

func usage(hint, format string, args ...any) error {
	return &runner.UsageError{Message: fmt.Sprintf(format, args...), Hint: hint}
}

func onUsageError(c *cli.Context, err error, _ bool) error {
	return usage(c.Command.HelpName+" --help lists the flags", "%v", err)
}

// printError prints an error that no run has reported, and returns it as a result.
func printError(err error) event.Result {
	result := failure.Result(err)
	fmt.Fprintln(os.Stderr, report.Plain("agentrun: "+result.Reason))
	if result.Hint != "" {
		fmt.Fprintln(os.Stderr, report.Plain("  hint: "+result.Hint))
	}
	return result
}

// say prints a line that may hold untrusted text.
func say(format string, args ...any) { fmt.Println(report.Plain(fmt.Sprintf(format, args...))) }

// warn prints a warning that may hold untrusted text.
func warn(stderr io.Writer, format string, args ...any) {
	fmt.Fprintln(stderr, oneLine("agentrun: warning: "+fmt.Sprintf(format, args...)))
}

// printJSONLines prints a line for each value.
func printJSONLines[T any](w io.Writer, values ...T) error {
	for _, value := range values {
		line, err := json.Marshal(value)
		if err != nil {
			return err
		}
		fmt.Fprintf(w, "%s\n", report.JSONLine(line))
	}
	return nil
}

// oneLine keeps untrusted text from passing for more lines, or more columns, of our output.
func oneLine(text string) string {
	return strings.NewReplacer("\n", `\n`, "\t", `\t`).Replace(report.Plain(text))
}

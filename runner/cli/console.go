package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/runner"
	"agentrun/runner/report"
	"agentrun/runner/runlog"
)

// maxShownPatch is more than the progress ever prints of a diff.
const maxShownPatch = 1 << 20

func underGitHub() bool { return os.Getenv("GITHUB_ACTIONS") == "true" }

func progressOptions(c *cli.Context) report.ProgressOptions {
	fd := int(os.Stderr.Fd())
	terminal := term.IsTerminal(fd) && os.Getenv("TERM") != "dumb"
	width, _, _ := term.GetSize(fd)
	return report.ProgressOptions{
		Live:  terminal && !c.Bool("json") && !c.Bool("debug"), // their lines would land in the status line
		Color: terminal && os.Getenv("NO_COLOR") == "", GitHub: underGitHub(), Width: width,
	}
}

// launcher begins or resumes a run.
type launcher func(context.Context, runner.Options) (runner.Outcome, error)

// watch shows a run: progress on stderr, and on stdout the answer or the log.
func watch(c *cli.Context, opts runner.Options, start launcher) (runner.Outcome, error) {
	ctx := interruptible(c.Context)

	stdout, stderr := deadlineWriters(&opts)
	opts.Debug = debugOutput(c, stderr)
	var progress *report.Progress
	if !c.Bool("quiet") {
		options := progressOptions(c)
		options.Outputs = c.Command.Name == "check"
		progress = report.NewProgress(stderr, options)
	}
	var lines *linePrinter
	if c.Bool("json") {
		lines = printLines(ctx, stdout)
	}
	opts.Observe = func(e event.Event, line []byte) {
		if progress != nil {
			progress.Event(e)
		}
		if lines != nil && line != nil {
			lines.print(report.JSONLine(line))
		}
	}

	outcome, err := start(ctx, opts)
	result, shownDir := outcome.Result, outcome.Dir
	if keepsNoFolder(c) {
		shownDir = ""
	}
	// From here on only output is left, and a reader that has stopped reading must not outlast a signal.
	waitUnlessCancelled(ctx, func() {
		if lines != nil && errors.Is(lines.close(), errStalled) {
			warn(stderr, "--json is cut short, as nobody read it; %s has all of it",
				filepath.Join(outcome.Dir, runlog.EventsFile))
		}
		if progress != nil {
			progress.Finish(result, shownDir, readPatch(outcome.Dir))
		} else if result.ExitCode != 0 {
			report.Failure(stderr, result, shownDir, underGitHub())
		}
		if err == nil && lines == nil {
			printAnswer(stdout, result)
		}
	})
	if err != nil {
		return outcome, err
	}
	return outcome, exitWith(stderr, result, outcome.Dir)
}

// withGitHubOutputs sets the GitHub step's outputs even if the command fails before a run starts.
func withGitHubOutputs(action cli.ActionFunc) cli.ActionFunc {
	return func(c *cli.Context) error {
		err := action(c)
		if _, done := err.(exitCode); err == nil || done { //nolint:errorlint // it is never wrapped
			return err
		}
		return exitWith(os.Stderr, printError(err), "")
	}
}

// exitWith hands the result to GitHub Actions, if that is running us, and returns its exit code as an error.
func exitWith(stderr io.Writer, result event.Result, runDir string) error {
	if underGitHub() {
		if err := report.GitHub(os.Getenv, stderr, result, runDir); err != nil {
			warn(stderr, "%v", err)
		}
	}
	return exit(result.ExitCode)
}

func printAnswer(stdout io.Writer, result event.Result) {
	// Unless the model got as far as the checks, whatever it said last was no answer.
	finished := result.Status == event.Succeeded || result.ReasonCode == reason.ChecksFailed.Code ||
		result.Proof != nil && result.Proof.Refused == result.ReasonCode
	answer := string(result.Output)
	if answer == "" && finished {
		answer = result.Message
	}
	switch {
	case answer == "":
	case underGitHub():
		_ = report.Verbatim(stdout, answer)
	case term.IsTerminal(int(os.Stdout.Fd())):
		fmt.Fprintln(stdout, report.Plain(strings.TrimSuffix(answer, "\n")))
	default:
		fmt.Fprintln(stdout, strings.TrimSuffix(answer, "\n"))
	}
}

func readPatch(runDir string) []byte {
	file, err := os.Open(filepath.Join(runDir, runlog.PatchFile))
	if runDir == "" || err != nil {
		return nil
	}
	defer file.Close()
	patch, _ := io.ReadAll(io.LimitReader(file, maxShownPatch))
	return patch
}

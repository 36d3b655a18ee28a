package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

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
func watch(c *cli.Context, opts runner.Options, start launcher) error {
	ctx, stop := interruptible(c.Context)
	defer stop()

	stdout, stderr := outlets(&opts)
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
	unlessStuck(ctx, func() {
		if lines != nil && errors.Is(lines.close(), errStalled) {
			fmt.Fprintf(stderr, "agentrun: warning: --json is cut short, as nobody read it; %s has all of it\n",
				oneLine(filepath.Join(outcome.Dir, runlog.EventsFile)))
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
		return err
	}
	return conclude(stderr, result, outcome.Dir)
}

// reported makes a command's failure to start a run reach GitHub's outputs too.
func reported(action cli.ActionFunc) cli.ActionFunc {
	return func(c *cli.Context) error {
		err := action(c)
		if _, done := err.(exitCode); err == nil || done { //nolint:errorlint // it is never wrapped
			return err
		}
		return conclude(os.Stderr, explain(err), "")
	}
}

// conclude lets one result drive both the exit code and the action's outputs.
func conclude(stderr io.Writer, result event.Result, runDir string) error {
	if underGitHub() {
		if err := report.GitHub(os.Getenv, stderr, result, runDir); err != nil {
			fmt.Fprintln(stderr, "agentrun: warning:", oneLine(err.Error()))
		}
	}
	return exit(result.ExitCode)
}

func printAnswer(stdout io.Writer, result event.Result) {
	answer := result.Message
	switch {
	case len(result.Output) > 0:
		answer = string(result.Output)
	case result.Status != event.Succeeded && result.ReasonCode != reason.ChecksFailed.Code && (result.Proof == nil || result.Proof.Refused != result.ReasonCode):
		return // whatever the model said last was no answer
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

// unlessStuck waits for work, but once ctx has ended only for a moment.
func unlessStuck(ctx context.Context, work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	select {
	case <-done:
	case <-ctx.Done():
		select {
		case <-done:
		case <-time.After(time.Second):
		}
	}
}

// linePrinter keeps a slow reader of stdout from holding up the run, or its cancellation.
type linePrinter struct {
	cancelled <-chan struct{}
	queue     chan []byte
	done      chan struct{}
	err       error // of the last write
}

func printLines(ctx context.Context, stdout io.Writer) *linePrinter {
	p := &linePrinter{cancelled: ctx.Done(), queue: make(chan []byte, 1024), done: make(chan struct{})}
	go func() {
		defer close(p.done)
		for line := range p.queue {
			_, p.err = stdout.Write(line) // the log has it, whoever is listening
		}
	}()
	return p
}

func (p *linePrinter) print(line []byte) {
	line = bytes.Clone(line)
	select {
	case p.queue <- line:
	default:
		select {
		case p.queue <- line:
		case <-p.cancelled:
		}
	}
}

func (p *linePrinter) close() error {
	close(p.queue)
	<-p.done
	return p.err
}

package verify

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/layer"
	"agentrun/internal/reason"
	"agentrun/internal/spelling"
	"agentrun/runner/internal/checkout"
	"agentrun/runner/internal/verify/testreport"
	"agentrun/runner/task"
	"agentrun/tools/workspace"
)

// session runs commands in one fork, so that each may use what an earlier one built.
type session struct {
	*Prover
	fork    *checkout.Fork
	subject Subject
}

// inSession calls use with a session on a fork of the place. If that fork proves unfit, it calls use again.
func (p *Prover) inSession(
	ctx context.Context, where place, subject Subject, use func(*session) ([]result, error),
) (results []result, err error) {
	err = where(ctx, func(f *checkout.Fork) (err error) {
		results, err = use(&session{Prover: p, fork: f, subject: subject})
		return err
	})
	return results, err
}

// result is one run of one check.
type result struct {
	check   task.Command
	passed  bool
	outcome workspace.Outcome
	took    time.Duration
	output  string // the outcome as a person or a model reads it
	// isInstall says that this is an install that failed, so that no check ran.
	isInstall bool

	tests     []testreport.Test
	gaps      map[string]testreport.Gap
	reportErr error // why its report can't be used
}

// reportProblem says why the check's report shows no test that ran. It is empty if one ran, or no report is due.
func (r result) reportProblem() string {
	switch {
	case r.check.Report == "":
		return ""
	case r.reportErr != nil:
		return r.reportErr.Error()
	case tally(r.tests).total() == 0:
		return "no test ran"
	}
	return ""
}

func failures(results []result) []result {
	return slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.passed })
}

func names(results []result) string {
	var all []string
	for _, r := range results {
		all = append(all, r.check.Name)
	}
	return spelling.List(all)
}

// install runs the task's install again, since any change may be one to what it installs.
// If a command fails, that is the only result. Otherwise there is none.
func (s *session) install(ctx context.Context) ([]result, error) {
	if len(s.subject.Patch) == 0 && s.task.Verify != "clean" && len(s.task.Prepare) == 0 {
		return nil, nil
	}
	for _, command := range s.task.Install {
		outcome, err := checkout.Execute(ctx, event.PhaseInstall, command, s.fork.Run)
		if err == nil { // or the model would go on with the dependencies of whichever fork came last
			err = s.fork.DiscardIgnored(ctx)
		}
		if err != nil {
			return nil, err
		}
		if outcome.ExitCode != 0 {
			return []result{{check: command, outcome: outcome, output: outcome.Text(), isInstall: true}}, nil
		}
	}
	return nil, nil
}

// runAll runs the checks in order. Unless phase is empty, it logs each as a command of that phase.
func (s *session) runAll(ctx context.Context, checks []task.Command, phase string) ([]result, error) {
	var results []result
	for _, check := range checks {
		ran, err := s.run(ctx, check)
		if err != nil {
			return nil, err
		}
		results = append(results, ran)
		if phase != "" {
			event.Emit(event.WithCall(ctx, "", phase), &event.Command{
				Name: check.Name, Command: check.Run, ExitCode: ran.outcome.ExitCode, Output: ran.output,
				DurationMS: ran.took.Milliseconds(),
			})
		}
	}
	return results, nil
}

// installAndRun installs, makes the edits, and runs the checks. A failed install is the only result.
func (s *session) installAndRun(
	ctx context.Context, phase string, edits []layer.Edit, checks []task.Command,
) ([]result, error) {
	broken, err := s.install(ctx)
	if err != nil || broken != nil {
		return broken, err
	}
	if err := s.fork.Edit(edits); err != nil {
		return nil, err
	}
	return s.runAll(ctx, checks, phase)
}

// run runs one check, and reads its report.
func (s *session) run(ctx context.Context, check task.Command) (result, error) {
	ctx = event.WithCall(ctx, "", event.PhaseChecks)
	cmd := workspace.Command{Line: check.Run, Timeout: check.Timeout.Duration, Network: check.Network}
	if s.subject.Output != nil {
		file := filepath.Join(s.checkout.Inputs(), "output.json")
		if err := os.WriteFile(file, s.subject.Output, 0o600); err != nil {
			return result{}, reason.CheckFailed.Wrap(err)
		}
		cmd.Env = append(cmd.Env, "AGENTRUN_OUTPUT="+file)
	}
	report, err := s.expectReport(check.Report, &cmd)
	if err != nil {
		return result{}, reason.CheckFailed.Wrap(err)
	}
	defer func() { _ = fspath.RemoveTree(report.dir) }() // the temp folder goes at the end anyway

	began := time.Now()
	outcome, err := s.fork.Run(ctx, cmd)
	if err != nil {
		return result{}, err
	}
	ran := result{check: check, passed: outcome.ExitCode == 0, outcome: outcome, took: time.Since(began)}
	if check.Report != "" {
		if err := s.addReport(&ran, report); err != nil {
			return result{}, err
		}
	}
	ran.output = ran.outcome.Text()
	return ran, nil
}

// addReport reads the check's tests, and makes its output fit to be read.
func (s *session) addReport(ran *result, source *reportSource) error {
	outputs, outcome := s.checkout.Outputs(), &ran.outcome
	report, err := source.read()
	if err == nil {
		ran.tests, ran.gaps = report.Tests, report.Gaps
	} else {
		ran.reportErr = errors.New(outputs.Clean(err.Error()))
	}
	var failed []testreport.Test
	for i, test := range ran.tests {
		ran.tests[i].Name = outputs.Clean(test.Name)
		if test.Status == testreport.Failed {
			failed = append(failed, ran.tests[i])
		}
	}
	if ran.passed && len(failed) > 0 {
		ran.passed = false
		outcome.Notes = append(outcome.Notes,
			"The command exited 0, but its report has "+spelling.Count(len(failed), "failed test")+".")
	} else if ran.passed && err == nil && report.Broken {
		ran.passed = false
		outcome.Notes = append(outcome.Notes,
			"The command exited 0, but its report has a package, file or hook that failed outside its tests.")
	}
	text := report.Text
	if source.stdout == nil || text == "" {
		text = outcome.Output + unmentioned(outcome.Output, report.Text, failed)
	}
	if text == outcome.Output {
		return nil
	}
	fitted, err := outputs.Fit(text)
	if err != nil {
		return reason.OutputFailed.Wrap(err)
	}
	outcome.Output = fitted.Text
	return nil
}

// unmentioned describes the failures that are in the report, but not in the check's output.
func unmentioned(output, loadFailures string, failed []testreport.Test) string {
	var text strings.Builder
	if loadFailures != "" && len(output) < len(loadFailures) {
		text.WriteString("\n" + loadFailures)
	}
	for _, test := range failed {
		parts := strings.Split(test.Name, " > ")
		// Gradle prints a failed test's name and its exception's class, but not the message.
		firstLine, _, _ := strings.Cut(test.Output, "\n")
		_, message, _ := strings.Cut(firstLine, ": ")
		if !strings.Contains(output, parts[len(parts)-1]) || !strings.Contains(output, message) {
			fmt.Fprintf(&text, "\nFAILED %s\n%s", test.Name, test.Output)
		}
	}
	return text.String()
}

// addHiddenFiles puts the files of a hidden check's folder into the fork.
func (s *session) addHiddenFiles(dir string) error {
	if dir == "" {
		return nil
	}
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return fmt.Errorf("read the files of a hidden check: %w", err)
	}
	var edits []layer.Edit
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.Type().IsRegular() || entry.Type() == fs.ModeSymlink:
			edit := layer.FileEdit(name, filepath.Join(dir, name))
			edit.ModTime, edit.Ignored = 0, s.fork.Ignored(name)
			edits = append(edits, edit)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("read the files of a hidden check in %s: %w", dir, err)
	}
	return s.fork.Edit(edits)
}

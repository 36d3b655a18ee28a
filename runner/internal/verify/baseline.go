package verify

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"agentrun/internal/atomicfile"
	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/runner/internal/verify/testreport"
	"agentrun/runner/task"
	"agentrun/tools/workspace"
)

// baselineFile keeps the baseline's tests in the run folder, for a resumed run.
const baselineFile = "tests-before.json"

// baseline is how the checks that have a report did without the patch.
type baseline struct {
	CheckFailed bool `json:"failed"`
	counts
	Gaps map[string]testreport.Gap `json:"gaps"`

	results []result // nil if it was read from the run folder
	// early says that it was taken before prepare, which may be what makes the tests runnable.
	early bool
}

func (p *Prover) newBaseline(results []result) *baseline {
	// A check without a report may have run too, but its failure shows no bug.
	failed := slices.ContainsFunc(results, func(ran result) bool { return !ran.passed && !hasNoReport(ran.check) })
	return &baseline{CheckFailed: failed, counts: testsOf(results), Gaps: p.gapsOf(results), results: results}
}

func hasNoReport(check task.Command) bool { return check.Report == "" }

// RunBaseline runs the checks up to the last that has a report, unless that is done. The workspace must be as
// the baseline has it.
func (p *Prover) RunBaseline(ctx context.Context) error {
	if p.before != nil || len(p.onBaseline) == 0 {
		return nil
	}
	if err := p.runBaseline(ctx, p.placeOf(Subject{}, p.checkout.AsItIs)); err != nil {
		return err
	}
	p.before.early = len(p.task.Prepare) > 0
	return nil
}

func (p *Prover) runBaseline(ctx context.Context, where place) error {
	results, err := p.inSession(ctx, where, Subject{}, func(s *session) ([]result, error) {
		if s.fork.CheckedOn != event.OnWorkspace {
			if _, err := s.install(ctx); err != nil { // if it fails, the checks say what comes of that
				return nil, err
			}
		}
		return s.runAll(ctx, p.onBaseline, event.PhaseBefore)
	})
	if err != nil {
		return err
	}
	p.before = p.newBaseline(results)
	for _, ran := range failures(results) {
		p.failedOn[baselineKey(ran.check)] = true
	}
	data, _ := json.Marshal(p.before) // it holds only text and numbers
	if err := atomicfile.Write(filepath.Join(p.runDir, baselineFile), append(data, '\n'), 0o644); err != nil {
		return reason.RunFolder.Wrap(fmt.Errorf("write the baseline's tests: %w", err))
	}
	return nil
}

// TakeBaseline makes the Prover compare with the baseline of the run in dir, if that has a record of one.
func (p *Prover) TakeBaseline(dir string) {
	stored := &baseline{early: len(p.task.Prepare) > 0}
	data, err := os.ReadFile(filepath.Join(dir, baselineFile))
	if err == nil && json.Unmarshal(data, stored) == nil {
		p.before = stored
	}
}

// SkipIf runs the task's skip_if. If its line is also a check's, it runs as that check does. It then
// reuses the check's run on the baseline, unless prepare has changed the files since.
func (p *Prover) SkipIf(ctx context.Context, cmd workspace.Command) (workspace.Outcome, error) {
	i := slices.IndexFunc(p.visible, func(check task.Command) bool { return check.Run == cmd.Line })
	if i < 0 {
		return p.checkout.Try(ctx, cmd)
	}
	check := p.visible[i]
	untouched := len(p.task.Prepare) == 0
	if untouched && check.Report != "" && cmd.Network == nil && cmd.Timeout == 0 {
		if err := p.RunBaseline(ctx); err != nil {
			return workspace.Outcome{}, err
		}
		if j := slices.IndexFunc(p.before.results, func(ran result) bool { return ran.check.Run == cmd.Line }); j >= 0 {
			return p.before.results[j].outcome, nil
		}
	}
	check.Network, check.Timeout.Duration = cmd.Network, cmd.Timeout
	results, err := p.inSession(ctx, p.checkout.AsItIs, Subject{}, func(s *session) ([]result, error) {
		return s.runAll(ctx, []task.Command{check}, "")
	})
	if err != nil {
		return workspace.Outcome{}, err
	}
	if untouched && !results[0].passed {
		p.failedOn[baselineKey(check)] = true
	}
	return results[0].outcome, nil
}

// failedBefore reports whether a check is known to fail on the baseline.
func (p *Prover) failedBefore() bool {
	return p.before != nil && p.before.CheckFailed || slices.ContainsFunc(p.visible, func(check task.Command) bool {
		return p.failedOn[baselineKey(check)]
	})
}

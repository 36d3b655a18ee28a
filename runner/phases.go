package runner

import (
	"context"

	"agentrun/internal/diag"
	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/runner/internal/checkout"
	"agentrun/runner/internal/inbox"
	"agentrun/runner/task"
)

// runBaseline runs the checks that have a report, while the workspace is still as the baseline has it.
func (r *run) runBaseline(ctx context.Context) error {
	if r.past.Prompted || r.checkout.Tracker.Last() != "0" {
		return nil // too late for that: unless an earlier part stored the result, the proof uses a copy of the baseline
	}
	return r.prover.RunBaseline(ctx)
}

func (r *run) prepare(ctx context.Context) error {
	defer diag.Phase(ctx, "prepare")()
	if len(r.Task.Prepare) > 0 && len(r.past.Prepared) == 0 {
		if err := r.runBaseline(ctx); err != nil {
			return err
		}
	}
	for _, command := range r.Task.Prepare[min(len(r.past.Prepared), len(r.Task.Prepare)):] {
		one := []task.Command{command}
		if err := r.requirePrograms(ctx, step{event.PhasePrepare, one}); err != nil {
			return err
		}
		if err := checkout.ExecuteAll(ctx, event.PhasePrepare, one, r.checkout.Prepare); err != nil {
			return err
		}
	}
	if r.past.Prompted { // a resumed run may be on another machine
		return r.requirePrograms(ctx, r.remainingSteps()...)
	}
	return nil
}

// trySkipIf finds out whether the model is needed. If it is, failures tells it why: the
// output of skip_if, or of the checks that fail on what prepare changed.
func (r *run) trySkipIf(ctx context.Context) (failures string, done bool, err error) {
	if r.Task.SkipIf == nil {
		return "", false, nil
	}
	if err := r.requirePrograms(ctx, step{event.PhaseSkipIf, []task.Command{*r.Task.SkipIf}}); err != nil {
		return "", false, err
	}
	outcome, err := checkout.Execute(ctx, event.PhaseSkipIf, *r.Task.SkipIf, r.prover.SkipIf)
	if err != nil {
		return "", false, err
	}
	if outcome.ExitCode != 0 {
		return r.describeSkipIf(outcome), false, nil
	}
	if r.past.FollowUp != "" || len(inbox.Waiting(r.dir)) > 0 { // skip_if knows nothing of what a person has added
		return "", false, nil
	}
	changed, err := r.checkout.Changed()
	if err != nil {
		return "", false, err
	} else if len(changed) == 0 {
		return "", true, reason.SkipIf.End("skip_if held, so there is nothing to do")
	}
	unmet, err := r.checkExpectations()
	if err != nil {
		return "", false, err
	} else if unmet.Ending != nil {
		return "", true, unmet.Ending
	}
	verdict, err := r.check(ctx)
	if err != nil || verdict.Repair != "" {
		return verdict.Repair, false, err
	}
	return "", true, r.conclude(ctx, verdict)
}

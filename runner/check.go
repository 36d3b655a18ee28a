package runner

import (
	"context"

	"agentrun/internal/diag"
	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/runner/internal/checkout"
	"agentrun/runner/internal/verify"
)

// subject is the run's work as it stands.
func (r *run) subject() (verify.Subject, error) {
	patch, err := r.checkout.Tracker.PatchEdits()
	if err != nil {
		return verify.Subject{}, reason.CheckpointFailed.Wrap(err)
	}
	return verify.Subject{Patch: patch, Output: r.output()}, nil
}

// check finalizes the run's work, and proves it against the visible checks.
func (r *run) check(ctx context.Context) (verify.Verdict, error) {
	for _, command := range r.Task.Finalize {
		outcome, err := checkout.Execute(ctx, event.PhaseFinalize, command, r.checkout.Workspace.Prepare)
		if err != nil {
			return verify.Verdict{}, err
		}
		if outcome.ExitCode != 0 {
			return r.prover.FailFinalize(ctx, command, outcome), nil
		}
	}
	// What finalize has done may be to undo the run's only change, or to make one where none may be.
	if unmet, err := r.checkExpectations(); err != nil || unmet.Ending != nil {
		return unmet, err
	}
	subject, err := r.subject()
	if err != nil {
		return verify.Verdict{}, err
	}
	return r.prove(ctx, subject)
}

func (r *run) prove(ctx context.Context, subject verify.Subject) (verify.Verdict, error) {
	defer diag.Phase(ctx, "prove")()
	if len(r.Task.Checks) == 0 {
		return verify.Verdict{}, nil
	}
	verdict, err := r.prover.Prove(ctx, subject)
	r.altered, r.proved = verdict.Altered, subject
	return verdict, err
}

// conclude ends a run with the verdict of the visible checks. If they pass, the hidden ones have the last word.
func (r *run) conclude(ctx context.Context, verdict verify.Verdict) error {
	if verdict.Ending != nil {
		return verdict.Ending
	}
	hasChecks := len(r.Task.Checks) > 0
	// Hidden checks run only on the chosen attempt's patch, so that they can't help to choose it.
	if hasChecks && r.parent == nil {
		if err := r.prover.ProveHidden(ctx, r.proved); err != nil {
			return err
		}
	}
	r.verified = hasChecks
	return nil
}

// failingChecks words for the model how the checks fail on its work as it stands. It is empty if they pass.
func (r *run) failingChecks(ctx context.Context) (string, error) {
	return r.prover.Failing(ctx, verify.Subject{Output: r.output()})
}

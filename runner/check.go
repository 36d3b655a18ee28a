package runner

import (
	"context"

	"agentrun/internal/event"
	"agentrun/runner/internal/verify"
)

// check runs one round of the task's checks, and returns those that failed.
func (r *run) check(ctx context.Context) (failed []event.Check, err error) {
	if len(r.Task.Checks) == 0 {
		return nil, nil
	}
	tally := r.journal.sofar()
	verdict, err := verify.Check(ctx, r.Task, r.checkout, verify.Round{Number: tally.Round() + 1, Output: tally.Result.Output})
	r.verified, r.altered = err == nil && len(verdict.Failed) == 0, verdict.Altered
	return verdict.Failed, err
}

// failingChecks runs the checks on the work as it stands, and words their failures for the model.
// It is empty if they pass. It is no round: it costs no repair, and proves nothing.
func (r *run) failingChecks(ctx context.Context) (string, error) {
	verdict, err := verify.Check(event.WithSink(ctx, func(event.Event) {}), r.Task, r.checkout, verify.Round{Output: r.output()})
	return verify.Describe(verdict.Failed), err
}

func checksFailed(failed []event.Check, repairs int) *event.Ending {
	return event.End(event.Failed, "checks_failed", "checks fail, with limits.repairs (%d) used up: %s", repairs, verify.Names(failed))
}

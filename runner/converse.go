package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"agentrun/internal/diag"
	"agentrun/internal/event"
	"agentrun/runner/internal/inbox"
)

// Worker does a run's work: agentrun's own agent, or someone else's.
type Worker interface {
	// Recover answers the calls that a crash cut off. effects says what they changed.
	Recover(ctx context.Context, effects string) error
	Say(ctx context.Context, message event.UserMessage)
	// Turn works until the worker is done with what it was told.
	Turn(ctx context.Context) (answer string, err error)
}

// converse lets the worker work, and sends it back until the result holds or it is out of tries.
func (r *run) converse(ctx context.Context, worker Worker) error {
	defer diag.Phase(ctx, "converse")()
	repairs, reminders := r.past.Repairs, r.past.Reminders
	revision := r.checkout.Workspace.Revision()
	for {
		r.verified, r.answer = false, ""
		answer, err := worker.Turn(ctx)
		if err != nil {
			return err
		}
		r.answer = answer
		if err := r.scanWorkspace(ctx); err != nil {
			return err
		}

		unmet, err := r.checkExpectations()
		if err != nil {
			return err
		}
		if unmet.Ending != nil {
			code := event.MessageCode(unmet.Ending.Code)
			if slices.Contains(reminders, code) {
				return unmet.Ending
			}
			reminders = append(reminders, code)
			worker.Say(ctx, event.UserMessage{Kind: event.Reminder, Code: code, Text: unmet.Repair})
			continue
		}

		if r.opts.Conversation != nil && r.checkout.Workspace.Revision() == revision {
			return r.endWithoutChanges(ctx)
		}
		verdict, err := r.check(ctx)
		switch {
		case err != nil:
			return err
		case verdict.Ending == nil && len(inbox.Waiting(r.steered())) > 0: // someone steered while the checks ran
		case verdict.Repair == "":
			return r.conclude(ctx, verdict)
		case repairs >= r.Task.Limits.Repairs:
			return outOfRepairs(verdict.Ending, repairs)
		default:
			repairs, reminders = repairs+1, nil
			worker.Say(ctx, event.UserMessage{Kind: event.Repair, Text: verdict.Repair})
		}
	}
}

// steered is the run folder whose inbox the run reads.
func (r *run) steered() string { return cmp.Or(r.parent, r).dir }

// outOfRepairs adds to the last round's ending that the model gets no further try.
func outOfRepairs(ending *event.Ending, repairs int) *event.Ending {
	usedUp := fmt.Sprintf("with limits.repairs (%d) used up", repairs)
	if names, ok := strings.CutPrefix(ending.Reason, "checks fail: "); ok {
		ending.Reason = "checks fail, " + usedUp + ": " + names
	} else {
		ending.Reason += ", " + usedUp
	}
	return ending
}

// scanWorkspace looks at the whole tree once more, without trusting file notifications.
func (r *run) scanWorkspace(ctx context.Context) error {
	defer diag.Phase(ctx, "scan")()
	if r.StartsProcesses() {
		r.checkout.Tracker.FullScan()
		if _, err := r.checkout.Workspace.Watch(ctx, func() error { return nil }); err != nil {
			return err
		}
	}
	return r.checkSize() // a resumed run may be over it from the start
}

package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"agentrun/internal/diag"
	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/internal/spelling"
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
		if err := r.sweep(ctx); err != nil {
			return err
		}

		unmet, err := r.unmetExpectation()
		if err != nil {
			return err
		}
		if unmet != nil {
			code := event.MessageCode(unmet.ending.Code)
			if slices.Contains(reminders, code) {
				return unmet.ending
			}
			reminders = append(reminders, code)
			worker.Say(ctx, event.UserMessage{Kind: event.Reminder, Code: code, Text: unmet.reminder})
			continue
		}

		if r.opts.Conversation != nil && r.checkout.Workspace.Revision() == revision {
			return r.concludeQuestion(ctx)
		}
		verdict, err := r.check(ctx)
		switch {
		case err != nil:
			return err
		case verdict.Ending == nil && len(inbox.Waiting(r.steered())) == 0:
			return r.accept(ctx)
		case verdict.Ending == nil: // someone steered while the checks ran
		case verdict.Repair == "":
			return verdict.Ending
		case repairs >= r.Task.Limits.Repairs:
			return outOfRepairs(verdict.Ending, repairs)
		default:
			repairs, reminders = repairs+1, nil
			worker.Say(ctx, event.UserMessage{Kind: event.Repair, Text: verdict.Repair})
		}
	}
}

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

// shortfall is something that the task expects, and hasn't got. The model is told of each once between repairs.
type shortfall struct {
	reminder string
	ending   *event.Ending
}

func (r *run) unmetExpectation() (*shortfall, error) {
	changed, err := r.checkout.Changed()
	if err != nil {
		return nil, err
	}
	subject, err := r.subject()
	if err != nil {
		return nil, err
	}
	needsChange := r.Task.Expect == "changes" || r.Task.Expect == "fix"
	switch {
	case needsChange && len(changed) > 0 && len(subject.Patch) == 0 && r.Task.Verify != "workspace":
		return &shortfall{
			"This task needs a patch, and a patch can't carry your changes to " + spelling.List(changed) + ". Change other files, or call give_up.",
			reason.NotInPatch.End("expect is %s, and no patch can carry the changes to %s", r.Task.Expect, spelling.List(changed)),
		}, nil
	case needsChange && len(changed) == 0:
		return &shortfall{
			"No file has changed, and this task needs a change. Describing it is not enough: make it now with your tools, or call give_up.",
			reason.NoChanges.End("expect is %s, and no file changed", r.Task.Expect),
		}, nil
	case r.Task.Expect == "no_changes" && len(changed) > 0:
		return &shortfall{
			"This task must leave every file as it was. Undo your changes, then finish again.",
			reason.UnexpectedChanges.End("expect is no_changes, and these changed: %s", spelling.List(changed)),
		}, nil
	case r.Task.OutputSchema != nil && r.journal.sofar().Result.Steps > 0 && r.output() == nil:
		return &shortfall{
			"You have not handed in a result for the work as it now stands. Call submit_result now, with arguments that fit its schema.",
			reason.NoOutput.End("the model submitted no result that fits output_schema"),
		}, nil
	}
	return nil, nil
}

// output is the result that the model submitted, if it has.
func (r *run) output() []byte { return r.journal.sofar().Result.Output }

// sweep looks at the whole tree once more, without trusting file notifications.
func (r *run) sweep(ctx context.Context) error {
	defer diag.Phase(ctx, "scan")()
	if r.StartsProcesses() {
		r.checkout.Tracker.FullScan()
		if _, err := r.checkout.Workspace.Watch(ctx, func() error { return nil }); err != nil {
			return err
		}
	}
	return r.checkSize() // a resumed run may be over it from the start
}

// checkSize holds the run to limits.changed_files and changed_lines.
func (r *run) checkSize() error {
	limits := r.Task.Limits
	if limits.ChangedFiles == 0 && limits.ChangedLines == 0 {
		return nil
	}
	summary, err := r.checkout.Tracker.Summary()
	if err != nil {
		return reason.CheckpointFailed.Wrap(err)
	}
	if ending := r.oversize(summary.Changes); ending != nil {
		return ending.WithHint("resume the run with a higher --%s, or roll it back", strings.ReplaceAll(ending.Code, "_", "-"))
	}
	return nil
}

func (p *plan) oversize(changes []event.Change) *event.Ending {
	files, lines, limits := len(changes), 0, p.Task.Limits
	for _, change := range changes {
		lines += change.Added + change.Deleted
	}
	switch {
	case limits.ChangedFiles > 0 && files > limits.ChangedFiles:
		return reason.MaxChangedFiles.End("%d files are changed, and limits.changed_files is %d", files, limits.ChangedFiles)
	case limits.ChangedLines > 0 && lines > limits.ChangedLines:
		return reason.MaxChangedLines.End("%d lines are changed, and limits.changed_lines is %d", lines, limits.ChangedLines)
	}
	return nil
}

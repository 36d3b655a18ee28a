package runner

import (
	"strings"

	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/internal/spelling"
	"agentrun/runner/internal/verify"
)

// checkExpectations finds something that the task expects, and hasn't got. The model gets the verdict's Repair
// as a reminder, once between repairs, and if that doesn't help the run has its Ending.
func (r *run) checkExpectations() (unmet verify.Verdict, err error) {
	changed, err := r.checkout.Changed()
	if err != nil {
		return unmet, err
	}
	subject, err := r.subject()
	if err != nil {
		return unmet, err
	}
	switch expect, paths := r.Task.Expect, spelling.List(changed); {
	case r.expectsChange() && len(changed) > 0 && len(subject.Patch) == 0 && r.Task.Verify != "workspace":
		unmet.Repair = "This task needs a patch, and a patch can't carry your changes to " + paths +
			". Change other files, or call give_up."
		unmet.Ending = reason.NotInPatch.End("expect is %s, and no patch can carry the changes to %s", expect, paths)
	case r.expectsChange() && len(changed) == 0:
		unmet.Repair = "No file has changed, and this task needs a change. " +
			"Describing it is not enough: make it now with your tools, or call give_up."
		unmet.Ending = reason.NoChanges.End("expect is %s, and no file changed", expect)
	case expect == "no_changes" && len(changed) > 0:
		unmet.Repair = "This task must leave every file as it was. Undo your changes, then finish again."
		unmet.Ending = reason.UnexpectedChanges.End("expect is no_changes, and these changed: %s", paths)
	case r.Task.OutputSchema != nil && r.journal.snapshot().Result.Steps > 0 && r.output() == nil:
		unmet.Repair = "You have not handed in a result for the work as it now stands. " +
			"Call submit_result now, with arguments that fit its schema."
		unmet.Ending = reason.NoOutput.End("the model submitted no result that fits output_schema")
	}
	return unmet, nil
}

func (p *plan) expectsChange() bool { return p.Task.Expect == "changes" || p.Task.Expect == "fix" }

// output is the result that the model submitted, if it has.
func (r *run) output() []byte { return r.journal.snapshot().Result.Output }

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
	if ending := r.sizeEnding(summary.Changes); ending != nil {
		return ending.WithHint("resume the run with a higher --%s, or roll it back",
			strings.ReplaceAll(ending.Code, "_", "-"))
	}
	return nil
}

func (p *plan) sizeEnding(changes []event.Change) *event.Ending {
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

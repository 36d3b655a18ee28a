package batch

import (
	"context"

	"agentrun/internal/event"
	"agentrun/runner/internal/score"
	"agentrun/runner/report"
	"agentrun/runner/task"
)

// evaluationName stands for the task's name in the folder of an evaluation, which has several tasks.
const evaluationName = "agentrun eval"

// Entry is one run of an evaluation.
type Entry struct {
	ID, Variant string
	Task        *task.Task
	Patch       []byte // if it isn't nil, no model runs, and this is proved
}

// RunEntries is Run for an evaluation. The entries take the place of the Config's Task and Items, and one
// that has been scored never runs again: to retry the failures would raise the score.
func RunEntries(ctx context.Context, cfg Config, entries []Entry) ([]report.Item, error) {
	items := make([]item, len(entries))
	taken := map[string]bool{}
	for i, entry := range entries {
		flaw := idFlaw(entry.ID)
		if taken[folderKey(entry.ID)] {
			flaw = "another run has it too"
		}
		if flaw != "" {
			return nil, usage("give each task a short name of its own", "%q can't name a run's folder: %s", entry.ID, flaw)
		}
		taken[folderKey(entry.ID)], items[i] = true, item{id: entry.ID, position: i, entry: entry}
	}
	return newBatch(cfg).run(ctx, evaluationName, items)
}

// isDone reports whether a run with this result is the item's last.
func (it item) isDone(result event.Result) bool {
	if it.evaluated() {
		return score.Of(result).Scored()
	}
	return event.Passed(result.Status)
}

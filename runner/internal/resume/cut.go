package resume

import (
	"slices"

	"agentrun/internal/event"
)

// UpTo cuts a log after the call that made the checkpoint, or for "0" before the first request.
// It returns nil if the run has no such checkpoint.
func UpTo(events []event.Event, id string) []event.Event {
	at := slices.IndexFunc(events, func(e event.Event) bool {
		made, ok := e.Data.(*event.Checkpoint)
		_, baseline := e.Data.(*event.Baseline)
		return ok && made.ID == id || baseline && id == "0"
	})
	if at < 0 {
		return nil
	}
	made, end := events[at], at+1
	for i, e := range events[end:] {
		if _, later := e.Data.(*event.Checkpoint); later {
			break
		}
		_, answered := e.Data.(*event.ToolFinished)
		_, ran := e.Data.(*event.Command)
		if id != "0" && (answered || ran) && e.Thread == made.Thread && e.CallID == made.CallID {
			end += i + 1
			break
		}
	}
	return slices.Clone(events[:end])
}

package resume

import (
	"time"

	"agentrun/internal/event"
	"agentrun/runner/internal/builtin"
)

// FilesSeen says when the model last read or wrote each file. The log holds no
// hashes of them, since one would confirm a guess at a secret in the file.
func FilesSeen(events []event.Event) map[string]time.Time {
	type call struct{ thread, id string }
	paths, seen := map[call]string{}, map[string]time.Time{}
	for _, e := range events {
		if tool, _ := builtin.Find(e.Tool); !tool.ShowsFile {
			continue
		}
		switch data := e.Data.(type) {
		case *event.Permission:
			paths[call{e.Thread, e.CallID}] = data.Subject
		case *event.ToolFinished:
			if !data.IsError {
				seen[paths[call{e.Thread, e.CallID}]] = e.Time.Add(time.Millisecond) // the log rounds down
			}
		}
	}
	return seen
}

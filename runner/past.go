package runner

import (
	"slices"
	"time"

	"agentrun/internal/event"
	"agentrun/runner/runlog"
)

// past is what a run's earlier parts did. A new run's is empty.
type past struct {
	events []event.Event
	tally  runlog.Tally

	baseline bool
	folders  []string       // the folders that it has set up and worked in
	copy     *event.Copy    // its latest copy
	moved    bool           // it goes on in another workspace
	done     map[string]int // commands that succeeded, by phase
	prompted bool
	lastCall event.Event // the last tool_started, to which a cut-off action belongs
	followUp string

	// Since the last prompt:
	elapsed   time.Duration
	repairs   int
	reminders []string
}

func recall(events []event.Event, followUp string) past {
	p := past{events: events, done: map[string]int{}, followUp: followUp}
	var promptedAt int64
	for _, e := range events {
		p.tally.Add(e)
		switch data := e.Data.(type) {
		case *event.Baseline:
			p.baseline, p.folders = true, append(p.folders, data.Folder)
		case *event.Copy:
			p.copy = data
		case *event.Command:
			if data.ExitCode == 0 {
				p.done[e.Tool]++
			}
		case *event.ToolStarted:
			p.lastCall = e
		case *event.UserMessage:
			switch {
			case e.Thread != "":
			case data.Kind == event.Prompt:
				if p.prompted {
					promptedAt = p.tally.Result.DurationMS
				}
				p.prompted, p.repairs, p.reminders = true, 0, nil
			case data.Kind == event.Repair:
				p.repairs++
			case data.Kind == event.Reminder:
				p.reminders = append(p.reminders, data.Text)
			}
		}
	}
	p.elapsed = time.Duration(p.tally.Result.DurationMS-promptedAt) * time.Millisecond
	if followUp != "" {
		p.elapsed, p.repairs, p.reminders = 0, 0, nil
	}
	return p
}

// knows reports whether the run has worked in this very folder.
func (p *past) knows(dir string) bool {
	return exists(dir) && slices.Contains(p.folders, folderID(dir))
}

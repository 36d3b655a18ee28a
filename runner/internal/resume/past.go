// Package resume reads a run's events, and says what remains to do. It does no I/O.
package resume

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"agentrun/internal/event"
	"agentrun/runner/runlog"
)

// Past is what a run's earlier parts did. A new run's is the zero value.
type Past struct {
	Events []event.Event
	Tally  runlog.Tally

	HasBaseline bool
	Folders     []string            // the ids of the folders that it has set up and worked in
	Copy        *event.Copy         // its latest copy
	SetUp       map[string][]string // for each workspace, the setup commands that have succeeded there, in order
	Prepared    []string            // for each prepare command whose work stands, the checkpoint after it
	Checkpoint  string              // the latest one that was made, or rolled back to
	Prompt      event.UserMessage   // the first
	Prompted    bool
	LastCall    event.Event    // the last tool_started, to which a cut-off action belongs
	LastChanges []event.Change // since the main thread's last call began
	Undone      []string       // the files of rollbacks that the model has not been told of
	FollowUp    string

	// Since the last prompt:
	Elapsed   time.Duration
	Repairs   int
	Reminders []event.MessageCode // since the last repair too

	workspace    string   // of the part that is being read
	promptedAt   int64    // how long the run had worked by its last prompt, in milliseconds
	everPrepared []string // Prepared as it was before any rollback, since a later rollback can move forward again
}

// Recall folds the events. A follow-up is a new prompt, so the time and the repairs start again.
func Recall(events []event.Event, followUp string) Past {
	p := Past{Events: events, FollowUp: followUp}
	for _, e := range events {
		p.add(e)
	}
	p.Elapsed = time.Duration(p.Tally.Result.DurationMS-p.promptedAt) * time.Millisecond
	if followUp != "" {
		p.Elapsed, p.Repairs, p.Reminders = 0, 0, nil
	}
	return p
}

func (p *Past) add(e event.Event) {
	p.Tally.Add(e)
	switch data := e.Data.(type) {
	case *event.RunStarted:
		p.workspace = data.Workspace
	case *event.RunResumed:
		p.workspace = data.Workspace
	case *event.Baseline:
		p.HasBaseline = true
		p.Folders = append(p.Folders, data.Folder)
	case *event.Copy:
		p.Copy = data
	case *event.Command:
		if e.Tool == event.PhaseSetup {
			p.addSetup(data)
		} else if e.Tool == event.PhasePrepare && data.ExitCode == 0 {
			p.Prepared = append(p.Prepared, cmp.Or(p.Checkpoint, "0"))
			p.everPrepared = p.Prepared
		}
	case *event.Checkpoint:
		p.Checkpoint = data.ID
		p.LastChanges = append(p.LastChanges, data.Changes...)
	case *event.Rollback:
		p.addRollback(data)
	case *event.ToolStarted:
		p.LastCall = e
		if e.Thread == "" {
			p.LastChanges = nil
		}
	case *event.UserMessage:
		if e.Thread == "" {
			p.addMessage(data)
		}
	}
}

func (p *Past) addSetup(command *event.Command) {
	done := p.SetUp[p.workspace]
	// If a command runs again, so must those after it: the folder may be a new one at the same path.
	if i := slices.Index(done, command.Command); i >= 0 {
		done = done[:i]
	}
	if command.ExitCode == 0 {
		done = append(done, command.Command)
	}
	if p.SetUp == nil {
		p.SetUp = map[string][]string{}
	}
	p.SetUp[p.workspace] = done
}

func (p *Past) addRollback(rollback *event.Rollback) {
	p.Checkpoint, p.LastChanges = rollback.To, nil
	p.Prepared = slices.DeleteFunc(slices.Clone(p.everPrepared), func(id string) bool {
		return ordinal(id) > ordinal(rollback.To)
	})
	if p.Prompted {
		p.Undone = slices.Compact(slices.Sorted(slices.Values(append(p.Undone, rollback.Restored...))))
	}
}

func (p *Past) addMessage(message *event.UserMessage) {
	switch message.Kind {
	case event.Prompt:
		if p.Prompted {
			p.promptedAt = p.Tally.Result.DurationMS
		} else {
			p.Prompt = *message
		}
		p.Prompted, p.Repairs, p.Reminders = true, 0, nil
	case event.Notice:
		if message.Code == event.RolledBack {
			p.Undone = nil
		}
	case event.Repair:
		p.Repairs, p.Reminders = p.Repairs+1, nil
	case event.Reminder:
		p.Reminders = append(p.Reminders, message.Code)
	}
}

func ordinal(checkpoint string) int {
	n, _ := strconv.Atoi(checkpoint)
	return n
}

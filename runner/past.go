package runner

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/runner/runlog"
)

// past is what a run's earlier parts did. A new run's is empty.
type past struct {
	events []event.Event
	tally  runlog.Tally

	baseline    bool
	folders     []string    // the folders that it has set up and worked in
	copy        *event.Copy // its latest copy
	moved       bool        // it goes on in another workspace
	setUp       int         // setup commands that succeeded
	prepared    []string    // for each prepare command whose work stands, the checkpoint after it
	at          string      // the checkpoint that the log last made, or went back to
	prompted    bool
	lastCall    event.Event    // the last tool_started, to which a cut-off action belongs
	lastChanges []event.Change // since the main thread's last call began
	undone      []string       // the files of rollbacks that the model has not been told of
	followUp    string

	// Since the last prompt:
	elapsed   time.Duration
	repairs   int
	reminders []string
}

func recall(events []event.Event, followUp string) past {
	p := past{events: events, followUp: followUp}
	var promptedAt int64
	var everPrepared []string // a rollback can go forward again
	for _, e := range events {
		p.tally.Add(e)
		switch data := e.Data.(type) {
		case *event.Baseline:
			p.baseline, p.folders = true, append(p.folders, data.Folder)
		case *event.Copy:
			p.copy = data
		case *event.Command:
			if data.ExitCode == 0 && e.Tool == phaseSetup {
				p.setUp++
			} else if data.ExitCode == 0 && e.Tool == phasePrepare {
				p.prepared = append(p.prepared, cmp.Or(p.at, "0"))
				everPrepared = p.prepared
			}
		case *event.Checkpoint:
			p.at, p.lastChanges = data.ID, append(p.lastChanges, data.Changes...)
		case *event.Rollback:
			p.at, p.lastChanges = data.To, nil
			p.prepared = slices.DeleteFunc(slices.Clone(everPrepared), func(id string) bool { return ordinal(id) > ordinal(data.To) })
			if p.prompted {
				p.undone = slices.Compact(slices.Sorted(slices.Values(append(p.undone, data.Restored...))))
			}
		case *event.ToolStarted:
			if p.lastCall = e; e.Thread == "" {
				p.lastChanges = nil
			}
		case *event.UserMessage:
			switch {
			case e.Thread != "":
			case data.Kind == event.Prompt:
				if p.prompted {
					promptedAt = p.tally.Result.DurationMS
				}
				p.prompted, p.repairs, p.reminders = true, 0, nil
			case data.Kind == event.Notice && strings.HasPrefix(data.Text, rollbackNotice):
				p.undone = nil
			case data.Kind == event.Repair:
				p.repairs, p.reminders = p.repairs+1, nil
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

// filesSeen says when the model last read or wrote each file. The log holds no
// hashes of them, since one would confirm a guess at a secret in the file.
func filesSeen(events []event.Event) map[string]time.Time {
	type call struct{ thread, id string }
	paths, seen := map[call]string{}, map[string]time.Time{}
	for _, e := range events {
		if !slices.Contains([]string{"read_file", "edit_file", "write_file"}, e.Tool) {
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

func ordinal(checkpoint string) int {
	n, _ := strconv.Atoi(checkpoint)
	return n
}

// knows reports whether the run has worked in this very folder.
func (p *past) knows(dir string) bool {
	return fspath.Exists(dir) && slices.Contains(p.folders, folderID(dir))
}

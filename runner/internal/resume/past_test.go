package resume

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"agentrun/internal/event"
)

func data(d event.Data) event.Event { return event.Event{Data: d} }

func ran(phase, command string, exitCode int) event.Event {
	return event.Event{Tool: phase, Data: &event.Command{Command: command, ExitCode: exitCode}}
}

var (
	prompt   = data(&event.UserMessage{Kind: event.Prompt})
	repair   = data(&event.UserMessage{Kind: event.Repair})
	reminder = data(&event.UserMessage{Kind: event.Reminder, Code: "no_changes"})
)

func made(id string) event.Event { return data(&event.Checkpoint{ID: id}) }

func TestRecall(t *testing.T) {
	prepared := []event.Event{made("1"), ran(event.PhasePrepare, "a", 0), made("2"), ran(event.PhasePrepare, "b", 0)}
	undo := data(&event.Rollback{To: "0", Restored: []string{"b", "a"}})
	tests := []struct {
		name     string
		events   []event.Event
		followUp string
		want     Past
	}{
		{name: "a new run"},
		{
			name:   "a baseline in each of two folders",
			events: []event.Event{data(&event.Baseline{Folder: "1"}), data(&event.Baseline{Folder: "2"})},
			want:   Past{HasBaseline: true, Folders: []string{"1", "2"}},
		},
		{
			name: "setup counts in the workspace where it ran",
			events: []event.Event{
				data(&event.RunStarted{Workspace: "/a"}), ran(event.PhaseSetup, "one", 0), ran(event.PhaseSetup, "two", 1),
				data(&event.RunResumed{Workspace: "/b"}), ran(event.PhaseSetup, "one", 0), ran(event.PhaseSetup, "two", 1),
			},
			want: Past{SetUp: map[string][]string{"/a": {"one"}, "/b": {"one"}}},
		},
		{
			name:   "a setup command that runs again voids those after it",
			events: []event.Event{ran(event.PhaseSetup, "one", 0), ran(event.PhaseSetup, "two", 0), ran(event.PhaseSetup, "one", 0)},
			want:   Past{SetUp: map[string][]string{"": {"one"}}},
		},
		{
			name:   "a failed prepare command is still to do",
			events: []event.Event{ran(event.PhasePrepare, "a", 0), made("1"), ran(event.PhasePrepare, "b", 1)},
			want:   Past{Prepared: []string{"0"}, Checkpoint: "1"},
		},
		{
			name:   "a rollback undoes the prepare commands after it",
			events: append(prepared[:4:4], data(&event.Rollback{To: "1"})),
			want:   Past{Prepared: []string{"1"}, Checkpoint: "1"},
		},
		{
			name:   "going forward again brings them back",
			events: append(prepared[:4:4], data(&event.Rollback{To: "0"}), data(&event.Rollback{To: "2"})),
			want:   Past{Prepared: []string{"1", "2"}, Checkpoint: "2"},
		},
		{
			name:   "the model has yet to hear of a rollback",
			events: []event.Event{prompt, undo},
			want:   Past{Prompted: true, Checkpoint: "0", Undone: []string{"a", "b"}},
		},
		{
			name:   "it hears of it once",
			events: []event.Event{prompt, undo, data(&event.UserMessage{Kind: event.Notice, Code: event.RolledBack})},
			want:   Past{Prompted: true, Checkpoint: "0"},
		},
		{
			name:   "a repair forgets the reminders before it",
			events: []event.Event{prompt, reminder, repair, repair, reminder},
			want:   Past{Prompted: true, Repairs: 2, Reminders: []event.MessageCode{"no_changes"}},
		},
		{
			name:   "a subagent's prompt resets nothing",
			events: []event.Event{prompt, repair, {Thread: "t1", Data: prompt.Data}},
			want:   Past{Prompted: true, Repairs: 1},
		},
		{
			name: "a follow-up starts the repairs again", events: []event.Event{prompt, repair, reminder}, followUp: "more",
			want: Past{Prompted: true, FollowUp: "more"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			only := cmp.Options{cmpopts.IgnoreUnexported(Past{}), cmpopts.IgnoreFields(Past{}, "Events", "Tally", "Prompt"), cmpopts.EquateEmpty()}
			if diff := cmp.Diff(test.want, Recall(test.events, test.followUp), only); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestElapsedCountsFromTheLastPromptWithoutPauses(t *testing.T) {
	at := func(seconds int64, e event.Event) event.Event {
		e.Time = time.Unix(seconds, 0)
		return e
	}
	past := Recall([]event.Event{
		at(0, data(&event.RunStarted{})), at(1, prompt), at(10, prompt), at(12, repair),
		at(500, data(&event.RunResumed{})), at(503, repair),
	}, "")
	if past.Elapsed != 5*time.Second {
		t.Errorf("elapsed %s, want 5s", past.Elapsed)
	}
}

func TestUpTo(t *testing.T) {
	events := []event.Event{
		data(&event.RunStarted{}), data(&event.Baseline{}), prompt,
		{CallID: "a", Data: &event.Checkpoint{ID: "1"}},
		{CallID: "other", Data: &event.ToolFinished{}},
		{CallID: "a", Data: &event.ToolFinished{}},
		{CallID: "b", Data: &event.Checkpoint{ID: "2"}},
	}
	for id, want := range map[string]int{"0": 2, "1": 6, "2": 7, "3": 0} {
		if got := len(UpTo(events, id)); got != want {
			t.Errorf("checkpoint %s keeps %d events, want %d", id, got, want)
		}
	}
}

// Package event holds the types of a run's log. The log is the one source of
// truth: the terminal, the reports, ACP and resume all read these events.
package event

import (
	"encoding/json"
	"fmt"
	"time"
)

// Version is the format version of the log and of result.json.
const Version = 1

// Event is one line of the log: a header, and the fields of its Data beside it.
type Event struct {
	Seq    int       `json:"seq"`
	Time   time.Time `json:"time"`
	Thread string    `json:"thread,omitempty"`  // set for a subagent's events
	CallID string    `json:"call_id,omitempty"` // set for events inside a tool call
	Tool   string    `json:"tool,omitempty"`    // that call's tool, or a phase such as "prepare"
	Data   Data      `json:"-"`
}

// Data is what an event says. It is always a pointer to a struct of this package.
type Data interface {
	Type() string
}

// Unknown stands for an event type that a later agentrun added.
type Unknown struct {
	Name string `json:"type"`
}

// Type implements Data.
func (u *Unknown) Type() string { return u.Name }

// Parse reads one line of the log.
func Parse(line []byte) (Event, error) {
	var head struct {
		Event
		V    int    `json:"v"`
		Type string `json:"type"`
	}
	if err := json.Unmarshal(line, &head); err != nil {
		return Event{}, err
	}
	if head.V != Version {
		return Event{}, fmt.Errorf("the event has format version %d, and this agentrun reads version %d", head.V, Version)
	}
	head.Data = blank(head.Type)
	if err := json.Unmarshal(line, head.Data); err != nil {
		return Event{}, fmt.Errorf("%s event: %w", head.Type, err)
	}
	if message, ok := head.Data.(*UserMessage); ok {
		message.inferCode()
	}
	return head.Event, nil
}

// Logged returns a blank of each type that a log can hold.
func Logged() []Data {
	return []Data{
		new(RunStarted), new(RunResumed), new(Copy), new(Baseline), new(Command), new(Warning),
		new(ThreadStarted), new(ToolsChanged), new(UserMessage), new(ModelRequest), new(AssistantMessage),
		new(ToolStarted), new(Permission), new(Checkpoint), new(ToolFinished),
		new(Retry), new(RequestFailed), new(Output), new(Fallback), new(Compaction),
		new(Check), new(Proof), new(Attempt), new(AttemptChosen), new(Rollback), new(Result),
	}
}

func blank(name string) Data {
	for _, data := range Logged() {
		if data.Type() == name {
			return data
		}
	}
	return new(Unknown)
}

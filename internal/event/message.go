package event

import "strings"

// UserMessage is text for the model that is not a tool's result.
type UserMessage struct {
	Kind MessageKind `json:"kind"`
	Code MessageCode `json:"code,omitempty"`
	Text string      `json:"text"`
	// Attached and Images are the task's context. Unlike Text, compaction may drop them.
	Attached string  `json:"attached,omitempty"`
	Images   []Image `json:"images,omitempty"`
}

// Type implements Data.
func (*UserMessage) Type() string { return "user_message" }

// MessageKind says who wrote a UserMessage, and why.
type MessageKind string

// Prompts and steering are a person's words, and survive compaction verbatim.
const (
	Prompt   MessageKind = "prompt"   // the task's prompt, or a follow-up
	Steer    MessageKind = "steer"    // sent to a live run
	Repair   MessageKind = "repair"   // the output of failed checks
	Reminder MessageKind = "reminder" // an unmet expect or output_schema
	Notice   MessageKind = "notice"   // the loop's own nudges
)

// MessageCode identifies a message that a resumed run must recognise, so that its wording is free to change.
// A reminder's is the reason code with which the run fails if the model ignores it.
type MessageCode string

// The codes of notices.
const (
	RolledBack MessageCode = "rolled_back" // names the files that a rollback restored
	WrapUp     MessageCode = "wrap_up"     // a limit is near
	MoreRoom   MessageCode = "more_room"   // it no longer is
)

// oldWordings are how these messages begin in the logs that were written before they had codes. Never edit one.
var oldWordings = []UserMessage{
	{Kind: Notice, Code: RolledBack, Text: "While you were stopped, your work was rolled back. "},
	{Kind: Notice, Code: WrapUp, Text: "This run is close to its limit on "},
	{Kind: Notice, Code: MoreRoom, Text: "The run is no longer close to a limit. "},
	{Kind: Reminder, Code: "no_changes", Text: "No file has changed, and this task needs a change. "},
	{Kind: Reminder, Code: "not_in_patch", Text: "This task needs a patch, and a patch can't carry "},
	{Kind: Reminder, Code: "unexpected_changes", Text: "This task must leave every file as it was. "},
	{Kind: Reminder, Code: "no_output", Text: "You have not handed in a result for the work "},
}

// inferCode gives a message from an older log the code that it would have today.
func (m *UserMessage) inferCode() {
	for _, old := range oldWordings {
		if m.Code == "" && m.Kind == old.Kind && strings.HasPrefix(m.Text, old.Text) {
			m.Code = old.Code
		}
	}
}

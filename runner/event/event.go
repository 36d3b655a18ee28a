// Package event names the types of a run's log and result, for programs outside this module.
// docs/run-folder.md describes each event and field.
package event

import "agentrun/internal/event"

type (
	// Event is one line of the log. Switch on the type of its Data.
	Event = event.Event
	// Data is what an event says: a pointer to one of the types below.
	Data = event.Data
	// Ending is an error that says how a run or a command ended. As the cause of a context, it ends a run.
	Ending = event.Ending
	// Status names how a run ended.
	Status = event.Status
)

// The types of Data. A later version may add more.
type (
	RunStarted       = event.RunStarted
	RunResumed       = event.RunResumed
	Copy             = event.Copy
	Baseline         = event.Baseline
	Command          = event.Command
	ThreadStarted    = event.ThreadStarted
	ToolsChanged     = event.ToolsChanged
	UserMessage      = event.UserMessage
	ModelRequest     = event.ModelRequest
	Delta            = event.Delta // a piece of a streaming reply, which is observed but never logged
	AssistantMessage = event.AssistantMessage
	Retry            = event.Retry
	RequestFailed    = event.RequestFailed
	Fallback         = event.Fallback
	Compaction       = event.Compaction
	ToolStarted      = event.ToolStarted
	Permission       = event.Permission
	Checkpoint       = event.Checkpoint
	ToolFinished     = event.ToolFinished
	Output           = event.Output
	Check            = event.Check
	Proof            = event.Proof
	Attempt          = event.Attempt
	AttemptChosen    = event.AttemptChosen
	Warning          = event.Warning
	Result           = event.Result // run_finished, and also result.json
	Rollback         = event.Rollback
	Unknown          = event.Unknown // a type that a later version added
)

// The types of their fields.
type (
	Change      = event.Change
	CheckResult = event.CheckResult
	Denial      = event.Denial
	Image       = event.Image
	MessageCode = event.MessageCode
	MessageKind = event.MessageKind
	Opaque      = event.Opaque
	Sandbox     = event.Sandbox
	TestCounts  = event.TestCounts
	ToolCall    = event.ToolCall
	ToolSpec    = event.ToolSpec
	Unpatched   = event.Unpatched
	Usage       = event.Usage
)

// The values of Status.
const (
	Succeeded        = event.Succeeded
	Skipped          = event.Skipped
	Failed           = event.Failed
	Denied           = event.Denied
	Limit            = event.Limit
	ProviderError    = event.ProviderError
	Refused          = event.Refused
	EnvironmentError = event.EnvironmentError
	Cancelled        = event.Cancelled
	Interrupted      = event.Interrupted
)

// The values of MessageKind.
const (
	Prompt   = event.Prompt
	Steer    = event.Steer
	Repair   = event.Repair
	Reminder = event.Reminder
	Notice   = event.Notice
)

// Parse reads one line of a log, or of the output of --json.
func Parse(line []byte) (Event, error) { return event.Parse(line) }

package event

import "encoding/json"

// ThreadStarted holds the part of a thread's requests that never changes, so
// that resume can repeat it byte for byte.
type ThreadStarted struct {
	System string     `json:"system"`
	Tools  []ToolSpec `json:"tools"`
	Rules  []string   `json:"rules,omitempty"`  // the project's rule files in System
	Skills []string   `json:"skills,omitempty"` // the skills that System names
}

// ToolsChanged replaces the tools on offer.
type ToolsChanged struct {
	Tools []ToolSpec `json:"tools"`
}

// ModelRequest is one attempt to get a reply.
type ModelRequest struct {
	Step            int    `json:"step"` // counted per thread, from 1
	Model           string `json:"model"`
	EstimatedTokens int    `json:"estimated_tokens"`
	Compaction      bool   `json:"compaction,omitempty"`
}

// AssistantMessage is a whole reply that entered the history.
type AssistantMessage struct {
	Step       int        `json:"step"`
	Model      string     `json:"model"`
	Text       string     `json:"text"`
	Reasoning  string     `json:"reasoning,omitempty"`
	ToolCalls  []ToolCall `json:"tool_calls,omitempty"`
	Opaque     *Opaque    `json:"opaque,omitempty"`
	StopReason string     `json:"stop_reason"`
	Usage      Usage      `json:"usage"`
	DurationMS int64      `json:"duration_ms"`
}

// Delta is a piece of a reply that is still streaming. It goes to live
// viewers only, and is never logged.
type Delta struct {
	Text      string
	Reasoning string
}

// ToolStarted is logged before the call that Event.CallID names takes effect.
type ToolStarted struct {
	Arguments string `json:"arguments"`
}

// ToolFinished is a call's one result, as the model sees it.
type ToolFinished struct {
	Output     string  `json:"output"`
	IsError    bool    `json:"is_error"`
	Images     []Image `json:"images,omitempty"`
	OutputFile string  `json:"output_file,omitempty"` // the uncut text, relative to the run folder
	DurationMS int64   `json:"duration_ms"`
}

// Retry says that a request failed and will be made again.
type Retry struct {
	Attempt int    `json:"attempt"`
	Class   string `json:"class"`
	Error   string `json:"error"`
	DelayMS int64  `json:"delay_ms"`
	Usage   Usage  `json:"usage"` // what the dropped attempt cost
}

// RequestFailed says that a request failed or was refused, and won't be made again as it was.
type RequestFailed struct {
	Model string `json:"model"`
	Class string `json:"class"`
	Error string `json:"error"`
	Usage Usage  `json:"usage"`
}

// Output is a result that the model submitted, and that fits the task's output_schema.
type Output struct {
	Value json.RawMessage `json:"value"`
}

// Fallback says that another model takes over.
type Fallback struct {
	From   string `json:"from"`
	To     string `json:"to"`
	Reason string `json:"reason"`
}

// Compaction shortens what later requests hold. The log keeps everything.
type Compaction struct {
	// Summary stands in for the first Replaced messages of the history, less a person's words.
	Summary  string `json:"summary,omitempty"`
	Replaced int    `json:"replaced,omitempty"`
	// Pruned counts the old tool outputs that were dropped unread, to fit the rest into one request.
	Pruned int `json:"pruned,omitempty"`
	// ClipBytes, if set, is the most that each remaining tool output keeps.
	ClipBytes    int    `json:"clip_bytes,omitempty"`
	TokensBefore int    `json:"tokens_before"`
	Model        string `json:"model,omitempty"`
	Usage        Usage  `json:"usage"`
}

// ToolSpec is a tool as the model is told of it.
type ToolSpec struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
}

// ToolCall is the model's request to run a tool.
type ToolCall struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"` // as the model wrote them, so perhaps not valid JSON
}

// Image is a picture for the model.
type Image struct {
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// Opaque is a provider's own part of a reply, such as signed reasoning. It
// returns unchanged to its Origin, and to nobody else.
type Opaque struct {
	Origin string          `json:"origin"`
	Data   json.RawMessage `json:"data"`
}

func (*ThreadStarted) Type() string    { return "thread_started" }
func (*ToolsChanged) Type() string     { return "tools_changed" }
func (*ModelRequest) Type() string     { return "model_request" }
func (*AssistantMessage) Type() string { return "assistant_message" }
func (*Delta) Type() string            { return "delta" }
func (*ToolStarted) Type() string      { return "tool_started" }
func (*ToolFinished) Type() string     { return "tool_finished" }
func (*Retry) Type() string            { return "retry" }
func (*Fallback) Type() string         { return "fallback" }
func (*Compaction) Type() string       { return "compaction" }
func (*RequestFailed) Type() string    { return "request_failed" }
func (*Output) Type() string           { return "output" }

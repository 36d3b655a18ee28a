// Package model is what the agent knows of a language model: messages in, a
// stream and a reply out, and failures sorted by what to do about them. Its
// sub-packages speak the wire formats.
package model

import (
	"cmp"
	"context"
	"encoding/json"

	"agentrun/internal/event"
)

// Model is a configured model, ready for requests.
type Model struct {
	ID            string // provider/name
	Client        Client
	ContextWindow int    // in tokens; 0 when unknown
	Price         *Price // nil when unknown
	MaxRetries    int
	Access        Access // nil if the task's settings say it all
}

// Access is how a model is reached.
type Access interface {
	// Describe tells people where the model is served, and with which credentials.
	Describe(ctx context.Context) string
}

// Client speaks one wire format. It makes one attempt, and never retries.
type Client interface {
	// Stream sends the request and calls on, from the calling goroutine, as the
	// reply arrives. It succeeds only if the reply reached its finish marker.
	// A failure is a *Error, or the context's error; the Reply then holds
	// only the usage reported so far, and Received.
	Stream(ctx context.Context, req Request, on func(Chunk)) (Reply, error)
}

// Request is one call to a model. Equal prefixes of Messages must become equal bytes on the wire.
type Request struct {
	System   string
	Tools    []event.ToolSpec
	Messages []Message
	CacheKey string // stable for the thread, across resume too
	// ReplySchema is a JSON schema that the server is to hold the reply's text to, or nil.
	ReplySchema json.RawMessage

	// Where the request stands in the run, for clients that play stored replies.
	Thread     string // empty for the main thread, else the subagent's label
	Step       int    // from 1, per thread
	Compaction bool   // it asks for a summary, and is not a step
}

// Role says who a message is from.
type Role string

// The roles of a history. The system prompt is not part of it.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	Tool      Role = "tool"
)

// Message is one entry of a history. An Assistant message with calls is
// followed by one Tool message per call, in order.
type Message struct {
	Role   Role
	Text   string
	Images []event.Image // User and Tool

	Reasoning string           // Assistant: for people to read
	Calls     []event.ToolCall // Assistant
	Opaque    *event.Opaque    // Assistant: nil after compaction, which voids signatures

	CallID  string // Tool
	IsError bool   // Tool
}

// Chunk is one piece of a streaming reply. One of its fields is set.
type Chunk struct {
	Text      string
	Reasoning string
	// Call has all its arguments. Calls come in the order of Reply.Calls, and
	// a client may leave the last ones to the Reply.
	Call *event.ToolCall
}

// Reply is a complete answer.
type Reply struct {
	Message
	Stop  Stop
	Usage event.Usage // zero if the provider reported none; CostUSD only if it reported that
	// Received is the bytes of text, reasoning and arguments that arrived, those of an unfinished call included.
	Received int
}

// Stop says why a reply ended.
type Stop string

// The ways a reply can end.
const (
	StopEnd     Stop = "end"        // finished, with or without calls
	StopLength  Stop = "max_tokens" // cut by the output limit: its calls must not run
	StopPause   Stop = "pause"      // the provider wants the reply back, to go on with it
	StopRefusal Stop = "refusal"
)

// Price is in USD per million tokens.
type Price struct {
	Input, CachedInput, CacheWrite, Output float64

	HourCacheWrite float64 // for a write that lasts an hour; 0 for the same as CacheWrite
	// Long, if set, is the price of a whole request whose prompt has more than LongAbove tokens.
	Long      *Price
	LongAbove int
}

// Cost prices the usage of one request.
func (p *Price) Cost(u event.Usage) float64 {
	if p.Long != nil && u.InputTokens > p.LongAbove {
		return p.Long.Cost(u)
	}
	fresh := max(0, u.InputTokens-u.CachedInputTokens-u.CacheWriteTokens)
	writes := float64(u.CacheWriteTokens-u.HourCacheWriteTokens)*p.CacheWrite +
		float64(u.HourCacheWriteTokens)*cmp.Or(p.HourCacheWrite, p.CacheWrite)
	input := float64(fresh)*p.Input + float64(u.CachedInputTokens)*p.CachedInput + writes
	return (input + float64(u.OutputTokens)*p.Output) / 1e6
}

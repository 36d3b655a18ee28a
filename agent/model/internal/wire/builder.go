package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentrun/agent/model"
	"agentrun/internal/event"
)

const (
	maxReplyBytes = 16 << 20
	maxCalls      = 1000
)

var (
	errUnfinished = errors.New("the stream ended before the reply did")
	errEmpty      = errors.New("the reply was empty")
	errTooLarge   = fmt.Errorf("the reply is over the limit of %d MiB or %d tool calls", maxReplyBytes>>20, maxCalls)
)

// Builder gathers a reply, and passes its pieces on as they arrive.
type Builder struct {
	Usage  event.Usage
	Stop   model.Stop // set by the finish marker, which usage may still follow
	Closed bool       // nothing more will come

	req             model.Request
	on              func(model.Chunk)
	text, reasoning strings.Builder
	calls           []*Call
	complete        []event.ToolCall // the first calls, with their final ids
	takenIDs        map[string]bool
	size            int
	drafted         int // bytes of arguments that the decoder has yet to add
}

// Call is a tool call that is still arriving.
type Call struct {
	ID, Name  string
	Arguments []byte
}

// NewBuilder starts the reply to req. on may be nil.
func NewBuilder(req model.Request, on func(model.Chunk)) *Builder {
	if on == nil {
		on = func(model.Chunk) {}
	}
	taken := map[string]bool{}
	for _, m := range req.Messages {
		for _, call := range m.Calls {
			taken[call.ID] = true
		}
	}
	return &Builder{req: req, on: on, takenIDs: taken}
}

// Count records n bytes that the decoder keeps for itself, for the size limit and the idle timeout.
func (b *Builder) Count(n int) { b.size += n }

// Draft records n bytes of a call's arguments, in a format that sends the whole call again at its end.
func (b *Builder) Draft(n int) {
	b.size += n
	b.drafted += n
}

// Received is how much the model has written so far.
func (b *Builder) Received() int {
	arguments := 0
	for _, call := range b.calls {
		arguments += len(call.Arguments)
	}
	return b.text.Len() + b.reasoning.Len() + max(arguments, b.drafted)
}

// Text adds to the answer.
func (b *Builder) Text(s string) {
	if s != "" {
		b.size += len(s)
		b.text.WriteString(s)
		b.on(model.Chunk{Text: s})
	}
}

// Explain adds the provider's reason for a refusal, if it gave one, as the text's last paragraph.
func (b *Builder) Explain(reason string) {
	if reason != "" && b.text.Len() > 0 {
		b.Text("\n\n")
	}
	b.Text(reason)
}

// Reasoning adds to the readable reasoning.
func (b *Builder) Reasoning(s string) {
	if s != "" {
		b.size += len(s)
		b.reasoning.WriteString(s)
		b.on(model.Chunk{Reasoning: s})
	}
}

// ReasoningBreak parts the reasoning so far, if any, from what follows.
func (b *Builder) ReasoningBreak() {
	if s := b.reasoning.String(); s != "" && !strings.HasSuffix(s, "\n\n") {
		b.Reasoning("\n\n")
	}
}

// StartCall adds a call to the reply.
func (b *Builder) StartCall(id, name string) *Call {
	call := &Call{ID: id, Name: name}
	b.size += 1 + len(id) + len(name)
	b.calls = append(b.calls, call)
	return call
}

// AddArguments extends a call's arguments.
func (b *Builder) AddArguments(call *Call, s string) {
	b.size += len(s)
	call.Arguments = append(call.Arguments, s...)
}

// AnnounceCalls passes on, in order, the calls whose arguments are whole.
// An announced call no longer changes.
func (b *Builder) AnnounceCalls() {
	for _, call := range b.calls[len(b.complete):] {
		if call.Name == "" || !IsObject(call.Arguments) {
			return
		}
		b.on(model.Chunk{Call: new(b.completeCall(call))})
	}
}

func (b *Builder) completeCall(call *Call) event.ToolCall {
	done := event.ToolCall{ID: b.uniqueID(call.ID), Name: call.Name, Arguments: string(call.Arguments)}
	if strings.TrimSpace(done.Arguments) == "" && b.Stop != model.StopLength {
		done.Arguments = "{}"
	}
	b.complete = append(b.complete, done)
	return done
}

// uniqueID keeps the server's id, unless there is none or the history has it already.
func (b *Builder) uniqueID(id string) string {
	if id == "" || b.takenIDs[id] {
		id = derivedID(fmt.Sprint(b.req.Thread, "/", b.req.Step, "/", len(b.req.Messages), "/", len(b.complete)), b.takenIDs)
	}
	b.takenIDs[id] = true
	return id
}

// CallID returns an id for the only call of the reply to req.
func CallID(req model.Request) string { return NewBuilder(req, nil).uniqueID("") }

func (b *Builder) reply(origin string, opaque any) (model.Reply, error) {
	if b.Stop == "" {
		return model.Reply{}, errUnfinished
	}
	for _, call := range b.calls[len(b.complete):] {
		b.completeCall(call)
	}
	message := model.Message{
		Role: model.Assistant, Text: b.text.String(), Reasoning: b.reasoning.String(), Calls: b.complete,
	}
	empty := len(message.Calls) == 0 && Blank(message.Text) && Blank(message.Reasoning)
	if b.Stop == model.StopEnd && empty && !b.mayBeEmpty() {
		return model.Reply{}, errEmpty
	}
	if opaque != nil {
		// Marshal compacts and escapes HTML, so no later trip through JSON changes a byte.
		data, err := json.Marshal(opaque)
		if err != nil {
			return model.Reply{}, err
		}
		message.Opaque = &event.Opaque{Origin: origin, Data: []byte(validUTF8(string(data)))}
	}
	return model.Reply{Message: message, Stop: b.Stop, Usage: b.Usage, Received: b.Received()}, nil
}

// mayBeEmpty reports whether a reply that holds nothing means that the work is over. Claude ends so when a
// tool's result leaves nothing to say, and would do the same on every retry. Elsewhere it is a server's fault.
func (b *Builder) mayBeEmpty() bool {
	for _, m := range slices.Backward(b.req.Messages) {
		if m.Role == model.Assistant {
			return len(m.Calls) > 0 || Blank(m.Text) && Blank(m.Reasoning)
		}
	}
	return false
}

// Blank reports whether s holds nothing but white space.
func Blank(s string) bool { return strings.TrimSpace(s) == "" }

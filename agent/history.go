package agent

import (
	"encoding/json"
	"slices"
	"strings"

	"agentrun/agent/model"
	"agentrun/internal/event"
)

// history is what a thread's next request holds, folded from its events.
type history struct {
	system   string
	tools    []event.ToolSpec
	messages []model.Message
	// verbatim has, for each message, the part that is a person's own words, if any.
	verbatim []string

	state         state
	steps         int
	open          []openCall // the calls of the last reply that have no result yet
	answer        string     // the model's last words, or its reason for giving up
	partialAnswer string     // the start of an answer that the output limit cut

	wrappingUp bool // it has been told that a limit is near

	// The provider counted the first countedUpTo messages, and the rest of the request, as counted tokens.
	counted, countedUpTo int
}

type openCall struct {
	event.ToolCall
	slot    int // where its result goes in messages
	started bool
	stale   bool // the files that it was meant for have been rolled back
}

func (h *history) apply(e event.Event) {
	switch data := e.Data.(type) {
	case *event.ThreadStarted:
		h.system, h.tools = data.System, data.Tools
	case *event.ToolsChanged:
		h.tools = data.Tools
		h.prefixChanged()
	case *event.UserMessage:
		h.addUser(data)
	case *event.AssistantMessage:
		h.addReply(data)
	case *event.ToolStarted:
		if i := h.find(e.CallID); i >= 0 {
			h.open[i].started = true
		}
	case *event.ToolFinished:
		if i := h.find(e.CallID); i >= 0 {
			h.addResult(h.open[i], data)
			h.open = slices.Delete(h.open, i, i+1)
		}
	case *event.Rollback:
		for i := range h.open {
			h.open[i].stale = h.open[i].stale || len(data.Restored) > 0
		}
	case *event.Compaction:
		h.compact(data)
	}
}

func (h *history) find(callID string) int {
	return slices.IndexFunc(h.open, func(c openCall) bool { return c.ID == callID })
}

func (h *history) add(message model.Message, verbatim string) {
	h.messages, h.verbatim = append(h.messages, message), append(h.verbatim, verbatim)
}

func (h *history) addUser(data *event.UserMessage) {
	message := model.Message{Role: model.User, Text: data.Text, Images: data.Images}
	if data.Attached != "" {
		message.Text += "\n\n" + data.Attached
	}
	if data.Kind == event.Prompt || data.Kind == event.Steer {
		h.add(message, data.Text)
		h.partialAnswer = ""
	} else {
		h.add(message, "")
	}
	if data.Code == event.WrapUp || data.Code == event.MoreRoom {
		h.wrappingUp = data.Code == event.WrapUp
	}
	h.state = asking
}

func (h *history) addReply(data *event.AssistantMessage) {
	h.steps = data.Step
	h.add(model.Message{
		Role: model.Assistant, Text: data.Text, Reasoning: data.Reasoning, Calls: data.ToolCalls, Opaque: data.Opaque,
	}, "")
	if !data.Usage.Estimated {
		h.counted, h.countedUpTo = data.Usage.Tokens(), len(h.messages)
	}
	cut := model.Stop(data.StopReason) == model.StopLength // its calls never run, not after a crash either
	for _, call := range data.ToolCalls {
		h.open = append(h.open, openCall{ToolCall: call, slot: len(h.messages), started: cut})
		h.add(model.Message{Role: model.Tool, CallID: call.ID}, "")
	}

	h.answer, h.partialAnswer = h.partialAnswer+data.Text, ""
	switch stop := model.Stop(data.StopReason); {
	case len(data.ToolCalls) > 0, stop == model.StopPause:
		h.state = asking
	case stop == model.StopLength:
		h.state, h.partialAnswer = cutShort, h.answer
	case strings.TrimSpace(h.answer) == "" && data.Reasoning != "":
		h.state = silent
	case writesCall(h.answer, h.tools):
		h.state = wroteCall
	default:
		h.state = finished
	}
}

func (h *history) addResult(call openCall, data *event.ToolFinished) {
	result := &h.messages[call.slot]
	result.Text, result.IsError, result.Images = data.Output, data.IsError, data.Images
	switch {
	case data.IsError:
	case call.Name == submitResultName:
		h.state = finished
	case call.Name == giveUpName:
		var input giveUpInput
		_ = json.Unmarshal([]byte(call.Arguments), &input) // the tool has validated it
		h.state, h.answer = gaveUp, input.Reason
	}
}

// compact puts a person's words, then the summary, in place of the oldest messages.
func (h *history) compact(data *event.Compaction) {
	messages, verbatim := h.messages, h.verbatim
	replaced := min(max(data.Replaced, 0), len(messages))
	h.messages, h.verbatim, h.open = nil, nil, nil
	for _, words := range verbatim[:replaced] {
		if words != "" {
			h.add(model.Message{Role: model.User, Text: words}, words)
		}
	}
	if data.Summary != "" {
		h.add(model.Message{Role: model.User, Text: summaryPreface + data.Summary}, "")
	}
	for i := replaced; i < len(messages); i++ {
		h.add(clipped(messages[i], verbatim[i], data.ClipBytes), verbatim[i])
	}
	h.prefixChanged()
}

// prefixChanged drops what held only for the old prefix: signatures, and the provider's count.
func (h *history) prefixChanged() {
	for i := range h.messages {
		h.messages[i].Opaque = nil
	}
	h.counted, h.countedUpTo = 0, 0
}

// tokens is the size of the next request: what the provider last counted, and an estimate of the rest.
func (h *history) tokens() int {
	if h.countedUpTo == 0 {
		return h.fixedTokens() + estimate(h.messages...)
	}
	return h.counted + estimate(h.messages[h.countedUpTo:]...)
}

func (h *history) fixedTokens() int {
	size := len(h.system)
	for _, tool := range h.tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	return tokensIn(size)
}

const (
	messageTokens = 5    // a message's framing
	imageTokens   = 1500 // about the most that providers charge for one
)

// Code and tool output run to about three and a half bytes a token.
func tokensIn(bytes int) int { return bytes * 2 / 7 }
func bytesIn(tokens int) int { return tokens * 7 / 2 }

func estimate(messages ...model.Message) int {
	tokens := 0
	for _, m := range messages {
		size := len(m.Text) + len(m.Reasoning)
		for _, call := range m.Calls {
			size += len(call.ID) + len(call.Name) + len(call.Arguments)
		}
		tokens += tokensIn(size) + messageTokens*(1+len(m.Calls)) + imageTokens*len(m.Images)
	}
	return tokens
}

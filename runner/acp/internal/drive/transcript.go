package drive

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coder/acp-go-sdk"

	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/runner"
)

// maxMessage bounds the text and thoughts between two tool calls.
const maxMessage = 2 << 20

const interrupted = "The agent's turn ended before it reported how this call did."

// transcript turns what the agent reports into ordinary events: each tool call
// is one assistant message, with the words before it, and the turn's end another.
type transcript struct {
	job runner.Assignment
	mu  sync.Mutex // held by the link's goroutines, which exist only during a turn

	// apply derives these from the events, so that a resumed run finds them the same.
	briefed    bool
	messages   int      // the agent's, in the whole run
	steps      int      // since the last prompt
	earlier    []string // the finished turns, for recap
	unanswered []event.UserMessage
	cutShort   bool // the agent has already begun on the unanswered messages
	answer     string
	open       []event.ToolCall // started and not finished

	meter meter

	// The present turn.
	text, thoughts strings.Builder
	since          time.Time
	calls          []*toolCall
	taken          int // steps, with those that are not logged yet
}

func (t *transcript) apply(e event.Event) {
	switch data := e.Data.(type) {
	case *event.ThreadStarted:
		t.briefed = true
	case *event.UserMessage:
		t.unanswered = append(t.unanswered, *data)
		if data.Kind == event.Prompt {
			t.steps = 0
		}
	case *event.AssistantMessage:
		t.messages++
		t.steps++
		t.open = append(t.open, data.ToolCalls...)
		t.cutShort = data.StopReason != string(acp.StopReasonEndTurn)
		if t.cutShort {
			return
		}
		for _, message := range t.unanswered {
			if message.Kind == event.Prompt || message.Kind == event.Steer {
				t.earlier = append(t.earlier, "<user>\n"+paragraphs(message.Text, message.Attached)+"\n</user>")
			}
		}
		t.earlier = append(t.earlier, "<you>\n"+clip(data.Text, 4000)+"\n</you>")
		t.unanswered, t.answer = nil, data.Text
	case *event.ToolFinished:
		t.open = slices.DeleteFunc(t.open, func(c event.ToolCall) bool { return c.ID == e.CallID })
	}
}

func (t *transcript) record(ctx context.Context, data event.Data) {
	event.Emit(ctx, data)
	t.apply(event.New(ctx, data))
}

func (t *transcript) clean(text string) string { return t.job.Outputs.Clean(text) }

// recap stands in for a session that the agent no longer has.
func (t *transcript) recap() string {
	var parts []string
	if len(t.earlier) > 0 {
		parts = append(parts, "The conversation so far, whose changes are in the workspace:\n"+strings.Join(t.earlier, "\n"))
	}
	if t.cutShort {
		parts = append(parts, "You had begun on what follows and were cut short, so look at the workspace first.")
	}
	return paragraphs(parts...)
}

func (t *transcript) say(ctx context.Context, message event.UserMessage) {
	message.Text, message.Attached = t.clean(message.Text), t.clean(message.Attached)
	t.record(ctx, &message)
}

func (t *transcript) takeStep() error {
	t.taken++
	if t.job.Steps > 0 && t.taken > t.job.Steps {
		return reason.MaxSteps.End(
			"the agent's turns and tool calls have taken the %d steps of limits.steps", t.job.Steps).
			WithHint("resume the run with a higher --max-steps")
	}
	return nil
}

func (t *transcript) beginTurn(ctx context.Context) error {
	t.taken, t.calls, t.since = t.steps, nil, time.Now()
	if err := t.takeStep(); err != nil {
		return err
	}
	if !t.briefed {
		t.record(ctx, &event.ThreadStarted{System: t.clean(t.job.Briefing), Tools: []event.ToolSpec{}})
	}
	t.record(ctx, &event.ModelRequest{Step: t.messages + 1, Model: t.job.Model})
	return nil
}

// endTurn closes the calls that are open, and returns the agent's last words.
// stop is empty if the agent never ended its turn.
func (t *transcript) endTurn(ctx context.Context, stop acp.StopReason) string {
	for _, c := range t.calls {
		t.finish(ctx, c, interrupted, true)
	}
	if stop == "" && t.text.Len()+t.thoughts.Len() == 0 && t.meter.unlogged.CostUSD == nil {
		return ""
	}
	return t.flush(ctx, cmp.Or(t.clean(string(stop)), "interrupted"))
}

// flush logs the words so far. They are masked whole, since a secret may span chunks.
func (t *transcript) flush(ctx context.Context, stop string, calls ...event.ToolCall) string {
	message := &event.AssistantMessage{
		Step: t.messages + 1, Model: t.job.Model, Text: t.clean(t.text.String()), Reasoning: t.clean(t.thoughts.String()),
		ToolCalls: calls, StopReason: stop, Usage: t.meter.take(), DurationMS: time.Since(t.since).Milliseconds(),
	}
	t.text.Reset()
	t.thoughts.Reset()
	t.since = time.Now()
	t.record(ctx, message)
	return message.Text
}

// update takes a session/update. Its error is an *event.Ending, or says that the update is malformed.
func (t *transcript) update(ctx context.Context, params json.RawMessage) error {
	var head struct {
		Update struct {
			Kind    string          `json:"sessionUpdate"`
			Content json.RawMessage `json:"content"`
			Cost    *acp.Cost       `json:"cost"`
			Mode    string          `json:"currentModeId"`
		} `json:"update"`
	}
	if err := json.Unmarshal(params, &head); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch kind := head.Update.Kind; kind {
	case "agent_message_chunk":
		return t.addWords(&t.text, head.Update.Content)
	case "agent_thought_chunk":
		return t.addWords(&t.thoughts, head.Update.Content)
	case "tool_call", "tool_call_update":
		return t.updateCall(ctx, params, kind == "tool_call")
	case "usage_update":
		t.meter.addCost(head.Update.Cost)
	case "current_mode_update":
		if mode := head.Update.Mode; mode != cmp.Or(t.job.Mode, askingMode) {
			event.Warn(ctx, "the agent went into its mode %q, in which it may not ask before it acts", clip(t.clean(mode), 100))
		}
	case "":
		return errors.New("the update has no kind")
	}
	return nil // plans and the like have no event
}

func (t *transcript) addWords(to *strings.Builder, content json.RawMessage) error {
	var block struct {
		Text string `json:"text"`
	}
	if err := json.Unmarshal(content, &block); err != nil {
		return err
	}
	if t.text.Len()+t.thoughts.Len()+len(block.Text) > maxMessage {
		return floodError("it wrote over %d MiB of text in one message", maxMessage>>20)
	}
	to.WriteString(block.Text)
	return nil
}

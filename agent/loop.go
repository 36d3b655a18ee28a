package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"agentrun/agent/model"
	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/tools"
)

// thread is one conversation. One goroutine drives it.
type thread struct {
	agent    *Agent
	label    string // empty for the main thread
	readOnly bool

	own          []tools.Tool // give_up and the others that act on the thread itself
	history      history
	repeats      repeats
	overflow     int      // requests in a row that were too long
	emptyReplies int      // replies in a row that came to nothing
	textCalls    int      // replies in a row that wrote a call as text
	reserved     spending // for its request, until the event that says how that went
}

// state is what a thread does next. The history alone decides it.
type state int

const (
	asking    state = iota // the model has something to answer
	cutShort               // its reply hit the output limit
	silent                 // its reply held only reasoning
	wroteCall              // its reply held a call written as text
	finished               // it ended its work
	gaveUp
)

// turn is the loop.
func (t *thread) turn(ctx context.Context) (string, error) {
	defer t.settle(event.Event{}) // a cancelled request may leave no event
	for {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		t.takeSteering(ctx)

		switch t.history.state {
		case finished:
			return t.history.answer, nil
		case gaveUp:
			return "", reason.GaveUp.End("the model gave up: %s", t.history.answer)
		case cutShort:
			t.notify(ctx, cutShortNotice)
		case silent:
			t.notify(ctx, silentNotice)
		case wroteCall:
			t.notify(ctx, textCallNotice)
		case asking:
			if err := t.step(ctx); err != nil {
				return "", err
			}
		}
	}
}

// step makes one request, and runs the calls in its reply.
func (t *thread) step(ctx context.Context) error {
	box := t.toolbox(ctx)
	t.offer(ctx, box.specs())
	if err := t.compactIfNeeded(ctx); err != nil {
		return err
	}
	t.warnOfLimits(ctx)

	// Reads begin while the reply streams. An attempt that breaks is dropped
	// whole, reads included, so no effect can happen twice.
	var calls *callGroup
	var deltas deltaStream
	began := time.Now()
	reply, m, err := t.ask(ctx, &t.agent.models, t.request(), t.history.tokens(), func() func(model.Chunk) {
		calls.drop()
		calls = newCallGroup(ctx, box)
		deltas = newDeltaStream(ctx, t.agent.cfg.Outputs.Mask)
		return func(chunk model.Chunk) {
			deltas.show(chunk)
			if chunk.Call != nil {
				calls.startEarly(t.cleanCall(*chunk.Call))
			}
		}
	})
	defer calls.drop()
	if tooLong, ok := errors.AsType[*model.Error](err); ok {
		return t.compactAfterOverflow(ctx, m, tooLong)
	} else if err != nil {
		return err
	}
	t.overflow = 0
	deltas.end()
	t.recordReply(ctx, m, reply, time.Since(began))

	if reply.Stop == model.StopLength {
		t.closeCalls(ctx, func(openCall) bool { return true }, cutShortResult)
		return t.checkProgress(reply)
	}
	switch t.history.state {
	case silent:
		return t.checkSilence()
	case wroteCall:
		return t.checkTextCalls()
	}
	t.emptyReplies, t.textCalls = 0, 0
	if err := t.runCalls(ctx, calls); err != nil {
		return err
	}
	return t.checkRepeats(ctx, calls)
}

func (t *thread) request() model.Request {
	return model.Request{
		System: t.history.system, Tools: t.history.tools, Messages: t.history.messages,
		CacheKey: t.agent.cfg.RunID + t.label, Thread: t.label, Step: t.history.steps + 1,
	}
}

// record is the only way in which a live thread changes.
func (t *thread) record(ctx context.Context, data event.Data) {
	event.Emit(ctx, data)
	e := event.New(ctx, data)
	t.history.apply(e)
	t.settle(e)
}

// settle counts what the event cost, in place of what the thread had reserved.
func (t *thread) settle(e event.Event) {
	for b := &t.agent.budget; b != nil; b = b.parent {
		b.apply(e, t.reserved)
	}
	t.reserved = spending{}
}

// clean masks text as it enters the history, so that the model and the log see the same.
func (t *thread) clean(text string) string { return t.agent.cfg.Outputs.Clean(text) }

func (t *thread) cleanCall(call event.ToolCall) event.ToolCall {
	arguments := t.agent.cfg.Outputs.Mask.JSON(call.Arguments) // tools and reports decode them
	return event.ToolCall{ID: t.clean(call.ID), Name: t.clean(call.Name), Arguments: t.clean(arguments)}
}

func (t *thread) recordReply(ctx context.Context, m *model.Model, reply model.Reply, took time.Duration) {
	logged := &event.AssistantMessage{
		Step: t.history.steps + 1, Model: m.ID, Text: t.clean(reply.Text), Reasoning: t.clean(reply.Reasoning),
		Opaque: reply.Opaque, StopReason: string(reply.Stop), Usage: reply.Usage, DurationMS: took.Milliseconds(),
	}
	for _, call := range reply.Calls {
		logged.ToolCalls = append(logged.ToolCalls, t.cleanCall(call))
	}
	if opaque := reply.Opaque; opaque != nil && t.clean(string(opaque.Data)) != string(opaque.Data) {
		logged.Opaque = nil // masking it would void its signature anyway
	}
	t.record(ctx, logged)
}

func (t *thread) say(ctx context.Context, message event.UserMessage) {
	message.Text, message.Attached = t.clean(message.Text), t.clean(message.Attached)
	t.record(ctx, &message)
}

func (t *thread) notify(ctx context.Context, text string) {
	t.say(ctx, event.UserMessage{Kind: event.Notice, Text: text})
}

func (t *thread) takeSteering(ctx context.Context) {
	if steering := t.agent.cfg.Steering; steering != nil && t.label == "" {
		steering(func(message string) { t.say(ctx, event.UserMessage{Kind: event.Steer, Text: message}) })
	}
}

// offer records the system prompt at a thread's first request, and the tools whenever they change.
func (t *thread) offer(ctx context.Context, specs []event.ToolSpec) {
	same := func(a, b event.ToolSpec) bool {
		return a.Name == b.Name && a.Description == b.Description && bytes.Equal(a.Schema, b.Schema)
	}
	for i, spec := range specs {
		if i < len(t.history.tools) && same(spec, t.history.tools[i]) {
			continue
		}
		// The log holds schemas compact and text masked, and a resumed run must send the same bytes.
		var schema bytes.Buffer
		if json.Compact(&schema, []byte(t.clean(string(spec.Schema)))) == nil {
			specs[i].Schema = schema.Bytes()
		}
		specs[i].Description = t.clean(spec.Description)
	}
	switch briefing := t.agent.cfg.Briefing; {
	case t.history.system == "":
		t.record(ctx, &event.ThreadStarted{
			System: t.clean(t.systemPrompt(specs)), Tools: specs, Rules: briefing.Rules, Skills: briefing.Skills,
		})
	case !slices.EqualFunc(specs, t.history.tools, same):
		t.record(ctx, &event.ToolsChanged{Tools: specs})
	}
}

// warnOfLimits tells the model when a limit comes near, and when it no longer is, as after a resume.
func (t *thread) warnOfLimits(ctx context.Context) {
	limit, reached := t.agent.budget.near(ctx, t.agent.models.current(), t.history.tokens())
	switch {
	case reached || t.history.steps == 0:
	case limit != "" && !t.history.wrappingUp:
		t.say(ctx, event.UserMessage{Kind: event.Notice, Code: event.WrapUp, Text: wrapUpNotice(limit)})
	case limit == "" && t.history.wrappingUp:
		t.say(ctx, event.UserMessage{Kind: event.Notice, Code: event.MoreRoom, Text: moreRoomNotice})
	}
}

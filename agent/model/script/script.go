// Package script plays stored replies in place of a model: those of a file, or of a past run.
package script

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"agentrun/agent/model"
	"agentrun/internal/event"
	"agentrun/internal/xtime"
)

const stockSummary = "Earlier steps were played from stored replies, so there is no summary of them."

// player keeps no position: a request says where it stands, so a resumed run goes on where it stopped.
type player struct {
	source  string
	hint    string
	replies map[position]reply
}

type position struct {
	thread string
	step   int
}

type reply struct {
	model.Reply
	delay time.Duration
}

// Replay plays a past run's replies. They cost nothing, so they report no usage.
func Replay(events []event.Event) model.Client {
	p := &player{
		source:  "the replayed run",
		hint:    "that run ended before this step, or this one has taken another course; go on with resume --model",
		replies: map[position]reply{},
	}
	for _, e := range events {
		if m, ok := e.Data.(*event.AssistantMessage); ok {
			stop := cmp.Or(model.Stop(m.StopReason), model.StopEnd)
			message := model.Message{Role: model.Assistant, Text: m.Text, Reasoning: m.Reasoning, Calls: m.ToolCalls}
			p.replies[position{e.Thread, m.Step}] = reply{Reply: model.Reply{Message: message, Stop: stop}}
		}
	}
	return p
}

func (p *player) Stream(ctx context.Context, req model.Request, on func(model.Chunk)) (model.Reply, error) {
	r, ok := p.replies[position{req.Thread, req.Step}]
	if req.Compaction {
		r = reply{Reply: model.Reply{Message: model.Message{Role: model.Assistant, Text: stockSummary}, Stop: model.StopEnd}}
	} else if !ok {
		return model.Reply{}, p.exhausted(req)
	}
	if r.delay > 0 {
		xtime.Sleep(ctx, r.delay)
	}
	if err := ctx.Err(); err != nil {
		return model.Reply{}, err
	}
	r.Calls = slices.Clone(r.Calls) // the caller may mask them in place
	if on != nil {
		announce(r.Reply, on)
	}
	return r.Reply, nil
}

func announce(r model.Reply, on func(model.Chunk)) {
	if r.Reasoning != "" {
		on(model.Chunk{Reasoning: r.Reasoning})
	}
	if r.Text != "" {
		on(model.Chunk{Text: r.Text})
	}
	if r.Stop == model.StopEnd {
		for _, call := range r.Calls {
			on(model.Chunk{Call: &call})
		}
	}
}

func (p *player) exhausted(req model.Request) error {
	message := fmt.Sprintf("the replies have run out: %s has none for step %d", p.source, req.Step)
	if req.Thread != "" {
		message += fmt.Sprintf(" of thread %q", req.Thread)
	}
	return &model.Error{Class: model.Rejected, Message: message, Hint: p.hint}
}

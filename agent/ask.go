package agent

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"agentrun/agent/model"
	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/internal/xtime"
)

const (
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = 30 * time.Second

	// refusal is a class of failure here, since a refusal never enters the history.
	refusal model.Class = "refusal"
)

// listener returns the receiver of one attempt's chunks.
type listener func() func(model.Chunk)

// ask gets a whole reply, from the model in use or else from its fallbacks.
// Its error is a *model.Error only if the request is too long.
func (t *thread) ask(
	ctx context.Context, models *modelChain, req model.Request, tokens int, listen listener,
) (model.Reply, *model.Model, error) {
	for {
		m := models.current()
		reply, err := t.askWithRetries(ctx, m, req, tokens, listen)
		failure, ok := errors.AsType[*model.Error](err)
		if !ok || failure.Class == model.Overflow {
			return reply, m, err
		}
		next := models.markFailed(m)
		switch {
		case next != nil:
			t.record(ctx, &event.Fallback{From: m.ID, To: next.ID, Reason: failure.Message})
		case failure.Class == refusal:
			return reply, m, reason.Refusal.End("%s: %s", m.ID, failure.Message)
		default:
			return reply, m, &event.Ending{
				Status: event.ProviderError, Code: string(failure.Class), Reason: m.ID + ": " + failure.Message, Hint: failure.Hint,
			}
		}
	}
}

func (t *thread) askWithRetries(
	ctx context.Context, m *model.Model, req model.Request, tokens int, listen listener,
) (model.Reply, error) {
	for attempt := 1; ; attempt++ {
		reply, err := t.attempt(ctx, m, req, tokens, listen)
		failure, ok := errors.AsType[*model.Error](err)
		if !ok {
			if err != nil && reply.Usage.Tokens() > 0 { // cancelled, but paid for
				t.record(ctx, &event.RequestFailed{Model: m.ID, Class: "cancelled", Error: err.Error(), Usage: reply.Usage})
			}
			return reply, err
		}

		class, delay := string(failure.Class), cmp.Or(failure.RetryAfter, backoff(attempt))
		retry := failure.Class.Transient() && attempt <= m.MaxRetries
		if deadline, ok := ctx.Deadline(); ok && retry && time.Until(deadline) < delay {
			retry = false
			failure.Message += " (the next try, in " + delay.Round(time.Second/10).String() + ", would come after limits.time)"
		}
		if !retry {
			t.record(ctx, &event.RequestFailed{Model: m.ID, Class: class, Error: failure.Message, Usage: reply.Usage})
			return reply, failure
		}
		if failure.Class == model.RateLimited {
			t.agent.cfg.Pool.pause(m.ID, delay)
		}
		t.record(ctx, &event.Retry{
			Attempt: attempt, Class: class, Error: failure.Message, DelayMS: delay.Milliseconds(), Usage: reply.Usage,
		})
		if !xtime.Sleep(ctx, delay) {
			return model.Reply{}, ctx.Err()
		}
	}
}

// attempt makes one request, if the budget has room for it. The reply's usage
// is filled in and priced, also when the attempt fails.
func (t *thread) attempt(
	ctx context.Context, m *model.Model, req model.Request, tokens int, listen listener,
) (model.Reply, error) {
	// The slot is given back before any tool runs, or a subagent would wait for it for ever.
	release, err := t.agent.cfg.Pool.acquire(ctx, m.ID)
	if err != nil {
		return model.Reply{}, err
	}
	defer release()
	reserved := leastSpending(m, tokens, !req.Compaction)
	if err := t.agent.budget.reserve(reserved); err != nil {
		return model.Reply{}, err
	}
	t.record(ctx, &event.ModelRequest{Step: req.Step, Model: m.ID, EstimatedTokens: tokens, Compaction: req.Compaction})
	t.reserved = reserved
	if err := ctx.Err(); err != nil { // also when the log is full
		return model.Reply{}, err
	}

	streamed, on := 0, listen()
	reply, err := m.Client.Stream(ctx, req, func(chunk model.Chunk) {
		streamed += len(chunk.Text) + len(chunk.Reasoning)
		if chunk.Call != nil {
			streamed += len(chunk.Call.Arguments)
		}
		on(chunk)
	})
	fillInUsage(&reply, tokens, max(streamed, reply.Received), err == nil)
	if reply.Usage.CostUSD == nil && m.Price != nil {
		reply.Usage.CostUSD = new(m.Price.Cost(reply.Usage))
	}

	_, classified := errors.AsType[*model.Error](err)
	switch {
	case err != nil && ctx.Err() != nil:
		err = ctx.Err()
	case err != nil && !classified:
		err = &model.Error{Class: model.Rejected, Message: err.Error()}
	case err == nil && reply.Stop == model.StopRefusal:
		err = &model.Error{
			Class: refusal, Message: "the model refused: " + cmp.Or(clip(t.clean(reply.Text), 1000), "it gave no reason"),
		}
	}
	return reply, err
}

// fillInUsage estimates what the provider bills and didn't report, from the request's size and the bytes received.
func fillInUsage(reply *model.Reply, tokens, received int, whole bool) {
	usage := &reply.Usage
	if usage.InputTokens == 0 && (whole || received > 0) {
		usage.InputTokens, usage.Estimated = tokens, true
		usage.OutputTokens = cmp.Or(usage.OutputTokens, max(tokensIn(received), estimate(reply.Message)))
	}
	// Anthropic reports a token or so as a stream opens, and the true count only at its end.
	if !whole && usage.OutputTokens < tokensIn(received)/2 {
		usage.OutputTokens, usage.Estimated = tokensIn(received), true
	}
}

// backoff doubles, with jitter so that runs which failed together don't return together.
func backoff(attempt int) time.Duration {
	delay := min(maxBackoff, firstBackoff<<min(attempt-1, 10))
	return delay/2 + rand.N(delay/2)
}

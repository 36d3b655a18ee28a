package agent

import (
	"context"
	"sync"
	"time"

	"agentrun/agent/model"
	"agentrun/internal/event"
	"agentrun/internal/reason"
)

// lastRequests is how many requests' worth of a limit is left when the model is told to wrap up.
const lastRequests = 3

// budget is what has been spent against some limits. A run has one for all its threads, retries and compactions.
// It stands within the budget of the attempts that it is one of, and that within its batch's.
type budget struct {
	limits  Limits
	ofBatch bool
	parent  *budget

	mu    sync.Mutex
	spent spending // with the requests that are under way
}

type spending struct {
	steps, tokens int
	cost          float64
}

func (a *spending) add(b spending, times int) {
	a.steps += b.steps * times
	a.tokens += b.tokens * times
	a.cost += b.cost * float64(times)
}

func spendingOf(usage event.Usage) spending {
	spent := spending{tokens: usage.Tokens()}
	if usage.CostUSD != nil {
		spent.cost = *usage.CostUSD
	}
	return spent
}

// charge counts earlier spending, in this budget alone.
func (b *budget) charge(spent spending) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent.add(spent, 1)
}

// apply replaces a reservation with what the event cost. It is one step, or another thread could take the room.
func (b *budget) apply(e event.Event, reserved spending) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent.add(reserved, -1)
	b.spent.add(spendingOf(e.Spent()), 1)
	switch data := e.Data.(type) {
	case *event.AssistantMessage:
		b.spent.steps++
	case *event.UserMessage:
		if data.Kind == event.Prompt && e.Thread == "" {
			b.spent.steps = 0
		}
	}
}

// leastSpending is what a request costs before its reply, if none of it is cached.
func leastSpending(m *model.Model, tokens int, step bool) spending {
	next := spending{tokens: tokens}
	if step {
		next.steps = 1
	}
	if m.Price != nil {
		next.cost = m.Price.Cost(event.Usage{InputTokens: tokens})
	}
	return next
}

// reserve holds room for a request, so that parallel threads can't all take the last of it.
func (b *budget) reserve(next spending) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if ending := b.exceeded(next, 1); ending != nil {
		return ending
	}
	if b.parent != nil {
		if err := b.parent.reserve(next); err != nil {
			return err
		}
	}
	b.spent.add(next, 1)
	return nil
}

func (b *budget) hasStep() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.limits.Steps == 0 || b.spent.steps < b.limits.Steps
}

// exceeded returns the limit that so many more requests would break.
func (b *budget) exceeded(next spending, requests int) *event.Ending {
	total := b.spent
	total.add(next, requests)
	switch limits := b.limits; {
	case limits.Steps > 0 && total.steps > limits.Steps:
		return reason.MaxSteps.End("the model has taken the %d steps of limits.steps", limits.Steps).
			WithHint("resume the run with a higher --max-steps")
	case limits.Tokens > 0 && total.tokens > limits.Tokens:
		return reason.MaxTokens.End("%d tokens are spent, and the next request, of about %d, would pass limits.tokens (%d)",
			b.spent.tokens, next.tokens, limits.Tokens).WithHint("resume the run with a higher --max-tokens")
	case limits.CostUSD > 0 && total.cost > limits.CostUSD && b.ofBatch:
		return reason.MaxBatchCost.End("the batch has spent $%.4f, and the next request would pass its $%g",
			b.spent.cost, limits.CostUSD).WithHint("run the batch again with a higher --max-cost-usd")
	case limits.CostUSD > 0 && total.cost > limits.CostUSD:
		return reason.MaxCost.End("$%.4f is spent, and the next request, of about $%.4f, would pass limits.cost_usd ($%g)",
			b.spent.cost, next.cost, limits.CostUSD).WithHint("resume the run with a higher --max-cost-usd")
	}
	return nil
}

// near names a limit that is about to be reached, if there is one, and says whether it already is.
func (b *budget) near(ctx context.Context, m *model.Model, tokens int) (limit string, reached bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	next := leastSpending(m, tokens, true)
	if ending := b.exceeded(next, lastRequests+1); ending != nil {
		return ending.Code[len("max_"):], b.exceeded(next, 1) != nil
	}
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < b.limits.Time/8 {
		return "time", false
	}
	return "", false
}

package agent

import (
	"context"
	"sync"
	"time"

	"agentrun/internal/event"
)

// Pool is what runs side by side share: a limit on concurrent requests, the
// pause after a rate limit, and a total budget.
type Pool struct {
	slots   chan struct{} // nil if there is no limit
	maxCost float64

	mu        sync.Mutex
	cost      float64
	notBefore map[string]time.Time // by model
}

// NewPool returns a pool. Zero is no limit.
func NewPool(requests int, maxCostUSD float64) *Pool {
	p := &Pool{maxCost: maxCostUSD, notBefore: map[string]time.Time{}}
	if requests > 0 {
		p.slots = make(chan struct{}, requests)
	}
	return p
}

// Charge counts money that was spent before the pool existed.
func (p *Pool) Charge(costUSD float64) { p.add(costUSD) }

// enter waits for a free slot, and for the end of the model's pause.
func (p *Pool) enter(ctx context.Context, modelID string) (leave func(), err error) {
	for {
		leave = func() {}
		if p.slots != nil {
			select {
			case p.slots <- struct{}{}:
				leave = func() { <-p.slots }
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		p.mu.Lock()
		wait := time.Until(p.notBefore[modelID])
		p.mu.Unlock()
		if wait <= 0 {
			return leave, nil
		}
		leave()
		if err := sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
}

// hold keeps everyone's requests from a model that has asked for a pause.
func (p *Pool) hold(modelID string, d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if until := time.Now().Add(d); until.After(p.notBefore[modelID]) {
		p.notBefore[modelID] = until
	}
}

func (p *Pool) reserve(cost float64) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.maxCost > 0 && p.cost+cost > p.maxCost {
		return event.End(event.Limit, "max_batch_cost", "the batch has spent $%.4f, and the next request would pass its $%g", p.cost, p.maxCost).
			WithHint("run the batch again with a higher --max-cost-usd")
	}
	p.cost += cost
	return nil
}

func (p *Pool) settle(usage event.Usage, reserved float64) {
	cost := -reserved
	if usage.CostUSD != nil {
		cost += *usage.CostUSD
	}
	p.add(cost)
}

func (p *Pool) add(cost float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cost += cost
}

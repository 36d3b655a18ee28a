package agent

import (
	"context"
	"sync"
	"time"

	"agentrun/internal/event"
	"agentrun/internal/reason"
)

// Pool is what runs side by side share: a limit on concurrent requests, the
// pause after a rate limit, and a total budget.
type Pool struct {
	slots   chan struct{} // nil if there is no limit
	maxCost float64

	// These are set for a pool that Share made.
	parent    *Pool
	maxTokens int

	mu        sync.Mutex
	spent     spending             // with the requests that are under way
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

// Share returns a pool within p, which may be nil, for runs that share one limits.tokens and one limits.cost_usd.
func (p *Pool) Share(maxTokens int, maxCostUSD float64) *Pool {
	if p == nil {
		p = NewPool(0, 0)
	}
	return &Pool{parent: p, maxTokens: maxTokens, maxCost: maxCostUSD}
}

// Charge counts money that was spent before the pool existed.
func (p *Pool) Charge(costUSD float64) { p.add(spending{cost: costUSD}) }

// ChargeShare counts earlier usage in a pool that Share made, but not in its parent, which has counted it already.
func (p *Pool) ChargeShare(usage event.Usage) { p.add(spendingOf(usage)) }

// acquire waits for a free slot, and for the end of the model's pause.
func (p *Pool) acquire(ctx context.Context, modelID string) (release func(), err error) {
	if p.parent != nil {
		return p.parent.acquire(ctx, modelID)
	}
	for {
		release = func() {}
		if p.slots != nil {
			select {
			case p.slots <- struct{}{}:
				release = func() { <-p.slots }
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		p.mu.Lock()
		wait := time.Until(p.notBefore[modelID])
		p.mu.Unlock()
		if wait <= 0 {
			return release, nil
		}
		release()
		if err := sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
}

// pause keeps everyone's requests from a model that has asked for a pause.
func (p *Pool) pause(modelID string, d time.Duration) {
	if p.parent != nil {
		p.parent.pause(modelID, d)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if until := time.Now().Add(d); until.After(p.notBefore[modelID]) {
		p.notBefore[modelID] = until
	}
}

func (p *Pool) reserve(next spending) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.parent == nil && p.maxCost > 0 && p.spent.cost+next.cost > p.maxCost {
		return reason.MaxBatchCost.End("the batch has spent $%.4f, and the next request would pass its $%g", p.spent.cost, p.maxCost).
			WithHint("run the batch again with a higher --max-cost-usd")
	}
	if p.parent != nil {
		shared := budget{limits: Limits{Tokens: p.maxTokens, CostUSD: p.maxCost}, spent: p.spent}
		if ending := shared.exceeded(next, 1); ending != nil {
			return ending
		}
		if err := p.parent.reserve(next); err != nil {
			return err
		}
	}
	p.spent.add(next, 1)
	return nil
}

// settle counts what a request spent, in place of what was reserved for it.
func (p *Pool) settle(usage event.Usage, reserved spending) {
	change := spendingOf(usage)
	change.add(reserved, -1)
	for ; p != nil; p = p.parent {
		p.add(change)
	}
}

func spendingOf(usage event.Usage) spending {
	spent := spending{tokens: usage.Tokens()}
	if usage.CostUSD != nil {
		spent.cost = *usage.CostUSD
	}
	return spent
}

func (p *Pool) add(spent spending) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spent.add(spent, 1)
}

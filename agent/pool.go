package agent

import (
	"context"
	"sync"
	"time"

	"agentrun/internal/event"
	"agentrun/internal/xtime"
)

// Pool is what runs side by side share: a limit on concurrent requests, the
// pause after a rate limit, and a total budget.
type Pool struct {
	budget budget
	parent *Pool // for a pool that Share made, which leaves the slots and the pauses to it

	slots     chan struct{} // nil if there is no limit
	mu        sync.Mutex
	notBefore map[string]time.Time // by model
}

// NewPool returns a pool. Zero is no limit.
func NewPool(requests int, maxCostUSD float64) *Pool {
	p := &Pool{budget: budget{limits: Limits{CostUSD: maxCostUSD}, ofBatch: true}, notBefore: map[string]time.Time{}}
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
	return &Pool{parent: p, budget: budget{limits: Limits{Tokens: maxTokens, CostUSD: maxCostUSD}, parent: &p.budget}}
}

// Charge counts money that was spent before the pool existed.
func (p *Pool) Charge(costUSD float64) { p.budget.charge(spending{cost: costUSD}) }

// ChargeShare counts earlier usage in a pool that Share made, but not in its parent, which has counted it already.
func (p *Pool) ChargeShare(usage event.Usage) { p.budget.charge(spendingOf(usage)) }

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
		if !xtime.Sleep(ctx, wait) {
			return nil, ctx.Err()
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

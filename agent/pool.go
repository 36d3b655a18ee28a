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

	// Of a share:
	whole     *Pool
	maxTokens int

	mu        sync.Mutex
	cost      float64
	tokens    int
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

// Share returns a pool within p, which may be nil, for runs that have one limits.tokens and one limits.cost_usd between them.
func (p *Pool) Share(maxTokens int, maxCostUSD float64) *Pool {
	if p == nil {
		p = NewPool(0, 0)
	}
	return &Pool{whole: p, maxTokens: maxTokens, maxCost: maxCostUSD}
}

// Charge counts money that was spent before the pool existed.
func (p *Pool) Charge(costUSD float64) { p.add(amount{cost: costUSD}) }

// ChargeShare is Charge for a share. The pool that it is within has counted that already.
func (p *Pool) ChargeShare(usage event.Usage) { p.add(amountOf(usage)) }

// enter waits for a free slot, and for the end of the model's pause.
func (p *Pool) enter(ctx context.Context, modelID string) (leave func(), err error) {
	if p.whole != nil {
		return p.whole.enter(ctx, modelID)
	}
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
	if p.whole != nil {
		p.whole.hold(modelID, d)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if until := time.Now().Add(d); until.After(p.notBefore[modelID]) {
		p.notBefore[modelID] = until
	}
}

func (p *Pool) reserve(next amount) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.whole == nil && p.maxCost > 0 && p.cost+next.cost > p.maxCost {
		return reason.MaxBatchCost.End("the batch has spent $%.4f, and the next request would pass its $%g", p.cost, p.maxCost).
			WithHint("run the batch again with a higher --max-cost-usd")
	}
	if p.whole != nil {
		shared := budget{limits: Limits{Tokens: p.maxTokens, CostUSD: p.maxCost}, spent: amount{tokens: p.tokens, cost: p.cost}}
		if ending := shared.exceeded(next, 1); ending != nil {
			return ending
		}
		if err := p.whole.reserve(next); err != nil {
			return err
		}
	}
	p.cost, p.tokens = p.cost+next.cost, p.tokens+next.tokens
	return nil
}

// settle counts what a request spent, in place of what was reserved for it.
func (p *Pool) settle(usage event.Usage, reserved amount) {
	change := amountOf(usage)
	change.add(reserved, -1)
	for ; p != nil; p = p.whole {
		p.add(change)
	}
}

func amountOf(usage event.Usage) amount {
	spent := amount{tokens: usage.Tokens()}
	if usage.CostUSD != nil {
		spent.cost = *usage.CostUSD
	}
	return spent
}

func (p *Pool) add(spent amount) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cost, p.tokens = p.cost+spent.cost, p.tokens+spent.tokens
}

package drive

import (
	"github.com/coder/acp-go-sdk"

	"agentrun/internal/event"
)

// meter gathers what the agent says that it has spent, until a message of the log takes it.
type meter struct {
	sessionCost *float64 // the session's total so far, if the agent reports one
	unlogged    event.Usage
}

// addCost takes the session's new total.
func (m *meter) addCost(total *acp.Cost) {
	if total == nil || total.Currency != "USD" || total.Amount < 0 {
		return
	}
	added := total.Amount
	if m.sessionCost != nil && added >= *m.sessionCost { // a lower total means that a new process counts from zero
		added -= *m.sessionCost
	}
	if m.unlogged.CostUSD != nil {
		added += *m.unlogged.CostUSD
	}
	m.sessionCost, m.unlogged.CostUSD = &total.Amount, &added
}

// addTokens takes a turn's count. Agents differ in whether input and output
// include the cached and thought tokens, and only the total tells.
func (m *meter) addTokens(turn *acp.Usage) {
	if turn == nil {
		return
	}
	count := func(n *int64) int {
		if n == nil {
			return 0
		}
		return int(max(*n, 0))
	}
	u, total := &m.unlogged, count(&turn.TotalTokens)
	u.InputTokens, u.OutputTokens = count(&turn.InputTokens), count(&turn.OutputTokens)
	u.CachedInputTokens, u.CacheWriteTokens = count(turn.CachedReadTokens), count(turn.CachedWriteTokens)
	if cached := u.CachedInputTokens + u.CacheWriteTokens; u.Tokens()+cached <= total {
		u.InputTokens += cached
	}
	if thoughts := count(turn.ThoughtTokens); u.Tokens()+thoughts <= total {
		u.OutputTokens += thoughts
	}
	if m.sessionCost != nil && u.CostUSD == nil { // the cost of these tokens is logged already
		u.CostUSD = new(0.0)
	}
}

func (m *meter) take() event.Usage {
	usage := m.unlogged
	m.unlogged = event.Usage{}
	return usage
}

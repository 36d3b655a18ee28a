package event

// Usage counts tokens and their price. Its zero value means that nothing was spent.
type Usage struct {
	InputTokens          int      `json:"input_tokens"` // the whole prompt, cached parts included
	CachedInputTokens    int      `json:"cached_input_tokens"`
	CacheWriteTokens     int      `json:"cache_write_tokens,omitempty"`
	HourCacheWriteTokens int      `json:"cache_write_1h_tokens,omitempty"` // of CacheWriteTokens
	OutputTokens         int      `json:"output_tokens"`
	CostUSD              *float64 `json:"cost_usd"`            // nil when a price is unknown
	Estimated            bool     `json:"estimated,omitempty"` // the provider didn't report all of it
}

// Tokens is what limits.tokens counts.
func (u Usage) Tokens() int { return u.InputTokens + u.OutputTokens }

// Plus returns the sum. Tokens of an unknown price make the whole cost unknown.
func (u Usage) Plus(v Usage) Usage {
	sum := Usage{
		InputTokens:          u.InputTokens + v.InputTokens,
		CachedInputTokens:    u.CachedInputTokens + v.CachedInputTokens,
		CacheWriteTokens:     u.CacheWriteTokens + v.CacheWriteTokens,
		HourCacheWriteTokens: u.HourCacheWriteTokens + v.HourCacheWriteTokens,
		OutputTokens:         u.OutputTokens + v.OutputTokens,
		Estimated:            u.Estimated || v.Estimated,
	}
	switch {
	case u.CostUSD != nil && v.CostUSD != nil:
		sum.CostUSD = new(*u.CostUSD + *v.CostUSD)
	case u.CostUSD != nil && v.Tokens() == 0:
		sum.CostUSD = u.CostUSD
	case v.CostUSD != nil && u.Tokens() == 0:
		sum.CostUSD = v.CostUSD
	}
	return sum
}

// Spent returns what the event adds to a run's usage.
func (e Event) Spent() Usage {
	switch data := e.Data.(type) {
	case *AssistantMessage:
		return data.Usage
	case *Retry:
		return data.Usage
	case *RequestFailed:
		return data.Usage
	case *Compaction:
		return data.Usage
	}
	return Usage{}
}

package report

import (
	"fmt"
	"time"

	"agentrun/internal/event"
)

// This file words tokens, money and time.

func describeUsage(u event.Usage) string {
	if u.Tokens() == 0 && u.CostUSD == nil {
		return "no tokens counted"
	}
	in := approxMark(u) + abbreviate(u.InputTokens) + " tokens in"
	if u.CachedInputTokens > 0 {
		in += " (" + abbreviate(u.CachedInputTokens) + " cached)"
	}
	price := cost(u)
	if u.CostUSD == nil {
		price = "cost unknown"
	}
	if u.Estimated {
		price += " (usage estimated)"
	}
	return joined(in+", "+approxMark(u)+abbreviate(u.OutputTokens)+" out", price)
}

func approxMark(u event.Usage) string {
	if u.Estimated {
		return "~"
	}
	return ""
}

func tokens(u event.Usage) string { return approxMark(u) + abbreviate(u.Tokens()) }

func cost(u event.Usage) string {
	switch {
	case u.CostUSD == nil && u.Tokens() == 0:
		return "–"
	case u.CostUSD == nil:
		return "unknown"
	case *u.CostUSD == 0:
		return "$0"
	case *u.CostUSD < 0.0001:
		return "<$0.0001"
	case *u.CostUSD < 0.1:
		return fmt.Sprintf("%s$%.4f", approxMark(u), *u.CostUSD)
	}
	return fmt.Sprintf("%s$%.2f", approxMark(u), *u.CostUSD)
}

func dollars(usd *float64) string {
	if usd == nil {
		return "unknown"
	}
	return cost(event.Usage{CostUSD: usd})
}

func abbreviate[N int | int64](n N) string {
	switch {
	case n < 1000:
		return fmt.Sprint(n)
	case n < 999_950:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	}
	return fmt.Sprintf("%.2fM", float64(n)/1e6)
}

func millis(ms int64) string {
	switch {
	case ms < 1000:
		return fmt.Sprintf("%dms", ms)
	case ms < 9950:
		return fmt.Sprintf("%.1fs", float64(ms)/1000)
	}
	return clock((time.Duration(ms) * time.Millisecond).Round(time.Second))
}

func clock(d time.Duration) string {
	s := int(d.Seconds())
	switch {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	}
	return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
}

// took leaves out times too short to matter.
func took(ms int64) string {
	if ms < 100 {
		return ""
	}
	return millis(ms)
}

package provider

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"agentrun/agent/model"
)

func TestLookUp(t *testing.T) {
	price := func(in, cached, write, out float64) *model.Price {
		return &model.Price{Input: in, CachedInput: cached, CacheWrite: write, Output: out}
	}
	for id, want := range map[string]entry{
		"anthropic/claude-sonnet-4-5":          {window: 200000, maxOutput: 64000, price: price(3, 0.3, 3.75, 15)},
		"anthropic/claude-sonnet-4-5-20250929": {window: 200000, maxOutput: 64000, price: price(3, 0.3, 3.75, 15)},
		"openai/gpt-5-2025-08-07":              {window: 272000, maxOutput: 128000, price: price(1.25, 0.125, 1.25, 10)},
		"openai/gpt-5.4":                       {window: 922000, maxOutput: 128000, price: price(2.5, 0.25, 2.5, 15)},
		"openai/gpt-5.6-sol":                   {window: 922000, maxOutput: 128000, price: price(5, 0.5, 6.25, 30)},
		"openai/gpt-5.5-pro":                   {window: 922000, maxOutput: 128000, price: price(30, 30, 30, 180)},
		"openai/gpt-4o":                        {window: 128000, maxOutput: 8192, noReasoning: true, price: price(2.5, 1.25, 2.5, 10)},
		"google/models/gemini-3.7-flash":       {window: 1048576, maxOutput: 65536, price: price(0.75, 0.075, 0.75, 3.75)},
		"deepseek/deepseek-v4-flash":           {window: 1000000, maxOutput: 384000, noImages: true, price: price(0.14, 0.0028, 0.14, 0.28)},
		"openai/gpt-5-unheard-of":              {},
		"openai/gpt":                           {},
		"openai-compatible/gpt-5":              {},
		"mistral/mistral-large-latest":         {},
	} {
		provider, name, _ := strings.Cut(id, "/")
		if diff := cmp.Diff(want, lookUp(provider, name), cmp.AllowUnexported(entry{}), cmpopts.EquateApprox(0, 1e-9)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", id, diff)
		}
	}
}

func BenchmarkOpen(b *testing.B) {
	for b.Loop() {
		if _, err := Open(Config{Provider: "xai", Name: "grok-4.5", BaseURL: "http://127.0.0.1:1"}, func(string) string { return "dummy" }); err != nil {
			b.Fatal(err)
		}
	}
}

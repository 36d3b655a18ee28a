package catalogue

import (
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"agentrun/agent/model"
	"agentrun/internal/event"
)

func find(c Catalogue, id string) Model {
	provider, name, _ := strings.Cut(id, "/")
	return c.Find(provider, name)
}

func TestFind(t *testing.T) {
	for id, want := range map[string]string{
		"anthropic/claude-sonnet-5-5":            "anthropic/claude-sonnet-5-5",
		"anthropic/claude-sonnet-5-5-20990101":   "anthropic/claude-sonnet-5-5",
		"openai/gpt-6.2-sol-2099-01-01":          "openai/gpt-6.2-sol",
		"google/models/gemini-3.8-flash":         "google/gemini-3.8-flash",
		"mistral/mistral-large-latest":           "mistral/mistral-large-latest",
		"openrouter/anthropic/claude-sonnet-5.5": "anthropic/claude-sonnet-5-5",
		"openai/gpt":                             "",
		"openai/":                                "",
		"openai/gpt-5\t272000":                   "",
		"openai-compatible/gpt-5":                "",
	} {
		if got := find(Catalogue{}, id).ID; got != want {
			t.Errorf("%q: got %q, want %q", id, got, want)
		}
	}
}

func TestEveryRowIsWhole(t *testing.T) {
	for line := range strings.Lines(table) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		m := parseRow(line)
		if got := formatRow(m); got != line {
			t.Errorf("the row %q reads as %q", line, got)
		}
	}
}

// A task with limits.cost_usd doesn't load without a price, and an old task must load.
func TestReleasedModelsKeepAPrice(t *testing.T) {
	ids, err := os.ReadFile("testdata/released.txt")
	if err != nil || len(ids) == 0 {
		t.Fatal("no list of released models:", err)
	}
	for id := range strings.FieldsSeq(string(ids)) {
		if m := find(Catalogue{}, id); m.Price == nil || m.Window == 0 {
			t.Errorf("%s has no price or no window", id)
		}
	}
}

// Even a date still to come counts, so that this test doesn't depend on the day.
func TestNothingNamesARetiredModel(t *testing.T) {
	name := regexp.MustCompile(`\b(?:(\w+)/)?((?:claude|gpt|gemini|grok|deepseek|[a-z]+stral|o\d)(?:[.-]?[a-z0-9]+)*)`)
	root, named := os.DirFS("../.."), 0
	err := fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if slices.Contains([]string{".git", "testdata", "node_modules"}, entry.Name()) && entry.IsDir() {
			return fs.SkipDir
		}
		if !slices.Contains([]string{".md", ".yaml", ".yml", ".go"}, filepath.Ext(path)) || strings.HasSuffix(path, "_test.go") {
			return nil
		}
		text, err := fs.ReadFile(root, path)
		for _, match := range name.FindAllStringSubmatch(string(text), -1) {
			providers := []string{match[1]}
			if match[1] == "" && strings.Contains(match[2], "-") {
				providers = []string{"anthropic", "openai", "google", "xai", "deepseek", "mistral"}
			}
			for _, provider := range providers {
				m := Catalogue{}.Find(provider, match[2])
				if m.ID != "" {
					named++
				}
				if m.Retires != "" || m.Is(Unlisted) && provider != "openrouter" {
					t.Errorf("%s names %s, which is retired or soon will be; its successor is %q", path, match[0], m.Successor)
				}
			}
		}
		return err
	})
	if err != nil || named < 10 {
		t.Errorf("found %d names of models: %v", named, err)
	}
}

const liteLLM = `{
	"sample_spec": {"litellm_provider": "one of many", "max_input_tokens": "a number"},
	"gemini/tiered": {"litellm_provider": "gemini", "mode": "chat", "supports_function_calling": true,
		"max_input_tokens": 1000000, "deprecation_date": "2020-01-01", "successor_model": "gemini/next",
		"input_cost_per_token": 5e-06, "output_cost_per_token": 3e-05, "cache_read_input_token_cost": 5e-07,
		"cache_creation_input_token_cost": 6e-06, "cache_creation_input_token_cost_above_1hr": 1e-05,
		"input_cost_per_token_above_272k_tokens": 1e-05, "output_cost_per_token_above_272k_tokens": 4.5e-05,
		"input_cost_per_token_above_272k_tokens_flex": 1},
	"gemini/next": {"litellm_provider": "gemini", "mode": "chat", "supports_function_calling": true,
		"deprecation_date": "2021-01-01", "successor_model": "gemini/last"},
	"claude-sonnet-5-5": {"litellm_provider": "anthropic", "mode": "chat", "input_cost_per_token": 0},
	"speaker": {"litellm_provider": "openai", "mode": "audio_speech", "supports_function_calling": true}
}`

func withFile(t *testing.T, text string) (Catalogue, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "models")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv(Variable, path)
	return Current([]string{"anthropic", "local"})
}

func TestLiteLLMsPricesAndSuccessors(t *testing.T) {
	c, err := withFile(t, liteLLM)
	if err != nil {
		t.Fatal(err)
	}
	m := find(c, "google/tiered")
	for want, usage := range map[float64]event.Usage{
		1.66: {InputTokens: 272_000, OutputTokens: 10_000},
		5.45: {InputTokens: 500_000, OutputTokens: 10_000},
		0.5:  {InputTokens: 500_000, CachedInputTokens: 500_000},
		0.8:  {InputTokens: 100_000, CacheWriteTokens: 100_000, HourCacheWriteTokens: 50_000},
	} {
		if got := m.Price.Cost(usage); math.Abs(got-want) > 1e-9 {
			t.Errorf("%+v costs $%g, want $%g", usage, got, want)
		}
	}
	for year, want := range map[int]string{2020: "google/next", 2022: "google/last"} {
		if got := c.Successor(m, time.Date(year, 6, 1, 0, 0, 0, 0, time.UTC)); got != want {
			t.Errorf("in %d the successor is %q, want %q", year, got, want)
		}
	}
	if find(c, "google/next").Price != nil || find(c, "openai/speaker").ID != "" {
		t.Error("a missing price was taken for zero, or a speech model for one that calls tools")
	}
}

func TestRegenerateLosesNoModelAndNoPrice(t *testing.T) {
	text, err := Regenerate([]byte(liteLLM), "a test")
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range (Catalogue{}).All() {
		_, row, found := strings.Cut(text, "\n"+m.ID+"\t")
		row, _, _ = strings.Cut(row, "\n")
		if !found || !strings.HasSuffix(row, "\t"+formatPrice(m.Price)) {
			t.Errorf("%s became %q", m.ID, row)
		}
	}
}

func TestAdditions(t *testing.T) {
	c, err := withFile(t, "\ufefflocal/m: {context_window: 9, price: {input: 1, output: 2}, retires: 2030-01-31}\r\n"+
		"anthropic/claude-sonnet-5-5: {context_window: 7}\r\n")
	if err != nil {
		t.Fatal(err)
	}
	want := model.Price{Input: 1, CachedInput: 1, CacheWrite: 1, HourCacheWrite: 1, Output: 2}
	if m := find(c, "local/m"); m.Window != 9 || *m.Price != want || m.Retires != "2030-01-31" {
		t.Errorf("got %+v", m)
	}
	if m := find(c, "anthropic/claude-sonnet-5-5"); m.Window != 7 || m.Price == nil || !m.Is(NoTemperature) {
		t.Errorf("a correction lost what was known: %+v", m)
	}

	for text, want := range map[string]string{
		"local/m: {window: 9}":                       "line 1: unknown key window",
		"local/m: {context_window: many}":            "line 1: the value is of the wrong kind",
		"local/m: {}\n---\nlocal/n: {}":              "second YAML document",
		"[local/m]":                                  "wrong kind",
		"m: {}":                                      "PROVIDER/NAME",
		"lokal/m: {}":                                "PROVIDER/NAME",
		"local/m: {context_window: -1}":              "negative",
		"local/m: {context_window: 1.5}":             "line 1: 1.5 is not a whole number",
		"local/m:\n  max_output_tokens: 0.5":         "line 2: 0.5 is not a whole number",
		"local/m: {retires: soon}":                   "not a date",
		"local/m: {price: {input: 1}}":               "needs input and output",
		"local/m: {price: {input: .nan, output: 1}}": "not a price",
		`{"m": {"litellm_provider": "openai"`:        "unexpected end",
	} {
		if _, err := withFile(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q in it", text, err, want)
		}
	}
}

func TestAWholeNumberMayBeWrittenAsAFloat(t *testing.T) {
	c, err := withFile(t, "local/m: {context_window: 1.28e5, max_output_tokens: 8192.0}")
	if m := find(c, "local/m"); err != nil || m.Window != 128_000 || m.MaxOutput != 8192 {
		t.Errorf("got %+v, %v", m, err)
	}
}

func BenchmarkFind(b *testing.B) {
	for b.Loop() {
		Catalogue{}.Find("xai", "grok-4.5")
	}
}

package catalogue

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"agentrun/agent/model"
)

// liteEntry is one model in LiteLLM's table. Its keys are no fixed set: a tier's name holds its threshold.
type liteEntry map[string]json.RawMessage

// field returns the value of a key, or nil if it is missing or of another type.
func field[T any](e liteEntry, key string) *T {
	var value *T
	if json.Unmarshal(e[key], &value) != nil {
		return nil
	}
	return value
}

func (e liteEntry) text(key string) string { return *cmp.Or(field[string](e, key), new("")) }
func (e liteEntry) count(key string) int   { return max(0, *cmp.Or(field[int](e, key), new(0))) }

// says returns a flag, or otherwise if the entry leaves it out.
func (e liteEntry) says(key string, otherwise bool) bool {
	return *cmp.Or(field[bool](e, key), &otherwise)
}

// ourProvider translates LiteLLM's name for a model's provider, or returns "" if agentrun can't reach it there.
func ourProvider(theirs, name string) string {
	plain := !strings.Contains(name, "/") && !strings.HasSuffix(name, "@default")
	switch theirs {
	case "bedrock":
		if plain && strings.Contains(name, "anthropic.claude") {
			return theirs
		}
	case "vertex_ai":
		if plain && (strings.HasPrefix(name, "claude") || strings.HasPrefix(name, "gemini")) {
			return "vertex"
		}
	case "gemini":
		return "google"
	case "anthropic", "azure", "deepseek", "groq", "mistral", "openai", "openrouter", "xai":
		return theirs
	}
	return ""
}

// readLiteLLM takes from LiteLLM's table the models that can call tools at one of our providers.
func readLiteLLM(data []byte) (map[string]Model, error) {
	var entries map[string]json.RawMessage
	if err := json.Unmarshal(data, &entries); err != nil {
		return nil, err
	}
	models := map[string]Model{}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		var e liteEntry
		if json.Unmarshal(entries[key], &e) != nil {
			continue
		}
		// The table splits each cloud into families, such as bedrock_converse and vertex_ai-anthropic_models.
		theirs, _, _ := strings.Cut(strings.TrimSuffix(e.text("litellm_provider"), "_converse"), "-")
		name, prefixed := strings.CutPrefix(key, theirs+"/")
		provider := ourProvider(theirs, name)
		id := provider + "/" + name
		_, known := models[id]
		switch {
		case provider == "", strings.ContainsAny(name, " \t\n"), known && !prefixed:
		case !slices.Contains([]string{"chat", "responses"}, e.text("mode")):
		case !e.says("supports_function_calling", builtIn(id).ID != ""):
		case strings.HasPrefix(name, "ft:"), provider == "azure" && strings.Contains(name, "/"): // no name that an API takes
		default:
			models[id] = e.model(id, theirs)
		}
	}
	if len(models) == 0 {
		return nil, errors.New("it has no model of a provider that agentrun knows")
	}
	return models, nil
}

// model reads an entry. What the entry doesn't say is kept from the built-in table.
func (e liteEntry) model(id, theirProvider string) Model {
	old := builtIn(id)
	provider, _, _ := strings.Cut(id, "/")
	m := Model{
		ID:        id,
		Window:    cmp.Or(e.count("max_input_tokens"), old.Window),
		MaxOutput: cmp.Or(e.count("max_output_tokens"), old.MaxOutput),
		Price:     cmp.Or(e.price(id), old.Price),
	}
	if date := e.text("deprecation_date"); isDate(date) {
		m.Retires = date
	}
	if next := e.text("successor_model"); next != "" && !strings.ContainsAny(next, " \t\n") {
		next = strings.TrimPrefix(next, "azure_ai/") // the same deployment, by another of LiteLLM's routes
		m.Successor = provider + "/" + strings.TrimPrefix(next, theirProvider+"/")
	}
	// For some GPT models the table gives the whole window, of which the output's share can't hold input.
	openAI := provider == "openai" || provider == "azure"
	if openAI && (m.Window == 400_000 || m.Window == 1_050_000) {
		m.Window -= m.MaxOutput
	}

	mark := func(trait Trait, has bool) {
		if has {
			m.Traits = append(m.Traits, trait)
		}
	}
	mark(NoImages, !e.says("supports_vision", !old.Is(NoImages)))
	mark(NoReasoning, !e.says("supports_reasoning", !openAI && !old.Is(NoReasoning)))
	if provider == "anthropic" || provider == "bedrock" || strings.HasPrefix(id, "vertex/claude") {
		mark(NoTemperature, !e.says("supports_sampling_params", true))
		mark(NoXHigh, e.says("supports_adaptive_thinking", false) && !e.says("supports_xhigh_reasoning_effort", false) &&
			e.says("supports_legacy_thinking", false))
		mark(AlwaysThinks, e.says("thinking_always_on", false))
		mark(BetweenTools, e.says("supports_between_tools_thinking", false))
	}
	return m
}

func isDate(text string) bool {
	_, err := time.Parse(time.DateOnly, text)
	return err == nil
}

// price returns nil for an unknown price, which the table may also write as zero.
func (e liteEntry) price(id string) *model.Price {
	base := e.tier("", model.Price{})
	if base.Input+base.Output == 0 && !strings.HasSuffix(id, ":free") {
		return nil
	}
	threshold := regexp.MustCompile(`^input_cost_per_token(_above_(\d{1,5})k_tokens)$`)
	suffixes := map[int]string{}
	for key := range e {
		if match := threshold.FindStringSubmatch(key); match != nil {
			thousands, _ := strconv.Atoi(match[2])
			suffixes[thousands*1000] = match[1]
		}
	}
	last := base
	for _, above := range slices.Sorted(maps.Keys(suffixes)) {
		last.LongAbove, last.Long = above, e.tier(suffixes[above], *last)
		last = last.Long
	}
	return base
}

// tier reads the prices whose keys end in suffix. A cache price that is missing keeps its ratio to the input's.
func (e liteEntry) tier(suffix string, below model.Price) *model.Price {
	perMillion := func(key string, otherwise float64) float64 {
		if cost := field[float64](e, key+suffix); cost != nil && *cost > 0 {
			otherwise = *cost * 1e6
		}
		return math.Round(otherwise*1e6) / 1e6
	}
	p := &model.Price{
		Input:  perMillion("input_cost_per_token", below.Input),
		Output: perMillion("output_cost_per_token", below.Output),
	}
	scaled := func(price float64) float64 {
		if below.Input == 0 {
			return p.Input
		}
		return price * p.Input / below.Input
	}
	p.CachedInput = perMillion("cache_read_input_token_cost", scaled(below.CachedInput))
	p.CacheWrite = perMillion("cache_creation_input_token_cost", scaled(below.CacheWrite))
	p.HourCacheWrite = perMillion("cache_creation_input_token_cost_above_1hr",
		max(p.CacheWrite, scaled(below.HourCacheWrite)))
	return p
}

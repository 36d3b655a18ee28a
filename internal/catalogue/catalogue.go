// Package catalogue knows hosted models: their windows, prices, limits and retirement dates.
// It is a table in the binary, to which the file that AGENTRUN_MODELS names may add.
package catalogue

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"agentrun/agent/model"
)

// Model is what is known of a model. Its zero value knows nothing.
type Model struct {
	ID                string // provider/name
	Window, MaxOutput int    // in tokens
	Traits            []Trait
	Price             *model.Price
	Retires           string // a date as 2006-01-02, or ""
	Successor         string // an ID, or ""
}

// Trait is a way in which a model departs from the usual.
type Trait string

// The traits, as the table spells them.
const (
	NoImages      Trait = "no-images"
	NoReasoning   Trait = "no-reasoning"
	NoTemperature Trait = "no-temperature"
	NoXHigh       Trait = "no-xhigh"      // it takes an effort, but not that one
	AlwaysThinks  Trait = "always-thinks" // its reasoning can't be turned off
	BetweenTools  Trait = "between-tools" // but it can be kept to between tool calls
	Unlisted      Trait = "unlisted"      // the source no longer has it, so its row is from an earlier one
)

// Is reports whether the model has the trait.
func (m Model) Is(trait Trait) bool { return slices.Contains(m.Traits, trait) }

// RetiredAt reports whether the model's retirement date has come by then.
func (m Model) RetiredAt(t time.Time) bool {
	return m.Retires != "" && m.Retires <= t.UTC().Format(time.DateOnly)
}

// Catalogue is the built-in table, with a user's additions. Its zero value has none.
type Catalogue struct{ added map[string]Model }

// Find looks a model up by its name, or by that name without its date.
func (c Catalogue) Find(provider, name string) Model {
	name = strings.TrimPrefix(name, "models/") // as Google lists them
	switch provider {
	case "bedrock", "vertex": // an ARN or a publisher may come before the name
		name = strings.TrimSuffix(name[strings.LastIndexByte(name, '/')+1:], "@default")
	}
	for _, id := range []string{provider + "/" + name, provider + "/" + undated(name)} {
		if m := c.get(id); m.ID != "" {
			return m
		}
	}
	// OpenRouter charges the makers' list prices, and reports what each reply really cost.
	switch maker, own, _ := strings.Cut(name, "/"); {
	case provider != "openrouter":
	case maker == "anthropic":
		return resold(c.Find(maker, strings.ReplaceAll(own, ".", "-")))
	case maker == "openai", maker == "google":
		return resold(c.Find(maker, own))
	}
	return Model{}
}

// resold drops what holds only at the maker's own service.
func resold(m Model) Model {
	return Model{ID: m.ID, Window: m.Window, MaxOutput: m.MaxOutput, Price: m.Price}
}

func (c Catalogue) get(id string) Model {
	if m, ok := c.added[id]; ok {
		return m
	}
	return builtIn(id)
}

// All lists the models by ID.
func (c Catalogue) All() []Model {
	all := map[string]Model{}
	for line := range strings.Lines(table) {
		if !strings.HasPrefix(line, "#") {
			m := parseRow(line)
			all[m.ID] = m
		}
	}
	maps.Copy(all, c.added)
	return slices.SortedFunc(maps.Values(all), func(a, b Model) int { return cmp.Compare(a.ID, b.ID) })
}

// Successor names the model to move to: the first in m's line that is not retired by then, or "".
func (c Catalogue) Successor(m Model, by time.Time) string {
	seen := map[string]bool{m.ID: true}
	for id := m.Successor; id != "" && !seen[id]; id = m.Successor {
		seen[id] = true
		m = c.get(id)
		if !m.RetiredAt(by) {
			return id
		}
	}
	return ""
}

// undated strips -20250929 or -2025-09-29.
func undated(name string) string {
	i := strings.LastIndex(name, "-20")
	if i < 0 {
		return name
	}
	digits := strings.ReplaceAll(name[i:], "-", "")
	if len(digits) != 8 || strings.Trim(digits, "0123456789") != "" {
		return name
	}
	return name[:i]
}

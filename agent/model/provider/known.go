package provider

import (
	"cmp"
	"fmt"
	"time"

	"agentrun/agent/model/internal/messages"
	"agentrun/agent/model/internal/wire"
	"agentrun/internal/catalogue"
)

const (
	defaultOutputTokens = 32000
	// deepOutputTokens is the least that Anthropic advises for the two highest efforts.
	deepOutputTokens = 64000
	// retirementNotice is how long before a model retires its tasks are warned.
	retirementNotice = 30 * 24 * time.Hour
)

// models returns the catalogue. If the user's file is faulty, which Check and Open report, it is the built-in one.
func models() catalogue.Catalogue {
	c, _ := catalogue.Current(Names())
	return c
}

// Priced reports whether the model's price is known.
func Priced(cfg Config) bool {
	r, _ := find(cfg)
	return cfg.Price != nil || r.free || models().Find(r.name, cfg.Name).Price != nil
}

// Warnings says what the author of a valid Config should know: that its model is retired, or takes other settings.
func Warnings(cfg Config) []string {
	known := models().Find(cfg.Provider, cfg.Name)
	_, warnings := fitSettings(cfg, known)
	if warning := retirement(cfg, known, time.Now()); warning != "" {
		warnings = append(warnings, warning)
	}
	for i := range warnings {
		warnings[i] = cfg.Provider + "/" + cfg.Name + " " + warnings[i]
	}
	return warnings
}

func retirement(cfg Config, known catalogue.Model, now time.Time) string {
	soon := now.Add(retirementNotice)
	advice := "agentrun models lists current ones"
	if next := models().Successor(known, soon); next != "" {
		advice = "its successor is " + next
	}
	switch {
	case known.RetiredAt(now):
		return "was retired on " + known.Retires + "; " + advice
	case known.RetiredAt(soon):
		return "retires on " + known.Retires + "; " + advice
	case known.Is(catalogue.Unlisted) && cfg.Provider != "openrouter": // the source lists few of OpenRouter's models
		return "is no longer in the catalogue's source, so it may be retired; " + advice
	}
	return ""
}

// fitSettings turns the task's settings into those that the model takes, and says where they differ.
// They are not refused, because one task may serve several models, and an old task must still load.
func fitSettings(cfg Config, known catalogue.Model) (s wire.Settings, changes []string) {
	s = wire.Settings{
		Model: cfg.Name, MaxOutputTokens: cfg.MaxOutputTokens, Temperature: cfg.Temperature,
		Effort: cfg.Reasoning, ExtraBody: cfg.ExtraBody,
	}
	if known.Is(catalogue.NoTemperature) && s.Temperature != nil {
		s.Temperature = nil
		changes = append(changes, "takes no temperature, so none is sent")
	}
	switch {
	case s.Effort == "none" && known.Is(catalogue.BetweenTools):
		s.Effort = messages.BetweenTools
	case s.Effort == "none" && known.Is(catalogue.AlwaysThinks):
		s.Effort = "low"
		changes = append(changes, "always reasons, so reasoning: none is sent as low")
	case s.Effort == "xhigh" && known.Is(catalogue.NoXHigh):
		s.Effort = "high"
		changes = append(changes, "has no reasoning: xhigh, so it is sent as high")
	}
	if r, _ := find(cfg); len(r.apis) == 0 || r.apis[0] != apiMessages {
		return s, changes
	}

	// This API requires an output limit, which the model's reasoning counts against.
	deep := messages.ThinksDeeply(s)
	s.MaxOutputTokens = cmp.Or(cfg.MaxOutputTokens, outputLimit(cfg, known, deep))
	if deep && s.MaxOutputTokens < deepOutputTokens {
		changes = append(changes, fmt.Sprintf(
			"may be cut off mid-thought: reasoning: %s wants max_output_tokens of %d or more, not %d",
			s.Effort, deepOutputTokens, s.MaxOutputTokens))
	}
	return s, changes
}

// outputLimit leaves most of a small window to the prompt.
func outputLimit(cfg Config, known catalogue.Model, deep bool) int {
	limit := min(defaultOutputTokens, cmp.Or(known.MaxOutput, defaultOutputTokens))
	if deep {
		limit = cmp.Or(known.MaxOutput, deepOutputTokens)
	}
	if cfg.ContextWindow > 0 {
		limit = min(limit, max(2048, cfg.ContextWindow/5))
	}
	return limit
}

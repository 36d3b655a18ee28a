package wire

import (
	"encoding/json"
	"slices"
)

// Settings are a task's choices, which each format spells in its own way.
type Settings struct {
	Model           string
	MaxOutputTokens int // 0 leaves it to the server
	Temperature     *float64
	Effort          string
	ExtraBody       json.RawMessage // a merge patch for each request
}

// Overrides reports whether ExtraBody sets or removes any of the keys.
func (s Settings) Overrides(keys ...string) bool {
	var extra object
	_ = json.Unmarshal(s.ExtraBody, &extra) // There may be none.
	return slices.ContainsFunc(keys, func(key string) bool { return extra[key] != nil })
}

// OutputLimit returns the limit that is sent under one of the keys, or 0 if that is not known.
func (s Settings) OutputLimit(keys ...string) int {
	if s.Overrides(keys...) {
		return 0
	}
	return s.MaxOutputTokens
}

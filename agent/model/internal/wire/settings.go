package wire

import "encoding/json"

// Settings are a task's choices, which each format spells in its own way.
type Settings struct {
	Model           string
	MaxOutputTokens int // 0 leaves it to the server
	Temperature     *float64
	Effort          string
	ExtraBody       json.RawMessage // a merge patch for each request
}

// Overrides reports whether ExtraBody sets or removes the key.
func (s Settings) Overrides(key string) bool {
	var extra object
	_ = json.Unmarshal(s.ExtraBody, &extra) // There may be none.
	return extra[key] != nil
}

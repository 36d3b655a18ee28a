package wire

import "encoding/json"

// Settings are a task's choices, which each format spells in its own way.
type Settings struct {
	Model           string
	MaxOutputTokens int // 0 leaves it to the server
	Temperature     *float64
	Effort          string
	ExtraBody       json.RawMessage
}

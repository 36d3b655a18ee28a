// Package plainjson writes JSON that leaves <, > and & as they are, since people and models read it.
package plainjson

import (
	"encoding/json"
	"io"
	"strings"
)

// NewEncoder is json.NewEncoder without the escapes for HTML.
func NewEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// String returns the value's JSON, or "" if it has none.
func String(value any) string {
	var text strings.Builder
	_ = NewEncoder(&text).Encode(value) // a failure writes nothing
	return strings.TrimSuffix(text.String(), "\n")
}

package chat

import (
	"encoding/json"
	"strings"

	"agentrun/agent/model/internal/wire"
)

// details puts OpenRouter's reasoning_details together again. A block streams
// as fragments, and its signature covers the whole text.
type details struct{ blocks []*detail }

type detail struct {
	fields  map[string]json.RawMessage
	textKey string // "" for a block that comes whole
	text    strings.Builder
}

// add takes a fragment, and returns its readable text.
func (d *details) add(raw json.RawMessage) (text string) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(raw, &fields) != nil || fields == nil {
		return ""
	}
	var textKey string
	switch string(fields["type"]) {
	case `"reasoning.text"`:
		textKey = "text"
	case `"reasoning.summary"`:
		textKey = "summary"
	}
	_ = json.Unmarshal(fields[textKey], &text) // absent beside a signature

	if len(d.blocks) == 0 || !d.blocks[len(d.blocks)-1].takes(textKey, fields) {
		d.blocks = append(d.blocks, &detail{fields: fields, textKey: textKey})
	}
	block := d.blocks[len(d.blocks)-1]
	block.text.WriteString(text)
	for key, value := range fields {
		if !filled(block.fields[key]) {
			block.fields[key] = value
		}
	}
	return text
}

func (b *detail) takes(textKey string, fields map[string]json.RawMessage) bool {
	sameBlock := textKey != "" && textKey == b.textKey && string(fields["index"]) == string(b.fields["index"])
	return sameBlock && !filled(b.fields["signature"])
}

func filled(value json.RawMessage) bool { return wire.Present(value) && string(value) != `""` }

func (d *details) list() []json.RawMessage {
	var out []json.RawMessage
	for _, block := range d.blocks {
		if block.text.Len() > 0 {
			block.fields[block.textKey] = wire.Marshal(block.text.String())
		}
		out = append(out, wire.Marshal(block.fields))
	}
	return out
}

package wire

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"agentrun/agent/model"
	"agentrun/internal/event"
)

// Stand-ins for content that servers refuse to find empty.
const (
	NoReply  = "(no reply)"
	goOn     = "Continue."
	noOutput = "(no output)"
	noText   = "(empty message)"
	noImage  = "[An image was left out: this model cannot take it.]"
)

// prepare returns a copy of the request that any server accepts. What it makes
// of a message depends only on earlier ones, so equal prefixes stay equal, and
// it is the same after a trip through the log.
func (c *Client) prepare(req model.Request) model.Request {
	req.System = validUTF8(req.System)
	req.Tools = slices.Clone(req.Tools)
	for i := range req.Tools {
		tool := &req.Tools[i]
		if !Present(tool.Schema) {
			tool.Schema = json.RawMessage(`{"type":"object","properties":{}}`)
		}
		tool.Description, tool.Schema = validUTF8(tool.Description), flatSchema(tool.Schema)
	}

	req.Messages = c.prepareHistory(req.Messages)
	return req
}

func (c *Client) prepareHistory(history []model.Message) []model.Message {
	out := make([]model.Message, 0, len(history)+1)
	taken := make(map[string]bool, len(history))
	var unanswered []event.ToolCall
	for i, m := range history {
		m.Text = validUTF8(m.Text)
		c.dropImages(&m)
		switch m.Role {
		case model.Assistant:
			if m.Opaque != nil && (m.Opaque.Origin != c.Origin || c.rejected.has(m.Opaque.Data)) {
				m.Opaque = nil
			}
			m.Calls = c.prepareCalls(m.Calls, taken)
			unanswered = m.Calls
		case model.Tool:
			if len(unanswered) > 0 {
				m.CallID, unanswered = unanswered[0].ID, unanswered[1:]
			}
			if Blank(m.Text) {
				m.Text = noOutput
			}
		case model.User:
			if Blank(m.Text) && len(m.Images) == 0 {
				m.Text = noText
			}
		}
		out = append(out, m)
		// A server takes a reply that nothing answers only if it paused that reply itself.
		answered := len(m.Calls) > 0 || i+1 < len(history) && history[i+1].Role != model.Assistant
		if m.Role == model.Assistant && !answered && !ReadOpaque[Layout](m).Paused {
			out = append(out, model.Message{Role: model.User, Text: goOn})
		}
	}
	return out
}

// ReadOpaque returns a message's opaque data, or the zero value if it has none that can be read.
func ReadOpaque[T any](m model.Message) (data T) {
	if m.Opaque != nil && json.Unmarshal(m.Opaque.Data, &data) != nil {
		return *new(T)
	}
	return data
}

func (c *Client) dropImages(m *model.Message) {
	if len(m.Images) == 0 {
		return
	}
	kept := slices.DeleteFunc(slices.Clone(m.Images), func(image event.Image) bool {
		return c.NoImages || c.rejected.has(image.Data)
	})
	if len(kept) < len(m.Images) {
		m.Text = strings.TrimPrefix(m.Text+"\n"+noImage, "\n")
	}
	m.Images = kept
}

func (c *Client) prepareCalls(calls []event.ToolCall, taken map[string]bool) []event.ToolCall {
	calls = slices.Clone(calls)
	for i := range calls {
		call := &calls[i]
		if taken[call.ID] || !c.Format.ValidID(call.ID) {
			call.ID = derivedID(validUTF8(call.ID)+"/"+strconv.Itoa(len(taken)), taken)
		}
		taken[call.ID] = true
		if !IsName(call.Name) {
			call.Name = "unknown_tool"
		}
		// The call's result tells the model what was wrong with them.
		call.Arguments = validUTF8(call.Arguments)
		if !IsObject([]byte(call.Arguments)) {
			call.Arguments = "{}"
		}
	}
	return calls
}

// derivedID returns nine letters and digits, which every API takes, that depend only on its arguments.
func derivedID(seed string, taken map[string]bool) string {
	const alphabet = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	for sum := sha256.Sum256([]byte(seed)); ; sum = sha256.Sum256(sum[:]) {
		var id [9]byte
		for i := range id {
			id[i] = alphabet[int(sum[i])%len(alphabet)]
		}
		if !taken[string(id[:])] {
			return string(id[:])
		}
	}
}

// IsName reports whether s matches [A-Za-z0-9_-]{1,64}.
func IsName(s string) bool {
	return s != "" && len(s) <= 64 && !strings.ContainsFunc(s, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
	})
}

// validUTF8 replaces each bad byte, as the log's encoder does.
func validUTF8(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return string([]rune(s))
}

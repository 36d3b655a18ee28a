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
	Continue = "Continue."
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

	req.Messages = slices.Clone(req.Messages)
	taken := make(map[string]bool, len(req.Messages))
	var unanswered []event.ToolCall
	for i := range req.Messages {
		m := &req.Messages[i]
		m.Text = validUTF8(m.Text)
		c.dropImages(m)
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
	}
	return req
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

// Unprompted reports whether nothing answers the assistant's message at i, as
// after a pause. Few servers take that, so a format puts Continue after it.
func Unprompted(history []model.Message, i int) bool {
	return len(history[i].Calls) == 0 && (i+1 == len(history) || history[i+1].Role == model.Assistant)
}

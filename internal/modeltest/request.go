package modeltest

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"net/http"
	"slices"
	"strings"
)

// The formats, as Request.Format and a task's api key name them.
const (
	Chat      = "chat"
	Responses = "responses"
	Messages  = "messages"
)

// Request is what a client sent, in the same shape for every format.
type Request struct {
	Number   int // from 1, in order of arrival
	Format   string
	Model    string
	System   string
	Tools    []string // their names
	Messages []Message
	Tokens   int // the prompt's size: a token for each four bytes of Body

	URL      string // path and query
	Header   http.Header
	Body     []byte
	Rejected string // why the server refused it, if it did

	fixed, history []byte // the raw JSON that must repeat
	digest         hash.Hash
	lastReply      string // the digest before the last assistant message
}

// Message is one entry of a history. Each tool result is a message of its own.
type Message struct {
	Role      string // user, assistant or tool
	Text      string
	Images    int
	Reasoning string
	Calls     []Call // with ID, Tool and Arguments
	CallID    string
	IsError   bool // only Messages says so
}

// Last returns the newest message.
func (r Request) Last() Message {
	if len(r.Messages) == 0 {
		return Message{}
	}
	return r.Messages[len(r.Messages)-1]
}

// Step is the number of the reply that is asked for: one more than the assistant's messages.
func (r Request) Step() int {
	step := 1
	for _, m := range r.Messages {
		if m.Role == "assistant" {
			step++
		}
	}
	return step
}

// Contains reports whether the system prompt or any message holds the text.
func (r Request) Contains(text string) bool {
	return strings.Contains(r.System, text) ||
		slices.ContainsFunc(r.Messages, func(m Message) bool { return strings.Contains(m.Text, text) })
}

// Extends returns an error unless the request repeats the earlier one's model,
// system prompt, tools and history byte for byte, cache breakpoints aside.
func (r Request) Extends(earlier Request) error {
	before, after := uncached(earlier.fixed), uncached(r.fixed)
	if bytes.Equal(before, after) {
		// The earlier one's last message may have grown since.
		before, after = bytes.TrimRight(uncached(earlier.history), `"]}`), uncached(r.history)
		if bytes.HasPrefix(after, before) {
			return nil
		}
	}
	at := 0
	for at < min(len(before), len(after)) && before[at] == after[at] {
		at++
	}
	around := func(b []byte) []byte { return b[max(0, at-60):min(len(b), at+60)] }
	return fmt.Errorf("request %d changes the prefix of request %d:\n was …%s…\n now …%s…",
		r.Number, earlier.Number, around(before), around(after))
}

func uncached(raw []byte) []byte {
	return bytes.ReplaceAll(raw, []byte(`,"cache_control":{"type":"ephemeral"}`), nil)
}

// begin notes the bytes that later requests must repeat: those that stand before the history, and the history.
func (r *Request) begin(model string) {
	var raw struct{ System, Instructions, Tools, Messages, Input json.RawMessage }
	_ = json.Unmarshal(r.Body, &raw) // the format has decoded it already
	r.Model, r.history, r.digest = model, slices.Concat(raw.Messages, raw.Input), sha256.New()
	r.fixed = bytes.Join([][]byte{[]byte(model), raw.System, raw.Instructions, raw.Tools}, []byte("\n"))
	r.addToDigest(r.fixed)
}

// addToDigest adds a piece of the conversation to the digest that signatures are bound to.
func (r *Request) addToDigest(raw []byte) { r.digest.Write(uncached(raw)) }

// sign binds text to the conversation so far.
func (r *Request) sign(text string) string { return signature(string(r.digest.Sum(nil)), text) }

func signature(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return base64.StdEncoding.EncodeToString(sum[:])
}

// add appends a message, before its raw form is absorbed.
func (r *Request) add(m Message) {
	if m.Role == "assistant" {
		r.lastReply = r.sign("")
	}
	r.Messages = append(r.Messages, m)
}

func (r *Request) addTool(name string, schema json.RawMessage) error {
	if !isName(name) || slices.Contains(r.Tools, name) {
		return fmt.Errorf("the tool name %q is invalid, or given twice", name)
	}
	var parameters struct {
		Type                           string
		OneOf, AnyOf, AllOf, Not, Enum json.RawMessage
	}
	if json.Unmarshal(schema, &parameters) != nil || parameters.Type != "object" {
		return fmt.Errorf("the schema of %s must have type object", name)
	}
	if len(slices.Concat(parameters.OneOf, parameters.AnyOf, parameters.AllOf, parameters.Not, parameters.Enum)) > 0 {
		return fmt.Errorf("the schema of %s has oneOf, anyOf, allOf, not or enum at the top level", name)
	}
	r.Tools = append(r.Tools, name)
	return nil
}

// checkCalls applies the rules that all formats have for calls and their results.
func (r *Request) checkCalls() error {
	if len(r.Messages) == 0 {
		return errors.New("there must be at least one message")
	}
	var open []string
	seen := map[string]bool{}
	for i, m := range r.Messages {
		if m.Role == "tool" {
			at := slices.Index(open, m.CallID)
			if at < 0 {
				return fmt.Errorf("message %d is a result for %q, which no call just before it asked for", i, m.CallID)
			}
			open = slices.Delete(open, at, at+1)
			continue
		}
		if len(open) > 0 {
			break
		}
		for _, call := range m.Calls {
			switch {
			case call.ID == "" || seen[call.ID]:
				return fmt.Errorf("message %d: the call id %q is empty, or used twice", i, call.ID)
			case !isName(call.Tool):
				return fmt.Errorf("message %d: the call's name %q is invalid", i, call.Tool)
			case !json.Valid([]byte(call.Arguments)) || !strings.HasPrefix(strings.TrimSpace(call.Arguments), "{"):
				return fmt.Errorf("message %d: the arguments of %s are not a JSON object", i, call.ID)
			}
			seen[call.ID], open = true, append(open, call.ID)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("the call %s has no result right after it", open[0])
	}
	return nil
}

func isName(s string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return s != "" && len(s) <= 64 && strings.Trim(s, allowed) == ""
}

// readContent reads a string, or a list of text and image parts, into m.
func readContent(raw json.RawMessage, m *Message, textType, imageType string) error {
	var text string
	if len(raw) == 0 || json.Unmarshal(raw, &text) == nil {
		m.addText(text)
		return nil
	}
	var parts []struct {
		Type, Text string
		Thinking   []struct{ Text string } // Mistral
		ImageURL   json.RawMessage         `json:"image_url"`
		Source     struct {
			MediaType string `json:"media_type"`
			Data      []byte
		}
	}
	if err := json.Unmarshal(raw, &parts); err != nil {
		return err
	}
	for _, part := range parts {
		inline := bytes.Contains(part.ImageURL, []byte(`"data:image/`)) ||
			len(part.Source.Data) > 0 && strings.HasPrefix(part.Source.MediaType, "image/")
		switch {
		case part.Type == textType && strings.TrimSpace(part.Text) != "":
			m.addText(part.Text)
		case part.Type == "thinking" && m.Role == "assistant" && len(part.Thinking) == 1:
			m.Reasoning += part.Thinking[0].Text
		case part.Type == imageType && imageType != "" && inline:
			m.Images++
		default:
			return fmt.Errorf("a part of a %s message is empty, or of a type that it cannot have", m.Role)
		}
	}
	return nil
}

func (m *Message) addText(text string) {
	if m.Text != "" && text != "" {
		m.Text += "\n\n"
	}
	m.Text += text
}

func (m *Message) isEmpty() bool { return m.Text == "" && m.Images == 0 && len(m.Calls) == 0 }

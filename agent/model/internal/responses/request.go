// Package responses speaks OpenAI's Responses API, statelessly: the server
// stores nothing, and its encrypted reasoning goes back with each request.
package responses

import (
	"encoding/json"
	"strings"

	"github.com/sashabaranov/go-openai"

	"agentrun/agent/model"
	"agentrun/agent/model/internal/wire"
)

// Quirks are what differs between servers and models.
type Quirks struct {
	CacheKey    bool // takes prompt_cache_key
	NoReasoning bool // the model has none, and rejects a request for it
}

// Format implements wire.Format.
type Format struct {
	quirks      Quirks
	params      wire.Params
	outputLimit int // 0 if unknown
}

// New returns the format for one model.
func New(s wire.Settings, quirks Quirks) (*Format, error) {
	type reasoning struct {
		Effort string `json:"effort"`
	}
	fixed := struct {
		Model           string    `json:"model"`
		Stream          bool      `json:"stream"`
		Store           bool      `json:"store"`
		Include         []string  `json:"include,omitempty"`
		MaxOutputTokens int       `json:"max_output_tokens,omitempty"`
		Temperature     *float64  `json:"temperature,omitempty"`
		Reasoning       reasoning `json:"reasoning,omitzero"`
	}{Model: s.Model, Stream: true, MaxOutputTokens: s.MaxOutputTokens, Temperature: s.Temperature, Reasoning: reasoning{s.Effort}}
	if !quirks.NoReasoning {
		fixed.Include = []string{"reasoning.encrypted_content"}
	}
	params, err := wire.NewParams(fixed, s.ExtraBody)
	f := &Format{quirks: quirks, params: params}
	if !params.Overrides("max_output_tokens") {
		f.outputLimit = s.MaxOutputTokens
	}
	return f, err
}

// ValidID implements wire.Format.
func (*Format) ValidID(id string) bool { return id != "" && len(id) <= 64 }

// Open implements wire.Format.
func (*Format) Open(x *wire.Exchange) (wire.Events, error) {
	ctx, client := x.OpenAI()
	stream, err := client.CreateResponseStream(ctx, openai.CreateResponseRequest{})
	if err != nil {
		return nil, err
	}
	return stream.RecvRaw, nil
}

type request struct {
	CacheKey     string     `json:"prompt_cache_key,omitempty"`
	Instructions string     `json:"instructions,omitempty"`
	Tools        []tool     `json:"tools,omitempty"`
	Text         textConfig `json:"text,omitzero"`
	Input        []any      `json:"input"` // each an *item or a json.RawMessage
}

type textConfig struct {
	Format struct {
		Type   string          `json:"type"`
		Name   string          `json:"name"`
		Schema json.RawMessage `json:"schema"`
		Strict bool            `json:"strict"`
	} `json:"format"`
}

type tool struct {
	Type        openai.ToolType `json:"type"`
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters"`
	Strict      bool            `json:"strict"` // left out, it would make optional parameters required
}

type item struct {
	Type      string `json:"type"`
	ID        string `json:"id,omitempty"`
	Role      string `json:"role,omitempty"`
	Phase     string `json:"phase,omitempty"`
	Status    string `json:"status,omitempty"`
	CallID    string `json:"call_id,omitempty"`
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments,omitempty"`
	Content   any    `json:"content,omitempty"` // a string or []part, as is Output
	Output    any    `json:"output,omitempty"`
}

type part struct {
	Type        string     `json:"type"`
	Text        string     `json:"text,omitempty"`
	ImageURL    string     `json:"image_url,omitempty"`
	Detail      string     `json:"detail,omitempty"`
	Annotations []struct{} `json:"annotations,omitzero"`
}

// Encode implements wire.Format.
func (f *Format) Encode(req model.Request) ([]byte, error) {
	body := request{Instructions: req.System, Input: make([]any, 0, 2*len(req.Messages))}
	if f.quirks.CacheKey && !f.params.Overrides("prompt_cache_key") {
		body.CacheKey = wire.CacheKey(req.CacheKey)
	}
	if format := &body.Text.Format; req.ReplySchema != nil {
		format.Type, format.Name, format.Schema = "json_schema", "reply", req.ReplySchema
	}
	for _, spec := range req.Tools {
		body.Tools = append(body.Tools, tool{Type: openai.ToolTypeFunction, Name: spec.Name, Description: spec.Description, Parameters: spec.Schema})
	}
	for i, m := range req.Messages {
		switch m.Role {
		case model.User:
			body.Input = append(body.Input, &item{Type: "message", Role: "user", Content: content(m)})
		case model.Tool:
			body.Input = append(body.Input, &item{Type: "function_call_output", CallID: m.CallID, Output: content(m)})
		case model.Assistant:
			body.Input = appendAssistant(body.Input, m)
			if wire.Unprompted(req.Messages, i) {
				body.Input = append(body.Input, &item{Type: "message", Role: "user", Content: wire.Continue})
			}
		}
	}
	return f.params.Body(body)
}

func content(m model.Message) any {
	if len(m.Images) == 0 {
		return m.Text
	}
	var parts []part
	if !wire.Blank(m.Text) {
		parts = append(parts, part{Type: "input_text", Text: m.Text})
	}
	for _, image := range m.Images {
		parts = append(parts, part{Type: "input_image", ImageURL: wire.DataURL(image), Detail: string(openai.ImageURLDetailAuto)})
	}
	return parts
}

func appendAssistant(input []any, m model.Message) []any {
	pieces, _ := wire.Pieces(m)
	first := true
	for _, piece := range pieces {
		switch {
		case piece.Orphan: // reasoning is rejected without the item that followed it
		case piece.Raw != nil:
			input = append(input, piece.Raw)
		case piece.IsCall:
			call := piece.Call
			input = append(input, &item{Type: "function_call", ID: piece.ID, CallID: call.ID, Name: call.Name, Arguments: call.Arguments})
		default:
			if !first {
				piece.Text = strings.TrimPrefix(piece.Text, messageBreak)
			}
			first = false
			message := &item{Type: "message", ID: piece.ID, Role: "assistant", Phase: piece.Phase, Status: "completed"}
			message.Content = []part{{Type: "output_text", Text: piece.Text, Annotations: []struct{}{}}}
			input = append(input, message)
		}
	}
	return input
}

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

// Format implements wire.Format for one model.
type Format struct {
	wire.Settings
	CacheKey    bool // the server takes prompt_cache_key
	NoReasoning bool // the model has none, and rejects a request for it
}

// ValidID implements wire.Format.
func (*Format) ValidID(id string) bool { return id != "" && len(id) <= 64 }

// Send implements wire.Format.
func (f *Format) Send(x *wire.Exchange, req model.Request) (wire.Events, error) {
	ctx, client := x.OpenAI(func(body []byte) []byte {
		if req.ReplySchema != nil { // The library leaves out a false one.
			body = wire.MergePatch(body, json.RawMessage(`{"text":{"format":{"strict":false}}}`))
		}
		return wire.MergePatch(body, f.ExtraBody)
	})
	stream, err := client.CreateResponseStream(ctx, f.newRequest(req))
	if err != nil {
		return nil, err
	}
	return stream.RecvRaw, nil
}

func (f *Format) newRequest(req model.Request) openai.CreateResponseRequest {
	r := openai.CreateResponseRequest{
		Model: f.Model, Store: new(false), MaxOutputTokens: f.MaxOutputTokens,
		Instructions: req.System, Input: inputItems(req.Messages),
	}
	if f.Temperature != nil {
		r.Temperature = new(float32(*f.Temperature))
	}
	if f.Effort != "" {
		r.Reasoning = &openai.ResponseReasoning{Effort: f.Effort}
	}
	if !f.NoReasoning {
		r.Include = []openai.ResponseInclude{openai.ResponseIncludeReasoningEncryptedContent}
	}
	if f.CacheKey {
		r.PromptCacheKey = wire.CacheKey(req.CacheKey)
	}
	if req.ReplySchema != nil {
		format := &openai.ResponseTextFormat{Type: "json_schema", Name: "reply", Schema: req.ReplySchema}
		r.Text = &openai.ResponseTextConfig{Format: format}
	}
	for _, spec := range req.Tools {
		function := openai.FunctionDefinition{Name: spec.Name, Description: spec.Description, Parameters: spec.Schema}
		tool := openai.NewResponseFunctionTool(function)
		tool.Parameters["strict"] = false // Left out, it would make optional parameters required.
		r.Tools = append(r.Tools, tool)
	}
	return r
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

// inputItems returns the history as items, each an *item or a json.RawMessage.
func inputItems(history []model.Message) []any {
	input := make([]any, 0, 2*len(history))
	for _, m := range history {
		switch m.Role {
		case model.User:
			input = append(input, &item{Type: "message", Role: "user", Content: content(m)})
		case model.Tool:
			input = append(input, &item{Type: "function_call_output", CallID: m.CallID, Output: content(m)})
		case model.Assistant:
			input = appendAssistant(input, m)
		}
	}
	return input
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
		parts = append(parts, part{Type: "input_image", ImageURL: wire.DataURL(image), Detail: "auto"})
	}
	return parts
}

func appendAssistant(input []any, m model.Message) []any {
	first := true
	for _, piece := range wire.Pieces(m) {
		switch {
		case piece.Orphan: // reasoning is rejected without the item that followed it
		case piece.Raw != nil:
			input = append(input, piece.Raw)
		case piece.IsCall:
			call := piece.Call
			input = append(input,
				&item{Type: "function_call", ID: piece.ID, CallID: call.ID, Name: call.Name, Arguments: call.Arguments})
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

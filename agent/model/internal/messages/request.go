// Package messages speaks Anthropic's Messages API.
package messages

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"agentrun/agent/model"
	"agentrun/agent/model/internal/wire"
)

// Version is the value of the anthropic-version header.
const Version = "2023-06-01"

// BetweenTools is the effort that stands for none, for a model whose thinking can't be turned off altogether.
const BetweenTools = "between_tools"

// Format implements wire.Format.
type Format struct {
	fixed      request // all but what a model.Request holds
	path       string
	extraBody  json.RawMessage
	marksCache bool
}

// Cloud is how a cloud serves the API: the path names the model, and the body the version.
// Its zero value is Anthropic's own way.
type Cloud struct {
	Path, Version string
	PathStreams   bool     // the path asks for a stream, and the body must not
	Betas         []string // those that go in the body
}

type thinking struct {
	Type   string `json:"type"`
	Budget int    `json:"budget_tokens,omitempty"`
}

// New returns the format for one model. The API requires s.MaxOutputTokens.
func New(s wire.Settings, cloud Cloud) *Format {
	fixed := request{
		Version: cloud.Version, Betas: cloud.Betas, Stream: !cloud.PathStreams,
		MaxTokens: s.MaxOutputTokens, Temperature: s.Temperature,
	}
	if cloud.Path == "" {
		fixed.Model = s.Model
	}
	switch {
	case s.Effort == "":
	case s.Effort == "none":
		fixed.Thinking.Type = "disabled"
	case s.Effort == BetweenTools:
		fixed.Thinking.Type = BetweenTools
	case thinksByBudget(s.Model):
		fixed.Thinking = thinking{Type: "enabled", Budget: max(1024, min(budget(s.Effort), s.MaxOutputTokens*3/4))}
	default:
		fixed.Thinking.Type, fixed.Output.Effort = "adaptive", strings.Replace(s.Effort, "minimal", "low", 1)
	}
	return &Format{
		fixed: fixed, path: cmp.Or(cloud.Path, "/messages"), extraBody: s.ExtraBody,
		marksCache: !s.Overrides("cache_control"),
	}
}

// ThinksDeeply reports whether the model may think for tens of thousands of tokens, with no budget to stop it.
func ThinksDeeply(s wire.Settings) bool {
	return (s.Effort == "xhigh" || s.Effort == "max") && !thinksByBudget(s.Model)
}

// thinksByBudget names the models up to 4.5. The list is closed: later ones take an effort.
func thinksByBudget(name string) bool {
	return strings.HasSuffix(name, "-4") ||
		wire.ContainsAny(name, "claude-3", "-4-0", "-4-1", "-4-5", "-4.1", "-4.5", "-4-2025", "-4@")
}

func budget(effort string) int {
	return cmp.Or(map[string]int{"minimal": 1024, "low": 2048, "medium": 8192, "high": 16384}[effort], 32768)
}

// Beta returns the anthropic-beta header that the settings need, if any.
// Without it, a model with a budget thinks only before a run's first call.
func Beta(s wire.Settings) string {
	if s.Effort != "" && s.Effort != "none" && thinksByBudget(s.Model) {
		return "interleaved-thinking-2025-05-14"
	}
	return ""
}

// ValidID implements wire.Format.
func (*Format) ValidID(id string) bool { return wire.IsName(id) }

type request struct {
	Model       string   `json:"model,omitempty"`
	Version     string   `json:"anthropic_version,omitempty"`
	Betas       []string `json:"anthropic_beta,omitempty"`
	Stream      bool     `json:"stream,omitempty"`
	MaxTokens   int      `json:"max_tokens"`
	Temperature *float64 `json:"temperature,omitempty"`
	Thinking    thinking `json:"thinking,omitzero"`
	Output      struct {
		Effort string `json:"effort"`
	} `json:"output_config,omitzero"`

	Tools    []tool    `json:"tools,omitempty"`
	System   []*block  `json:"system,omitempty"`
	Messages []message `json:"messages"`
}

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"input_schema"`
}

type message struct {
	Role    model.Role `json:"role"`
	Content []any      `json:"content"` // each a *block or a json.RawMessage
}

type block struct {
	Type      string          `json:"type"`
	ID        string          `json:"id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Input     json.RawMessage `json:"input,omitempty"`
	ToolUseID string          `json:"tool_use_id,omitempty"`
	IsError   bool            `json:"is_error,omitempty"`
	Content   any             `json:"content,omitempty"` // a string, or blocks
	Text      string          `json:"text,omitempty"`
	Source    *imageSource    `json:"source,omitempty"`
	Cache     json.RawMessage `json:"cache_control,omitempty"`
}

type imageSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

const breakpoint = `{"type":"ephemeral"}`

// Send implements wire.Format.
func (f *Format) Send(x *wire.Exchange, req model.Request) (wire.Events, error) {
	body := f.fixed
	body.Messages = turns(req.Messages)
	for _, spec := range req.Tools {
		body.Tools = append(body.Tools, tool{spec.Name, spec.Description, spec.Schema})
	}
	if !wire.Blank(req.System) {
		body.System = []*block{{Type: "text", Text: req.System}}
	}
	if f.marksCache {
		markForCache(body)
	}
	encoded, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	return x.Post(f.path, wire.MergePatch(encoded, f.extraBody))
}

// markForCache sets three of the four breakpoints. The system prompt's outlives
// a compaction. The last turn's is read by the next request. The one on the
// turn before finds the previous request's, however many blocks lie between.
func markForCache(body request) {
	if len(body.System) > 0 {
		body.System[0].Cache = json.RawMessage(breakpoint)
	}
	left := 2
	for _, m := range slices.Backward(body.Messages) {
		if last, ok := m.Content[len(m.Content)-1].(*block); ok && m.Role == model.User {
			last.Cache = json.RawMessage(breakpoint)
			left--
			if left == 0 {
				return
			}
		}
	}
}

// turns groups the history by speaker. Results are the user's, and come first in their turn.
func turns(history []model.Message) []message {
	out := make([]message, 0, len(history)+1)
	add := func(role model.Role, blocks ...any) {
		if len(out) == 0 || out[len(out)-1].Role != role {
			out = append(out, message{Role: role})
		}
		out[len(out)-1].Content = append(out[len(out)-1].Content, blocks...)
	}
	for _, m := range history {
		switch m.Role {
		case model.User:
			add(model.User, content(m)...)
		case model.Tool:
			result := &block{Type: "tool_result", ToolUseID: m.CallID, IsError: m.IsError, Content: m.Text}
			if len(m.Images) > 0 {
				result.Content = content(m)
			}
			add(model.User, result)
		case model.Assistant:
			for _, piece := range wire.Pieces(m) {
				add(model.Assistant, assistantBlock(piece))
			}
		}
	}
	return out
}

func content(m model.Message) []any {
	var blocks []any
	if !wire.Blank(m.Text) {
		blocks = append(blocks, &block{Type: "text", Text: m.Text})
	}
	for _, image := range m.Images {
		blocks = append(blocks, &block{Type: "image", Source: &imageSource{"base64", image.MediaType, image.Data}})
	}
	return blocks
}

func assistantBlock(piece wire.Piece) any {
	switch {
	case piece.Raw != nil:
		return piece.Raw
	case piece.IsCall:
		call := piece.Call
		return &block{Type: "tool_use", ID: call.ID, Name: call.Name, Input: json.RawMessage(call.Arguments)}
	}
	return &block{Type: "text", Text: piece.Text}
}

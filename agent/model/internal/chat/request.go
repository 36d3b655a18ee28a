// Package chat speaks OpenAI's Chat Completions API, in the dialects of the servers that copy it.
package chat

import (
	"encoding/json"
	"strings"

	"github.com/sashabaranov/go-openai"

	"agentrun/agent/model"
	"agentrun/agent/model/internal/wire"
	"agentrun/internal/event"
)

// Quirks are the ways in which a server departs from the common ground.
type Quirks struct {
	MaxCompletionTokens bool // the output limit is max_completion_tokens, not max_tokens
	CacheKey            bool // takes prompt_cache_key
	CacheControl        bool // Anthropic's models cache only when a top-level cache_control asks
	NoStreamOptions     bool // rejects stream_options, and reports usage unasked
	ReportsCost         bool // usage.cost is in USD
	ReasoningObject     bool // the effort goes in reasoning.effort
	NeedsReasoning      bool // every assistant message must have reasoning_content
	RejectsReasoning    bool // no assistant message may have its reasoning
	NeedsSignature      bool // a reply's first call must have a thought signature
	ShortIDs            bool // call ids have at most 40 characters
	NineCharacterIDs    bool // call ids are exactly nine letters and digits
	NoUserAfterTool     bool // an assistant message must stand between them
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
	type cacheControl struct {
		Type string `json:"type"`
	}
	fixed := struct {
		Model               string                `json:"model"`
		Stream              bool                  `json:"stream"`
		StreamOptions       *openai.StreamOptions `json:"stream_options,omitempty"`
		MaxTokens           int                   `json:"max_tokens,omitempty"`
		MaxCompletionTokens int                   `json:"max_completion_tokens,omitempty"`
		Temperature         *float64              `json:"temperature,omitempty"`
		ReasoningEffort     string                `json:"reasoning_effort,omitempty"`
		Reasoning           reasoning             `json:"reasoning,omitzero"`
		CacheControl        cacheControl          `json:"cache_control,omitzero"`
	}{Model: s.Model, Stream: true, Temperature: s.Temperature, MaxTokens: s.MaxOutputTokens, ReasoningEffort: s.Effort}
	if !quirks.NoStreamOptions {
		fixed.StreamOptions = &openai.StreamOptions{IncludeUsage: true}
	}
	if quirks.MaxCompletionTokens {
		fixed.MaxTokens, fixed.MaxCompletionTokens = 0, s.MaxOutputTokens
	}
	if quirks.ReasoningObject {
		fixed.ReasoningEffort, fixed.Reasoning.Effort = "", s.Effort
	}
	if quirks.CacheControl {
		fixed.CacheControl.Type = "ephemeral"
	}
	params, err := wire.NewParams(fixed, s.ExtraBody)
	f := &Format{quirks: quirks, params: params}
	if !params.Overrides("max_tokens") && !params.Overrides("max_completion_tokens") {
		f.outputLimit = s.MaxOutputTokens
	}
	return f, err
}

// ValidID implements wire.Format. It lets punctuation through, which some open models rely on.
func (f *Format) ValidID(id string) bool {
	if f.quirks.NineCharacterIDs {
		return len(id) == 9 && wire.IsName(id) && !strings.ContainsAny(id, "_-")
	}
	return id != "" && (len(id) <= 40 || !f.quirks.ShortIDs)
}

// Open implements wire.Format.
func (*Format) Open(x *wire.Exchange) (wire.Events, error) {
	ctx, client := x.OpenAI()
	stream, err := client.CreateChatCompletionStream(ctx, openai.ChatCompletionRequest{})
	if err != nil {
		return nil, err
	}
	return stream.RecvRaw, nil
}

type request struct {
	CacheKey string                               `json:"prompt_cache_key,omitempty"`
	Tools    []tool                               `json:"tools,omitempty"`
	Format   *openai.ChatCompletionResponseFormat `json:"response_format,omitempty"`
	Messages []message                            `json:"messages"`
}

type tool struct {
	Type     openai.ToolType           `json:"type"`
	Function openai.FunctionDefinition `json:"function"`
}

type message struct {
	Role       string `json:"role"`
	ToolCallID string `json:"tool_call_id,omitempty"`
	reasoning
	ToolCalls []toolCall `json:"tool_calls,omitempty"`
	Content   any        `json:"content"` // a string, a list of parts, or nil beside calls
}

// reasoning goes back in the field that it came in.
type reasoning struct {
	Content *string           `json:"reasoning_content,omitempty"`
	Text    string            `json:"reasoning,omitempty"`
	Details []json.RawMessage `json:"reasoning_details,omitempty"`
	Extra   json.RawMessage   `json:"extra_content,omitempty"`
}

type toolCall struct {
	ID       string              `json:"id"`
	Type     openai.ToolType     `json:"type"`
	Function openai.FunctionCall `json:"function"`
	Extra    json.RawMessage     `json:"extra_content,omitempty"`
}

// opaque is the Data of this format's event.Opaque.
type opaque struct {
	reasoning
	Calls    []json.RawMessage `json:"calls,omitempty"`    // each call's extra_content, or null
	Thinking string            `json:"thinking,omitempty"` // Mistral's, which is a part of the content
}

// part is a part of an assistant's content, in Mistral's dialect.
type part struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	Thinking []part `json:"thinking,omitempty"`
}

// unsigned is what Gemini documents for calls that it didn't sign.
const unsigned = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

// Encode implements wire.Format.
func (f *Format) Encode(req model.Request) ([]byte, error) {
	body := request{Messages: f.messages(req)}
	if f.quirks.CacheKey && !f.params.Overrides("prompt_cache_key") {
		body.CacheKey = wire.CacheKey(req.CacheKey)
	}
	if req.ReplySchema != nil {
		body.Format = &openai.ChatCompletionResponseFormat{
			Type:       openai.ChatCompletionResponseFormatTypeJSONSchema,
			JSONSchema: &openai.ChatCompletionResponseFormatJSONSchema{Name: "reply", Schema: req.ReplySchema},
		}
	}
	for _, spec := range req.Tools {
		definition := openai.FunctionDefinition{Name: spec.Name, Description: spec.Description, Parameters: spec.Schema}
		body.Tools = append(body.Tools, tool{openai.ToolTypeFunction, definition})
	}
	return f.params.Body(body)
}

func (f *Format) messages(req model.Request) []message {
	out := make([]message, 0, len(req.Messages)+2)
	if req.System != "" {
		out = append(out, message{Role: openai.ChatMessageRoleSystem, Content: req.System})
	}
	// Many chat templates insist that roles alternate, so a user's messages in a row become one.
	var pending []model.Message
	flush := func() {
		if len(pending) == 0 {
			return
		}
		if f.quirks.NoUserAfterTool && len(out) > 0 && out[len(out)-1].Role == openai.ChatMessageRoleTool {
			out = append(out, message{Role: openai.ChatMessageRoleAssistant, Content: "Noted."})
		}
		out, pending = append(out, userMessage(pending)), nil
	}
	for i, m := range req.Messages {
		switch m.Role {
		case model.User:
			pending = append(pending, m)
		case model.Tool:
			out = append(out, message{Role: openai.ChatMessageRoleTool, ToolCallID: m.CallID, Content: m.Text})
			if len(m.Images) > 0 { // a tool message has no place for them
				pending = append(pending, model.Message{Text: "Image from call " + m.CallID + ":", Images: m.Images})
			}
		case model.Assistant:
			flush()
			out = append(out, f.assistantMessage(m))
			if wire.Unprompted(req.Messages, i) {
				pending = append(pending, model.Message{Text: wire.Continue})
			}
		}
	}
	flush()
	return out
}

func userMessage(run []model.Message) message {
	var texts []string
	var parts []openai.ChatMessagePart
	for _, m := range run {
		if !wire.Blank(m.Text) {
			texts = append(texts, m.Text)
			parts = append(parts, openai.ChatMessagePart{Type: openai.ChatMessagePartTypeText, Text: m.Text})
		}
		for _, image := range m.Images {
			parts = append(parts, imagePart(image))
		}
	}
	if len(parts) > len(texts) {
		return message{Role: openai.ChatMessageRoleUser, Content: parts}
	}
	return message{Role: openai.ChatMessageRoleUser, Content: strings.Join(texts, "\n\n")}
}

func imagePart(image event.Image) openai.ChatMessagePart {
	return openai.ChatMessagePart{Type: openai.ChatMessagePartTypeImageURL, ImageURL: &openai.ChatMessageImageURL{URL: wire.DataURL(image)}}
}

func (f *Format) assistantMessage(m model.Message) message {
	var own opaque
	if m.Opaque != nil && json.Unmarshal(m.Opaque.Data, &own) != nil {
		own = opaque{}
	}
	out := message{Role: openai.ChatMessageRoleAssistant, reasoning: own.reasoning}
	if f.quirks.NeedsReasoning && out.reasoning.Content == nil {
		out.reasoning.Content = new(" ")
	}
	switch {
	case !wire.Blank(m.Text):
		out.Content = m.Text
	case len(m.Calls) == 0:
		out.Content = wire.NoReply
	}
	if own.Thinking != "" {
		parts := []part{{Type: "thinking", Thinking: []part{{Type: "text", Text: own.Thinking}}}}
		if text, ok := out.Content.(string); ok {
			parts = append(parts, part{Type: "text", Text: text})
		}
		out.Content = parts
	}
	for i, call := range m.Calls {
		sent := toolCall{ID: call.ID, Type: openai.ToolTypeFunction, Function: openai.FunctionCall{Name: call.Name, Arguments: call.Arguments}}
		if i < len(own.Calls) && wire.Present(own.Calls[i]) {
			sent.Extra = own.Calls[i]
		} else if i == 0 && f.quirks.NeedsSignature {
			sent.Extra = json.RawMessage(unsigned)
		}
		out.ToolCalls = append(out.ToolCalls, sent)
	}
	return out
}

// Package chat speaks OpenAI's Chat Completions API, in the dialects of the servers that copy it.
package chat

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/sashabaranov/go-openai"

	"agentrun/agent/model"
	"agentrun/agent/model/internal/wire"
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

// Format implements wire.Format for one model.
type Format struct {
	wire.Settings
	Quirks
}

// ValidID implements wire.Format. It lets punctuation through, which some open models rely on.
func (f *Format) ValidID(id string) bool {
	if f.NineCharacterIDs {
		return len(id) == 9 && wire.IsName(id) && !strings.ContainsAny(id, "_-")
	}
	return id != "" && (len(id) <= 40 || !f.ShortIDs)
}

// Send implements wire.Format.
func (f *Format) Send(x *wire.Exchange, req model.Request) (wire.Events, error) {
	r := f.newRequest(req)
	ctx, client := x.OpenAI(func(body []byte) []byte {
		return wire.MergePatch(r.addExtras(body), f.ExtraBody)
	})
	stream, err := client.CreateChatCompletionStream(ctx, r.ChatCompletionRequest)
	if err != nil && !x.Posted() {
		// The library refuses some settings by the model's name. Only the server can judge them,
		// since a deployment or a local model may be called o3-anything.
		r.realModel, r.Model = r.Model, ""
		stream, err = client.CreateChatCompletionStream(ctx, r.ChatCompletionRequest)
	}
	if err != nil {
		return nil, err
	}
	return stream.RecvRaw, nil
}

func (f *Format) newRequest(req model.Request) *request {
	r := &request{}
	r.Model, r.extras.Temperature = f.Model, f.Temperature
	if !f.NoStreamOptions {
		r.StreamOptions = &openai.StreamOptions{IncludeUsage: true}
	}
	if f.MaxCompletionTokens {
		r.MaxCompletionTokens = f.MaxOutputTokens
	} else {
		r.MaxTokens = f.MaxOutputTokens //nolint:staticcheck // Only OpenAI has deprecated it.
	}
	if f.ReasoningObject {
		r.extras.Reasoning.Effort = f.Effort
	} else {
		r.ReasoningEffort = f.Effort
	}
	if f.CacheControl {
		r.extras.CacheControl.Type = "ephemeral"
	}
	if f.CacheKey {
		r.extras.CacheKey = wire.CacheKey(req.CacheKey)
	}
	if req.ReplySchema != nil {
		r.ResponseFormat = &openai.ChatCompletionResponseFormat{
			Type:       openai.ChatCompletionResponseFormatTypeJSONSchema,
			JSONSchema: &openai.ChatCompletionResponseFormatJSONSchema{Name: "reply", Schema: req.ReplySchema},
		}
	}
	for _, spec := range req.Tools {
		function := &openai.FunctionDefinition{Name: spec.Name, Description: spec.Description, Parameters: spec.Schema}
		r.Tools = append(r.Tools, openai.Tool{Type: openai.ToolTypeFunction, Function: function})
	}
	if req.System != "" {
		r.add(message{Role: openai.ChatMessageRoleSystem, Content: req.System})
	}
	f.addHistory(r, req.Messages)
	return r
}

type message = openai.ChatCompletionMessage

func (r *request) add(m message) { r.Messages = append(r.Messages, m) }

func (f *Format) addHistory(r *request, history []model.Message) {
	// Many chat templates insist that roles alternate, so a user's messages in a row become one.
	var pending []model.Message
	flush := func() {
		if len(pending) == 0 {
			return
		}
		afterTool := len(r.Messages) > 0 && r.Messages[len(r.Messages)-1].Role == openai.ChatMessageRoleTool
		if afterTool && f.NoUserAfterTool {
			f.addAssistant(r, model.Message{Text: "Noted."})
		}
		r.add(userMessage(pending))
		pending = nil
	}
	for _, m := range history {
		switch m.Role {
		case model.User:
			pending = append(pending, m)
		case model.Tool:
			r.add(message{Role: openai.ChatMessageRoleTool, ToolCallID: m.CallID, Content: m.Text})
			if len(m.Images) > 0 { // A tool's message has no place for them.
				pending = append(pending, model.Message{Text: "Image from call " + m.CallID + ":", Images: m.Images})
			}
		case model.Assistant:
			flush()
			f.addAssistant(r, m)
		}
	}
	flush()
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
			url := &openai.ChatMessageImageURL{URL: wire.DataURL(image)}
			parts = append(parts, openai.ChatMessagePart{Type: openai.ChatMessagePartTypeImageURL, ImageURL: url})
		}
	}
	if len(parts) > len(texts) {
		return message{Role: openai.ChatMessageRoleUser, MultiContent: parts}
	}
	return message{Role: openai.ChatMessageRoleUser, Content: strings.Join(texts, "\n\n")}
}

// unsigned is what Gemini documents for calls that it didn't sign.
const unsigned = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

func (f *Format) addAssistant(r *request, m model.Message) {
	own := wire.ReadOpaque[opaque](m)
	out := message{Role: openai.ChatMessageRoleAssistant, ReasoningContent: own.ReasoningContent}
	extra := assistantExtras{reasoning: own.reasoning}
	if f.NeedsReasoning {
		out.ReasoningContent = cmp.Or(out.ReasoningContent, " ")
	}
	switch {
	case !wire.Blank(m.Text):
		out.Content = m.Text
	case len(m.Calls) == 0:
		out.Content = wire.NoReply
	default:
		extra.Content = json.RawMessage("null") // Not every server lets it be left out.
	}
	if own.Thinking != "" {
		extra.Content, out.Content = withThinking(own.Thinking, out.Content), ""
	}
	for i, call := range m.Calls {
		function := openai.FunctionCall{Name: call.Name, Arguments: call.Arguments}
		out.ToolCalls = append(out.ToolCalls, openai.ToolCall{ID: call.ID, Type: openai.ToolTypeFunction, Function: function})
		var signature json.RawMessage
		if i < len(own.Calls) && wire.Present(own.Calls[i]) {
			signature = own.Calls[i]
		} else if i == 0 && f.NeedsSignature {
			signature = json.RawMessage(unsigned)
		}
		extra.calls = append(extra.calls, callExtras{signature})
	}
	r.add(out)
	r.assistants = append(r.assistants, extra)
}

package chat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/sashabaranov/go-openai"

	"agentrun/agent/model"
	"agentrun/agent/model/internal/wire"
	"agentrun/internal/event"
)

// chunk is go-openai's chunk, widened: the library's own types drop signatures, costs and errors,
// and fail on the servers that send a list or an object where OpenAI sends a string.
type chunk struct {
	openai.ChatCompletionStreamResponse
	Choices []struct {
		openai.ChatCompletionStreamChoice
		Delta delta           `json:"delta"`
		Error json.RawMessage `json:"error"`
	} `json:"choices"`
	Error json.RawMessage `json:"error"`
	Usage *usage          `json:"usage"`
	Groq  struct {
		Usage *usage `json:"usage"`
	} `json:"x_groq"`
}

type delta struct {
	openai.ChatCompletionStreamChoiceDelta
	reasoning
	Content   json.RawMessage `json:"content"`
	ToolCalls []callDelta     `json:"tool_calls"`
}

type callDelta struct {
	openai.ToolCall
	Function struct {
		Name      string     `json:"name"`
		Arguments wire.Loose `json:"arguments"`
	} `json:"function"`
	Extra json.RawMessage `json:"extra_content"`
}

type usage struct {
	openai.Usage
	CacheHit int `json:"prompt_cache_hit_tokens"` // DeepSeek
	Details  struct {
		openai.PromptTokensDetails
		CacheWrite int `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	Cost        *float64 `json:"cost"`
	OwnKey      bool     `json:"is_byok"`
	CostDetails struct {
		Upstream float64 `json:"upstream_inference_cost"`
	} `json:"cost_details"`
}

// opaque is the Data of this format's event.Opaque.
type opaque struct {
	ReasoningContent string `json:"reasoning_content,omitempty"`
	reasoning
	Calls    []json.RawMessage `json:"calls,omitempty"`    // each call's extra_content, or null
	Thinking string            `json:"thinking,omitempty"` // Mistral's, which is a part of the content
}

type decoder struct {
	quirks  Quirks
	reply   *wire.Builder
	calls   []*streamedCall
	refused bool
	limit   int // on output tokens, or 0

	reasoningContent, reasoning, thinking strings.Builder
	details                               details
	extra                                 json.RawMessage
}

type streamedCall struct {
	*wire.Call
	index *int
	extra json.RawMessage
}

// Decoder implements wire.Format.
func (f *Format) Decoder(reply *wire.Builder) wire.Decoder {
	return &decoder{quirks: f.Quirks, reply: reply, limit: f.OutputLimit("max_tokens", "max_completion_tokens")}
}

func (d *decoder) Event(data []byte) error {
	var c chunk
	if err := wire.Unmarshal(data, &c); err != nil {
		return err
	}
	if u := cmp.Or(c.Usage, c.Groq.Usage); u != nil && (u.PromptTokens > 0 || u.CompletionTokens > 0) {
		d.reply.Usage = d.usage(u)
	}
	if wire.Present(c.Error) || c.Object == "error" {
		return wire.StreamFailure(data)
	}
	if c.Object == wire.Done {
		d.done()
	}
	for _, choice := range c.Choices {
		if wire.Present(choice.Error) {
			return wire.StreamFailure(choice.Error)
		}
		if choice.Index != 0 {
			continue
		}
		d.delta(choice.Delta)
		if err := d.finish(choice.FinishReason); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) usage(u *usage) event.Usage {
	out := event.Usage{
		InputTokens:       max(0, u.PromptTokens),
		CachedInputTokens: max(0, u.Details.CachedTokens, u.CacheHit),
		CacheWriteTokens:  max(0, u.Details.CacheWrite),
	}
	// Gemini and xAI bill reasoning, but count it only in the total.
	out.OutputTokens = max(0, u.CompletionTokens, u.TotalTokens-out.InputTokens)
	if d.quirks.ReportsCost && u.Cost != nil && *u.Cost >= 0 {
		out.CostUSD = u.Cost
		if u.OwnKey { // the cost is then only the router's fee
			*out.CostUSD += max(0, u.CostDetails.Upstream)
		}
	}
	return out
}

func (d *decoder) delta(in delta) {
	d.reasoningContent.WriteString(in.ReasoningContent)
	if in.ReasoningContent == "" { // some send both
		d.reasoning.WriteString(in.Text)
	}
	d.reply.Reasoning(cmp.Or(in.ReasoningContent, in.Text))
	for _, detail := range in.Details {
		d.reply.Count(len(detail))
		text := d.details.add(detail)
		if d.reasoningContent.Len()+d.reasoning.Len() == 0 { // Snowflake sends it only here
			d.reply.Reasoning(text)
		}
	}
	d.content(in.Content)
	d.reply.Text(in.Refusal)
	d.refused = d.refused || in.Refusal != ""
	for _, call := range in.ToolCalls {
		d.call(call)
	}
	if wire.Present(in.Extra) {
		d.extra = in.Extra
	}
}

// content is a string, or from Mistral's reasoning models a list of parts.
func (d *decoder) content(raw json.RawMessage) {
	var text string
	if !wire.Present(raw) || json.Unmarshal(raw, &text) == nil {
		d.reply.Text(text)
		return
	}
	var parts []part
	_ = wire.Unmarshal(raw, &parts) // part of valid JSON
	for _, part := range parts {
		for _, thought := range part.Thinking {
			d.thinking.WriteString(thought.Text)
			d.reply.Reasoning(thought.Text)
		}
		d.reply.Text(part.Text)
	}
}

func (d *decoder) call(in callDelta) {
	call := d.continued(in)
	if call == nil {
		if in.ID == "" && in.Function.Name == "" && in.Function.Arguments == "" && !wire.Present(in.Extra) {
			return
		}
		d.reply.AnnounceCalls()
		call = &streamedCall{Call: d.reply.StartCall(in.ID, in.Function.Name), index: in.Index}
		d.calls = append(d.calls, call)
	}
	call.ID, call.Name = cmp.Or(call.ID, in.ID), cmp.Or(call.Name, in.Function.Name)
	d.reply.AddArguments(call.Call, string(in.Function.Arguments))
	if wire.Present(in.Extra) {
		d.reply.Count(len(in.Extra))
		call.extra = in.Extra
	}
}

// continued returns the call that a delta extends, or nil if it starts one.
// Servers leave out the index or the id, or give every call the same.
func (d *decoder) continued(in callDelta) *streamedCall {
	name, arguments := in.Function.Name, string(in.Function.Arguments)
	for _, call := range slices.Backward(d.calls) {
		if in.Index != nil && call.index != nil && *in.Index != *call.index {
			continue
		}
		if in.ID != "" && call.ID != "" && in.ID != call.ID {
			if in.Index != nil && name == "" {
				return call // a fresh id on each fragment
			}
			continue
		}
		// Some servers repeat the name on each fragment, so the same name starts a call only after a whole one.
		opens := strings.HasPrefix(arguments, "{") || arguments == "" && in.ID == "" && in.Index == nil
		if name != "" && call.Name != "" && (name != call.Name || opens && wire.IsObject(call.Arguments)) {
			return nil
		}
		return call
	}
	if in.ID == "" && name == "" && arguments == "" && len(d.calls) > 0 {
		return d.calls[len(d.calls)-1] // Gemini: a signature in a delta of its own
	}
	return nil
}

func (d *decoder) finish(reason openai.FinishReason) error {
	switch lower := strings.ToLower(string(reason)); {
	case lower == "", lower == "null":
	case lower == "error", lower == "network_error", lower == "abort", lower == "insufficient_system_resource",
		strings.Contains(lower, "malformed_function_call"):
		return fmt.Errorf("the reply ended with finish_reason %q", reason)
	case lower == "model_length", lower == "model_context_window_exceeded":
		return wire.WindowFilled()
	case d.refused, strings.HasPrefix(lower, "content_filter"), lower == "refusal", lower == "safety":
		d.reply.Stop = model.StopRefusal
	case lower == "length", lower == "max_tokens":
		d.reply.Stop = model.StopLength
	default:
		d.reply.Stop = model.StopEnd
	}
	return nil
}

// done takes [DONE], which some servers send in place of a finish reason. A gateway may also send it after its
// upstream broke off, so a call that isn't whole leaves the reply unfinished.
func (d *decoder) done() {
	usage := d.reply.Usage
	cut := func(call *streamedCall) bool {
		return !wire.IsObject(call.Arguments) && (len(call.Arguments) > 0 || usage.OutputTokens == 0)
	}
	switch {
	case d.reply.Stop != "":
	case d.refused:
		d.reply.Stop = model.StopRefusal
	case d.limit > 0 && usage.OutputTokens >= d.limit:
		d.reply.Stop = model.StopLength
	case slices.ContainsFunc(d.calls, cut):
	case d.reply.Received() > 0 || len(d.calls) > 0 || usage.InputTokens > 0:
		d.reply.Stop = model.StopEnd
	}
}

func (d *decoder) Opaque() any {
	own := opaque{Thinking: d.thinking.String(), reasoning: reasoning{Details: d.details.list(), Extra: d.extra}}
	if len(own.Details) == 0 && !d.quirks.RejectsReasoning {
		own.Text, own.ReasoningContent = d.reasoning.String(), d.reasoningContent.String()
	}
	if slices.ContainsFunc(d.calls, func(call *streamedCall) bool { return call.extra != nil }) {
		for _, call := range d.calls {
			own.Calls = append(own.Calls, call.extra)
		}
	}
	if own.ReasoningContent+own.Text+own.Thinking == "" && own.Details == nil && own.Extra == nil && own.Calls == nil {
		return nil
	}
	return own
}

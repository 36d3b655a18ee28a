package modeltest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// openAIFormat is what Chat Completions and Responses share.
type openAIFormat struct{}

func (openAIFormat) key(header http.Header) string {
	if key, ok := strings.CutPrefix(header.Get("Authorization"), "Bearer "); ok {
		return key
	}
	return header.Get("Api-Key")
}

func (openAIFormat) failure(status int, message string) object {
	kind := "invalid_request_error"
	if status >= 500 {
		kind = "server_error"
	}
	code := map[int]any{401: "invalid_api_key", 429: "rate_limit_exceeded"}[status]
	return object{"error": object{"message": message, "type": kind, "code": code}}
}

func (openAIFormat) ping(s *stream) { s.write(": keep-alive\n\n") }

// function is a tool. Only Responses has Strict.
type function struct {
	Name       string
	Parameters json.RawMessage
	Strict     *bool
}

type chatFormat struct {
	openAIFormat
	dialect string
}

func (chatFormat) overflow(tokens, window int) object {
	message := fmt.Sprintf("This model's maximum context length is %d tokens. However, your messages resulted in %d tokens.",
		window, tokens)
	return object{"error": object{"message": message, "type": "invalid_request_error", "code": "context_length_exceeded"}}
}

func rejectsReasoning(dialect string) bool {
	return dialect == "groq" || dialect == "mistral" || dialect == "google"
}

type chatMessage struct {
	Role             string
	Content          json.RawMessage
	ToolCallID       string  `json:"tool_call_id"`
	ReasoningContent *string `json:"reasoning_content"`
	Reasoning        *string
	Details          []struct{ Text, Signature string } `json:"reasoning_details"`
	ToolCalls        []struct {
		ID, Type string
		Function struct{ Name, Arguments string }
		Extra    struct {
			Google struct {
				Signature string `json:"thought_signature"`
			}
		} `json:"extra_content"`
	} `json:"tool_calls"`
}

func (f chatFormat) parse(req *Request) error {
	var body struct {
		Model               string
		Stream              bool
		Messages            []json.RawMessage
		StreamOptions       json.RawMessage `json:"stream_options"`
		MaxTokens           *int            `json:"max_tokens"`
		MaxCompletionTokens *int            `json:"max_completion_tokens"`
		Tools               []struct{ Function function }
	}
	if err := json.Unmarshal(req.Body, &body); err != nil {
		return err
	}
	req.begin(body.Model)
	switch {
	case body.Model == "" || !body.Stream:
		return errors.New("model and stream are required")
	case body.Tools != nil && len(body.Tools) == 0:
		return errors.New("tools may not be an empty list")
	case f.dialect == "mistral" && (body.MaxCompletionTokens != nil || body.StreamOptions != nil):
		return errors.New("extra inputs are not permitted")
	case f.dialect == "openai" && body.MaxTokens != nil:
		return errors.New("max_tokens is not supported; use max_completion_tokens")
	}
	for _, tool := range body.Tools {
		if err := req.addTool(tool.Function.Name, tool.Function.Parameters); err != nil {
			return err
		}
	}
	for i, raw := range body.Messages {
		if err := f.parseMessage(req, raw, i == 0); err != nil {
			return fmt.Errorf("messages[%d]: %w", i, err)
		}
		req.addToDigest(raw)
	}
	if req.Last().Role == "assistant" && len(req.Last().Calls) == 0 {
		return errors.New("the last message must be from a user or a tool")
	}
	return nil
}

func (f chatFormat) parseMessage(req *Request, raw json.RawMessage, first bool) error {
	var in chatMessage
	if err := json.Unmarshal(raw, &in); err != nil {
		return err
	}
	m := Message{Role: in.Role, CallID: in.ToolCallID}
	imageType := ""
	if in.Role == "user" {
		imageType = "image_url"
	}
	if err := readContent(in.Content, &m, "text", imageType); err != nil {
		return err
	}
	for _, call := range in.ToolCalls {
		m.Calls = append(m.Calls, Call{ID: call.ID, Tool: call.Function.Name, Arguments: call.Function.Arguments})
	}
	switch previous := req.Last().Role; {
	case m.isEmpty():
		return errors.New("the message is empty")
	case in.Role == "system" && first:
		req.System = m.Text
		return nil
	case in.Role != "user" && in.Role != "assistant" && in.Role != "tool":
		return fmt.Errorf("the role %q has no place here", in.Role)
	case in.Role == previous && in.Role != "tool":
		return errors.New("conversation roles must alternate")
	case f.dialect == "mistral" && in.Role == "user" && previous == "tool":
		return errors.New("unexpected role 'user' after role 'tool'")
	case in.Role == "assistant":
		if err := f.checkAssistant(req, in, &m); err != nil {
			return err
		}
	}
	req.add(m)
	return nil
}

func (f chatFormat) checkAssistant(req *Request, in chatMessage, m *Message) error {
	reasoning := cmp.Or(in.ReasoningContent, in.Reasoning)
	switch {
	case reasoning != nil && rejectsReasoning(f.dialect):
		return errors.New("property 'reasoning_content' is unsupported")
	case m.Reasoning != "" && f.dialect != "mistral":
		return errors.New("a content part of type thinking is unsupported")
	case in.ReasoningContent == nil && f.dialect == "deepseek":
		return errors.New("the reasoning_content must be passed back")
	case reasoning != nil:
		m.Reasoning = *reasoning
	}
	for _, detail := range in.Details {
		m.Reasoning += detail.Text
		if detail.Signature != signature(req.Model, detail.Text) {
			return errors.New("invalid signature in reasoning_details")
		}
	}
	for i, call := range in.ToolCalls {
		signed := call.Extra.Google.Signature
		switch {
		case call.Type != "function":
			return errors.New("a call's type must be function")
		case f.dialect == "mistral" && (len(call.ID) != 9 || !isName(call.ID) || strings.ContainsAny(call.ID, "_-")):
			return fmt.Errorf("the call id %q must be nine letters and digits", call.ID)
		case f.dialect == "openai" && len(call.ID) > 40:
			return fmt.Errorf("the call id %q is longer than 40 characters", call.ID)
		case f.dialect != "google" && signed != "":
			return errors.New("property 'extra_content' is unsupported")
		case f.dialect == "google" && i == 0 && signed != "skip_thought_signature_validator" &&
			signed != signature(req.Model, call.Function.Name):
			return errors.New("function call is missing a thought_signature")
		}
	}
	return nil
}

func (chatFormat) delta(s *stream, delta object) {
	choice := object{"index": 0, "delta": delta, "finish_reason": nil}
	s.data(object{"object": "chat.completion.chunk", "choices": []object{choice}})
}

func (f chatFormat) content(s *stream, req Request, reply Reply) {
	f.delta(s, object{"role": "assistant", "content": ""})
	f.reasoning(s, req, reply.Reasoning)
	for _, piece := range halves(reply.Text) {
		if reply.Stop == Refusal {
			f.delta(s, object{"refusal": piece})
		} else {
			f.delta(s, object{"content": piece})
		}
	}
	for i, call := range reply.Calls {
		send := func(fragment object) {
			if !call.NoIndex && f.dialect != "google" {
				fragment["index"] = i
			}
			f.delta(s, object{"tool_calls": []object{fragment}})
		}
		opening := object{"type": "function", "function": object{"name": call.Tool, "arguments": ""}}
		if call.ID != "" {
			opening["id"] = call.ID
		}
		send(opening)
		for _, piece := range halves(call.Arguments) {
			send(object{"function": object{"arguments": piece}})
		}
		if f.dialect == "google" && i == 0 {
			send(object{"extra_content": object{"google": object{"thought_signature": signature(req.Model, call.Tool)}}})
		}
	}
}

func (f chatFormat) reasoning(s *stream, req Request, text string) {
	detail := func(key, value string) []object {
		return []object{{"type": "reasoning.text", "index": 0, "format": "anthropic-claude-v1", key: value}}
	}
	for _, piece := range halves(text) {
		switch f.dialect {
		case "openrouter":
			f.delta(s, object{"reasoning": piece, "reasoning_details": detail("text", piece)})
		case "groq":
			f.delta(s, object{"reasoning": piece})
		case "mistral":
			f.delta(s, object{"content": []object{{"type": "thinking", "thinking": []object{{"type": "text", "text": piece}}}}})
		default:
			f.delta(s, object{"reasoning_content": piece})
		}
	}
	if f.dialect == "openrouter" && text != "" {
		f.delta(s, object{"reasoning_details": detail("signature", signature(req.Model, text))})
	}
}

func (f chatFormat) finish(s *stream, req Request, reply Reply) {
	reason := "stop"
	switch {
	case reply.Stop == MaxTokens:
		reason = "length"
	case reply.Stop == Refusal && reply.Text == "":
		reason = "content_filter"
	case len(reply.Calls) > 0 && f.dialect != "google":
		reason = "tool_calls"
	}
	s.data(object{"choices": []object{{"index": 0, "delta": object{}, "finish_reason": reason}}})
	wantsUsage := f.dialect == "mistral" || bytes.Contains(req.Body, []byte(`"include_usage":true`))
	if u := reply.Usage; wantsUsage && !reply.NoUsage {
		s.data(object{"choices": []object{}, "usage": object{
			"prompt_tokens": u.Input, "completion_tokens": u.Output, "total_tokens": u.Input + u.Output, "cost": u.Cost,
			"prompt_tokens_details": object{"cached_tokens": u.Cached, "cache_write_tokens": u.CacheWrite},
		}})
	}
	s.write("data: [DONE]\n\n")
}

func (f chatFormat) fail(s *stream, message string) {
	f.ping(s)
	s.data(f.failure(http.StatusInternalServerError, message))
}

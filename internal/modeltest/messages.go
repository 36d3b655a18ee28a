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

// messagesFormat is Anthropic's own service, unless it has a cloud, and the model that the path names.
type messagesFormat struct{ cloud, model string }

func (f messagesFormat) key(header http.Header) string {
	if f.cloud != "" {
		return strings.TrimPrefix(header.Get("Authorization"), "Bearer ")
	}
	return header.Get("X-Api-Key")
}

func (messagesFormat) ping(s *stream) { s.event("ping", object{}) }

func (f messagesFormat) failure(status int, message string) object {
	if f.cloud == bedrock {
		return object{"message": message}
	}
	kind := map[int]string{
		400: "invalid_request_error", 401: "authentication_error", 402: "billing_error", 403: "permission_error",
		404: "not_found_error", 413: "request_too_large", 429: "rate_limit_error", 529: "overloaded_error",
	}[status]
	detail := object{"type": cmp.Or(kind, "api_error"), "message": cmp.Or(message, "Overloaded")}
	return object{"type": "error", "error": detail}
}

func (f messagesFormat) overflow(tokens, window int) object {
	return f.failure(http.StatusBadRequest, fmt.Sprintf("prompt is too long: %d tokens > %d maximum", tokens, window))
}

func (f messagesFormat) fail(s *stream, message string) {
	if f.cloud == bedrock {
		s.write(Exception("modelStreamErrorException", message))
		return
	}
	s.event("error", f.failure(529, message))
}

type messagesBlock struct {
	Type, Text, Thinking, Signature, ID, Name string

	Input, Content json.RawMessage
	ToolUseID      string          `json:"tool_use_id"`
	IsError        bool            `json:"is_error"`
	CacheControl   json.RawMessage `json:"cache_control"`
}

type messagesBody struct {
	Model     string
	Stream    *bool
	Version   string `json:"anthropic_version"`
	MaxTokens int    `json:"max_tokens"`
	System    json.RawMessage
	Thinking  struct {
		Type   string
		Budget int `json:"budget_tokens"`
	}
	Tools []struct {
		Name   string
		Schema json.RawMessage `json:"input_schema"`
	}
	Messages []struct {
		Role    string
		Content json.RawMessage
	}
}

func (f messagesFormat) parse(req *Request) error {
	var body messagesBody
	if err := json.Unmarshal(req.Body, &body); err != nil {
		return err
	}
	req.begin(cmp.Or(f.model, body.Model))
	streams, version := body.Stream != nil && *body.Stream, req.Header.Get("Anthropic-Version")
	switch {
	case f.cloud == "" && (body.Model == "" || !streams || version == "" || body.Version != ""):
		return errors.New("model, stream and the anthropic-version header are required")
	case f.cloud == bedrock && (body.Model != "" || body.Stream != nil || body.Version != "bedrock-2023-05-31"):
		return errors.New("anthropic_version is required; model and stream are extra inputs, which are not permitted")
	case f.cloud == vertex && (body.Model != "" || !streams || body.Version != "vertex-2023-10-16"):
		return errors.New("anthropic_version and stream are required; model is an extra input, which is not permitted")
	case body.MaxTokens <= 0:
		return errors.New("max_tokens is required")
	case body.Thinking.Type == "enabled" && (body.Thinking.Budget < 1024 || body.Thinking.Budget >= body.MaxTokens):
		return errors.New("budget_tokens must be at least 1024, and below max_tokens")
	case bytes.Count(req.Body, []byte(`"cache_control":{`)) > 4:
		return errors.New("at most 4 blocks may have cache_control")
	}
	system := Message{Role: "system"}
	if err := readContent(body.System, &system, "text", ""); err != nil {
		return err
	}
	req.System = system.Text
	for _, tool := range body.Tools {
		if err := req.addTool(tool.Name, tool.Schema); err != nil {
			return err
		}
	}
	for i, m := range body.Messages {
		if m.Role != []string{"user", "assistant"}[i%2] {
			return fmt.Errorf("messages.%d: roles must alternate, starting with user", i)
		}
		if err := f.parseMessage(req, m.Role, m.Content); err != nil {
			return fmt.Errorf("messages.%d: %w", i, err)
		}
	}
	return nil
}

func (f messagesFormat) parseMessage(req *Request, role string, content json.RawMessage) error {
	var blocks []json.RawMessage
	if bytes.HasPrefix(content, []byte(`"`)) {
		blocks = append(blocks, fmt.Appendf(nil, `{"type":"text","text":%s}`, content))
	} else if err := json.Unmarshal(content, &blocks); err != nil || len(blocks) == 0 {
		return errors.New("all messages must have non-empty content")
	}
	var block messagesBlock
	for _, raw := range blocks {
		block = messagesBlock{}
		if err := json.Unmarshal(raw, &block); err != nil {
			return err
		}
		if err := f.parseBlock(req, role, block, raw); err != nil {
			return err
		}
		req.addToDigest(raw)
	}
	if block.Type == "thinking" {
		return errors.New("the final block in an assistant message cannot be thinking")
	}
	return nil
}

func (messagesFormat) parseBlock(req *Request, role string, block messagesBlock, raw json.RawMessage) error {
	if block.Type == "tool_result" && role == "user" {
		m := Message{Role: "tool", CallID: block.ToolUseID, IsError: block.IsError}
		if err := readContent(block.Content, &m, "text", "image"); err != nil {
			return err
		}
		if m.IsError && m.isEmpty() {
			return errors.New("content cannot be empty if is_error is true")
		}
		req.add(m)
		return nil
	}
	if req.Last().Role != role {
		req.add(Message{Role: role})
	}
	m := &req.Messages[len(req.Messages)-1]
	switch kind := role + " " + block.Type; kind {
	case "user text", "assistant text":
		if strings.TrimSpace(block.Text) == "" {
			return errors.New("text content blocks must contain non-whitespace text")
		}
		m.addText(block.Text)
	case "user image":
		return readContent(fmt.Appendf(nil, "[%s]", raw), m, "text", "image")
	case "assistant thinking":
		if block.CacheControl != nil {
			return errors.New("a thinking block cannot have cache_control")
		}
		if block.Signature != req.sign(block.Thinking) {
			return errors.New("invalid `signature` in `thinking` block: " +
				"it was changed, or the block is bound to a different conversation")
		}
		m.Reasoning += block.Thinking
	case "assistant tool_use":
		if !isName(block.ID) {
			return fmt.Errorf("the tool_use id %q must match [A-Za-z0-9_-]{1,64}", block.ID)
		}
		m.Calls = append(m.Calls, Call{ID: block.ID, Tool: block.Name, Arguments: string(block.Input)})
	default:
		return fmt.Errorf("there is no such block as %q", kind)
	}
	return nil
}

func (f messagesFormat) content(s *stream, req Request, reply Reply) {
	message := object{"role": "assistant", "model": req.Model, "content": []object{}}
	if u := reply.Usage; !reply.NoUsage {
		message["usage"] = object{
			"input_tokens": u.Input - u.Cached - u.CacheWrite, "output_tokens": min(1, u.Output),
			"cache_read_input_tokens": u.Cached, "cache_creation_input_tokens": u.CacheWrite,
		}
	}
	s.event("message_start", object{"message": message})
	f.ping(s)
	index := 0
	sendDelta := func(delta object) { s.event("content_block_delta", object{"index": index, "delta": delta}) }
	send := func(block object, deltaType, field, text string) {
		s.event("content_block_start", object{"index": index, "content_block": block})
		for _, piece := range halves(text) {
			sendDelta(object{"type": deltaType, field: piece})
		}
		if field == "thinking" {
			sendDelta(object{"type": "signature_delta", "signature": req.sign(text)})
		}
		s.event("content_block_stop", object{"index": index})
		index++
	}
	if reply.Reasoning != "" {
		send(object{"type": "thinking", "thinking": "", "signature": ""}, "thinking_delta", "thinking", reply.Reasoning)
	}
	if reply.Text != "" {
		send(object{"type": "text", "text": ""}, "text_delta", "text", reply.Text)
	}
	for _, call := range reply.Calls {
		send(object{"type": "tool_use", "id": call.ID, "name": call.Tool, "input": object{}},
			"input_json_delta", "partial_json", call.Arguments)
	}
}

func (messagesFormat) finish(s *stream, _ Request, reply Reply) {
	reason := cmp.Or(string(reply.Stop), "end_turn")
	if reply.Stop == Pause {
		reason = "pause_turn"
	} else if reply.Stop == "" && len(reply.Calls) > 0 {
		reason = "tool_use"
	}
	delta := object{"delta": object{"stop_reason": reason}}
	if !reply.NoUsage {
		delta["usage"] = object{"output_tokens": reply.Usage.Output}
	}
	s.event("message_delta", delta)
	s.event("message_stop", object{})
}

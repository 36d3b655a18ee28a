package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
)

type responsesFormat struct{ openAIFormat }

func (responsesFormat) overflow(int, int) object {
	message := "Your input exceeds the context window of this model. Please adjust your input and try again."
	return object{"error": object{"message": message, "type": "invalid_request_error", "code": "context_length_exceeded"}}
}

type responsesItem struct {
	Type, ID, Role, Name, Arguments string

	CallID          string `json:"call_id"`
	Content, Output json.RawMessage
	Summary         *[]struct{ Text string }
	Encrypted       string `json:"encrypted_content"`
}

// pairedSuffix marks the id of an item that followed a reasoning item.
const pairedSuffix = "_r"

func (f responsesFormat) parse(req *Request) error {
	var body struct {
		Model, Instructions string
		Stream              bool
		Store               *bool
		Tools               []function
		Input               []json.RawMessage
	}
	if err := json.Unmarshal(req.Body, &body); err != nil {
		return err
	}
	req.begin(body.Model)
	req.System = body.Instructions
	if body.Model == "" || !body.Stream || body.Store == nil || *body.Store {
		return errors.New("model, stream and store: false are required")
	}
	for _, tool := range body.Tools {
		if tool.Strict == nil {
			return errors.New("a tool without strict: false would have its optional parameters made required")
		}
		if err := req.addTool(tool.Name, tool.Parameters); err != nil {
			return err
		}
	}
	var previous responsesItem
	for i, raw := range body.Input {
		var item responsesItem
		err := json.Unmarshal(raw, &item)
		if err == nil {
			err = f.parseItem(req, item, previous)
		}
		if err != nil {
			return fmt.Errorf("input[%d]: %w", i, err)
		}
		req.addToDigest(raw)
		previous = item
	}
	if previous.Type == "reasoning" {
		return errAloneReasoning
	}
	return nil
}

var errAloneReasoning = errors.New("an item of type 'reasoning' was provided without its required following item")

func (responsesFormat) parseItem(req *Request, item, previous responsesItem) error {
	fromModel := item.Type == "reasoning" || item.Type == "function_call" || item.Role == "assistant"
	switch {
	case previous.Type == "reasoning" && !fromModel:
		return errAloneReasoning
	case strings.HasSuffix(item.ID, pairedSuffix) && previous.Type != "reasoning":
		return fmt.Errorf("item %s was provided without its required 'reasoning' item", item.ID)
	case len(item.CallID) > 64:
		return errors.New("call_id is longer than 64 characters")
	}
	if !fromModel {
		m, content := Message{Role: item.Role}, item.Content
		if item.Type == "function_call_output" {
			m, content = Message{Role: "tool", CallID: item.CallID}, item.Output
		} else if item.Role != "user" {
			return fmt.Errorf("unknown item of type %q and role %q", item.Type, item.Role)
		}
		if err := readContent(content, &m, "input_text", "input_image"); err != nil {
			return err
		}
		if m.isEmpty() {
			return errors.New("the item is empty")
		}
		req.add(m)
		return nil
	}

	if req.Last().Role != "assistant" {
		req.add(Message{Role: "assistant"})
	}
	m := &req.Messages[len(req.Messages)-1]
	switch item.Type {
	case "function_call":
		m.Calls = append(m.Calls, Call{ID: item.CallID, Tool: item.Name, Arguments: item.Arguments})
	case "reasoning":
		if item.Summary == nil || item.Encrypted == "" {
			return errors.New("items are not persisted when store is false: reasoning needs summary and encrypted_content")
		}
		if item.Encrypted != signature(req.Model, item.ID) {
			return errors.New("the encrypted content could not be verified")
		}
		for _, part := range *item.Summary {
			m.Reasoning += part.Text
		}
	default:
		if err := readContent(item.Content, m, "output_text", ""); err != nil {
			return err
		}
		if m.Text == "" {
			return errors.New("the item is empty")
		}
	}
	return nil
}

func (responsesFormat) content(s *stream, req Request, reply Reply) {
	s.event("response.created", object{"response": object{"status": "in_progress", "output": []object{}}})
	// send streams an item whose opening lacks the fields of rest.
	send := func(prefix string, item, rest object, deltaEvent, text string) {
		index := len(s.items)
		id := fmt.Sprintf("%s_%d_%d", prefix, req.Number, index)
		if index == 1 && reply.Reasoning != "" {
			id += pairedSuffix
		}
		item["id"] = id
		if prefix == "rs" {
			rest["encrypted_content"] = signature(req.Model, id)
		}
		s.event("response.output_item.added", object{"output_index": index, "item": item})
		for _, piece := range halves(text) {
			s.event(deltaEvent, object{"output_index": index, "item_id": id, "delta": piece})
		}
		maps.Copy(item, rest)
		s.event("response.output_item.done", object{"output_index": index, "item": item})
		s.items = append(s.items, item)
	}
	if reply.Reasoning != "" {
		summary := object{"summary": []object{{"type": "summary_text", "text": reply.Reasoning}}}
		send("rs", object{"type": "reasoning", "summary": []object{}}, summary,
			"response.reasoning_summary_text.delta", reply.Reasoning)
	}
	if reply.Text != "" {
		part, deltaEvent := object{"type": "output_text", "text": reply.Text}, "response.output_text.delta"
		if reply.Stop == Refusal {
			part, deltaEvent = object{"type": "refusal", "refusal": reply.Text}, "response.refusal.delta"
		}
		send("msg", object{"type": "message", "role": "assistant", "content": []object{}},
			object{"status": "completed", "content": []object{part}}, deltaEvent, reply.Text)
	}
	for i, call := range reply.Calls {
		rest := object{"arguments": call.Arguments, "status": "completed"}
		if reply.Stop == MaxTokens && i == len(reply.Calls)-1 {
			rest["status"] = "incomplete"
		}
		send("fc", object{"type": "function_call", "call_id": call.ID, "name": call.Tool, "arguments": ""}, rest,
			"response.function_call_arguments.delta", call.Arguments)
	}
}

func (responsesFormat) finish(s *stream, _ Request, reply Reply) {
	status, response := "completed", object{"id": "resp_1", "output": s.items}
	switch {
	case reply.Stop == MaxTokens:
		status, response["incomplete_details"] = "incomplete", object{"reason": "max_output_tokens"}
	case reply.Stop == Refusal && reply.Text == "":
		status, response["incomplete_details"] = "incomplete", object{"reason": "content_filter"}
	}
	if u := reply.Usage; !reply.NoUsage {
		response["usage"] = object{
			"input_tokens": u.Input, "output_tokens": u.Output, "total_tokens": u.Input + u.Output,
			"input_tokens_details": object{"cached_tokens": u.Cached, "cache_write_tokens": u.CacheWrite},
		}
	}
	response["status"] = status
	s.event("response."+status, object{"response": response})
}

func (responsesFormat) fail(s *stream, message string) {
	failure := object{"code": "server_error", "message": message}
	s.event("response.failed", object{"response": object{"status": "failed", "error": failure}})
}

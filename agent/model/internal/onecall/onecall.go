// Package onecall gets tool calls out of a model that can't be trusted to write them. The server's
// structured output holds each reply to one JSON object, which is a call or the final answer.
//
// The agent sees ordinary calls and results, so a run's log is the same in either mode.
package onecall

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"

	"agentrun/agent/model"
	"agentrun/agent/model/internal/wire"
	"agentrun/internal/event"
)

// answerTool stands for a reply without a call. Small models choose better among tools than between two shapes.
const answerTool = "final_answer"

// turn is one reply, as the model writes it. The thought comes first, so that it can lead to the call.
type turn struct {
	Thought   string          `json:"thought"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
}

type answer struct {
	Text string `json:"answer"`
}

// Client wraps a client whose format sends model.Request's ReplySchema.
type Client struct{ Inner model.Client }

// Stream implements model.Client. Only the reasoning streams: the rest means nothing until it is whole.
func (c Client) Stream(ctx context.Context, req model.Request, on func(model.Chunk)) (model.Reply, error) {
	if on == nil {
		on = func(model.Chunk) {}
	}
	if len(req.Tools) == 0 { // a request for a summary
		return c.Inner.Stream(ctx, req, on)
	}
	reply, err := c.Inner.Stream(ctx, rewrite(req), func(chunk model.Chunk) {
		if chunk.Reasoning != "" {
			on(chunk)
		}
	})
	if err != nil || reply.Stop == model.StopRefusal || wire.Blank(reply.Text) && len(reply.Calls) == 0 {
		return reply, err
	}
	if !interpret(&reply, wire.CallID(req)) {
		return model.Reply{Usage: reply.Usage, Received: reply.Received}, &model.Error{
			Class:   model.Broken,
			Message: "the reply does not fit the schema that the server was sent",
			Hint:    "tool_calls: schema needs a server that enforces a JSON schema, such as Ollama, llama.cpp or vLLM",
		}
	}
	if reply.Text != "" {
		on(model.Chunk{Text: reply.Text})
	}
	return reply, nil
}

// interpret replaces the reply's text with what it stands for, and reports whether it could.
func interpret(reply *model.Reply, id string) bool {
	var t turn
	whole := json.Unmarshal([]byte(reply.Text), &t) == nil && t.Tool != "" && wire.IsObject(t.Arguments)
	switch {
	case !whole && reply.Stop == model.StopLength:
		// As a cut call it never runs, and the model is asked for less. As text it would be continued.
		reply.Text, reply.Calls = "", []event.ToolCall{{ID: id, Name: cutTool(reply.Text)}}
		return true
	case !whole || len(reply.Calls) > 0:
		return false
	case t.Tool == answerTool:
		var a answer
		if json.Unmarshal(t.Arguments, &a) != nil {
			return false
		}
		reply.Text = a.Text
		reply.Reasoning = strings.TrimSpace(reply.Reasoning + paragraph + t.Thought)
	default:
		reply.Text = t.Thought
		reply.Calls = []event.ToolCall{{ID: id, Name: t.Tool, Arguments: string(t.Arguments)}}
	}
	reply.Stop = model.StopEnd // the limit may have cut only white space
	return true
}

const paragraph = "\n\n"

// cutTool names the tool of an unfinished reply, if it got that far.
func cutTool(text string) string {
	if match := regexp.MustCompile(`"tool"\s*:\s*"([\w-]+)"`).FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return answerTool
}

package onecall

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"agentrun/agent/model"
	"agentrun/agent/model/internal/wire"
	"agentrun/internal/event"
	"agentrun/internal/plainjson"
)

// maxThought is in characters. Left alone, a small model thinks until it hits the output limit.
const maxThought = 400

const instructions = `Each of your replies is one JSON object, and makes exactly one call:
{"thought": "what you know, and what to do next, in a sentence or two", "tool": "NAME", "arguments": {...}}
Its result comes in the next message. The tools, each with the schema of its arguments:`

func answerSpec() event.ToolSpec {
	return event.ToolSpec{
		Name:        answerTool,
		Description: "Reply without a tool call. Use it when the task is done.",
		Schema: json.RawMessage(`{"type":"object","properties":{"answer":{"type":"string"}},` +
			`"required":["answer"],"additionalProperties":false}`),
	}
}

// rewrite returns a request with no tools. They move to the system prompt, and past calls become text.
func rewrite(req model.Request) model.Request {
	specs := append(slices.Clip(req.Tools), answerSpec())
	var system strings.Builder
	system.WriteString(req.System + paragraph + instructions)
	for _, spec := range specs {
		fmt.Fprintf(&system, "\n\n%s: %s\n%s", spec.Name, spec.Description, plain(spec.Schema))
	}
	req.System, req.Tools, req.ReplySchema = system.String(), nil, replySchema(specs)
	req.Messages = rewriteHistory(req.Messages)
	return req
}

// plain spells a schema the same before and after a trip through the log.
func plain(schema json.RawMessage) string {
	if !wire.Present(schema) {
		return `{"type":"object"}`
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, schema) // a tool's schema is valid JSON
	return strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(compact.String())
}

// replySchema allows one call of any of the tools. It is put together as text, because a server
// makes the model write the properties in the schema's order, which a map would lose.
func replySchema(specs []event.ToolSpec) json.RawMessage {
	const choice = `{"type":"object","properties":{"thought":{"type":"string","maxLength":%d},"tool":{"const":%s},` +
		`"arguments":%s},"required":["thought","tool","arguments"],"additionalProperties":false}`
	var choices, definitions []string
	for _, spec := range specs {
		name, arguments := plainjson.String(spec.Name), plain(spec.Schema)
		if strings.Contains(arguments, `"$ref"`) { // its references start from its own root, which moves
			home := "#/$defs/" + spec.Name
			moved := regexp.MustCompile(`"\$ref"\s*:\s*"#`).ReplaceAllLiteralString(arguments, `"$ref":"`+home)
			definitions = append(definitions, name+":"+moved)
			arguments = `{"$ref":` + plainjson.String(home) + `}`
		}
		choices = append(choices, fmt.Sprintf(choice, maxThought, name, arguments))
	}
	schema := `{"type":"object","anyOf":[` + strings.Join(choices, ",") + `]`
	if len(definitions) > 0 {
		schema += `,"$defs":{` + strings.Join(definitions, ",") + `}`
	}
	return json.RawMessage(schema + "}")
}

// rewriteHistory puts each call just before its result. A reply of several, from another model, becomes several.
func rewriteHistory(history []model.Message) []model.Message {
	out := make([]model.Message, 0, len(history))
	var caller model.Message // the last reply, less the calls that have been written
	for _, m := range history {
		switch {
		case m.Role == model.Assistant && len(m.Calls) > 0:
			caller = m
		case m.Role == model.Assistant:
			thoughts := strings.Split(m.Reasoning, paragraph)
			out = append(out, spoken(m.Opaque, thoughts[len(thoughts)-1], answerTool, plainjson.String(answer{m.Text})))
		case m.Role == model.Tool && len(caller.Calls) > 0:
			call := caller.Calls[0]
			result := model.Message{Role: model.User, Text: "Result of " + call.Name + ":\n" + m.Text, Images: m.Images}
			out = append(out, spoken(caller.Opaque, caller.Text, call.Name, call.Arguments), result)
			caller = model.Message{Calls: caller.Calls[1:]}
		default:
			out = append(out, m)
		}
	}
	return out
}

// spoken is a reply as the model would have written it.
func spoken(opaque *event.Opaque, thought, tool, arguments string) model.Message {
	if !wire.IsObject([]byte(arguments)) {
		arguments = "{}"
	}
	text := fmt.Sprintf(`{"thought": %s, "tool": %s, "arguments": %s}`,
		plainjson.String(thought), plainjson.String(tool), arguments)
	return model.Message{Role: model.Assistant, Text: text, Opaque: opaque}
}

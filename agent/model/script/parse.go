package script

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"agentrun/agent/model"
	"agentrun/internal/event"
)

const maxProblems = 20

type parser struct {
	path     string
	replies  map[position]reply
	problems []error
	calls    int
}

func (p *parser) problem(line int, format string, args ...any) {
	if len(p.problems) < maxProblems {
		p.problems = append(p.problems, fmt.Errorf("%s:%d: %s", p.path, line, fmt.Sprintf(format, args...)))
	}
}

func (p *parser) script(root *yaml.Node) {
	if root.Kind != yaml.MappingNode {
		p.problem(root.Line, "a script starts with the key replies, and a list under it")
		return
	}
	fields := p.fields(root, "the script", "replies", "threads")
	if replies := fields["replies"]; replies != nil {
		p.thread("", replies)
	}
	if len(p.replies) == 0 && len(p.problems) == 0 {
		p.problem(root.Line, "the script has no replies; write replies: [{text: Done.}]")
	}
	if threads := fields["threads"]; threads != nil {
		for _, thread := range p.pairs(threads, "threads") {
			if thread.key.Value == "" {
				p.problem(thread.key.Line, "a thread needs its subagent's label")
			}
			p.thread(thread.key.Value, thread.value)
		}
	}
}

func (p *parser) thread(label string, n *yaml.Node) {
	for i, item := range p.list(n, "replies") {
		p.replies[position{label, i + 1}] = p.reply(item)
	}
}

func (p *parser) reply(n *yaml.Node) reply {
	before := len(p.problems)
	fields := p.fields(n, "a reply", "text", "calls", "delay")
	r := reply{Reply: model.Reply{
		Message: model.Message{Role: model.Assistant, Text: p.text(fields["text"], "text")}, Stop: model.StopEnd,
	}}
	if calls := fields["calls"]; calls != nil {
		for _, call := range p.list(calls, "calls") {
			r.Calls = append(r.Calls, p.call(call))
		}
	}
	if delay := fields["delay"]; delay != nil {
		var err error
		r.delay, err = time.ParseDuration(delay.Value)
		if err != nil || r.delay < 0 {
			p.problem(delay.Line, "delay must be a duration such as 100ms")
		}
	}
	if strings.TrimSpace(r.Text) == "" && len(r.Calls) == 0 && len(p.problems) == before {
		p.problem(n.Line, "a reply needs text or calls")
	}
	return r
}

func (p *parser) call(n *yaml.Node) event.ToolCall {
	before := len(p.problems)
	fields := p.fields(n, "a call", "tool", "input")
	p.calls++
	call := event.ToolCall{ID: fmt.Sprint("call_", p.calls), Name: p.text(fields["tool"], "tool"), Arguments: "{}"}
	if call.Name == "" && len(p.problems) == before {
		p.problem(n.Line, "a call needs tool, the tool's name")
	}
	if input := fields["input"]; input != nil {
		var arguments bytes.Buffer
		p.writeObject(&arguments, input)
		call.Arguments = arguments.String()
	}
	return call
}

// writeObject keeps the keys in the file's order.
func (p *parser) writeObject(out *bytes.Buffer, n *yaml.Node) {
	out.WriteByte('{')
	for i, pair := range p.pairs(n, "input") {
		if i > 0 {
			out.WriteByte(',')
		}
		p.writeScalar(out, pair.key, pair.key.Value)
		out.WriteByte(':')
		p.writeValue(out, pair.value)
	}
	out.WriteByte('}')
}

func (p *parser) writeValue(out *bytes.Buffer, n *yaml.Node) {
	switch tag := n.ShortTag(); {
	case n.Kind == yaml.MappingNode:
		p.writeObject(out, n)
	case n.Kind == yaml.SequenceNode:
		out.WriteByte('[')
		for i, item := range n.Content {
			if i > 0 {
				out.WriteByte(',')
			}
			p.writeValue(out, item)
		}
		out.WriteByte(']')
	case tag == "!!str", tag == "!!timestamp":
		p.writeScalar(out, n, n.Value)
	default:
		var value any
		if !slices.Contains([]string{"!!int", "!!float", "!!bool", "!!null"}, tag) || n.Decode(&value) != nil {
			p.problem(n.Line, "a value tagged %q has no JSON form; put it in quotes", tag)
		}
		p.writeScalar(out, n, value)
	}
}

func (p *parser) writeScalar(out *bytes.Buffer, n *yaml.Node, value any) {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		p.problem(n.Line, "%q has no JSON form; put it in quotes", n.Value)
		return
	}
	out.Truncate(out.Len() - 1) // the encoder's newline
}

type pair struct{ key, value *yaml.Node }

// pairs returns a mapping's entries.
func (p *parser) pairs(n *yaml.Node, what string) []pair {
	if n.Kind != yaml.MappingNode {
		p.problem(n.Line, "%s must be a mapping", what)
		return nil
	}
	var pairs []pair
	seen := map[string]bool{}
	for entry := range slices.Chunk(n.Content, 2) {
		switch key := entry[0]; {
		case key.Kind != yaml.ScalarNode:
			p.problem(key.Line, "a key must be text; put a value that starts with { or [ in quotes")
		case seen[key.Value]:
			p.problem(key.Line, "%q is given twice", key.Value)
		default:
			seen[key.Value] = true
			pairs = append(pairs, pair{key, entry[1]})
		}
	}
	return pairs
}

// fields returns the known keys' values, less the null ones.
func (p *parser) fields(n *yaml.Node, what string, known ...string) map[string]*yaml.Node {
	fields := map[string]*yaml.Node{}
	for _, entry := range p.pairs(n, what) {
		if !slices.Contains(known, entry.key.Value) {
			p.problem(entry.key.Line, "unknown key %q; %s takes %s", entry.key.Value, what, strings.Join(known, ", "))
		} else if entry.value.Tag != "!!null" {
			fields[entry.key.Value] = entry.value
		}
	}
	return fields
}

func (p *parser) list(n *yaml.Node, what string) []*yaml.Node {
	if n.Kind != yaml.SequenceNode {
		p.problem(n.Line, "%s must be a list", what)
		return nil
	}
	return n.Content
}

func (p *parser) text(n *yaml.Node, what string) string {
	if n == nil {
		return ""
	}
	if n.Kind != yaml.ScalarNode {
		p.problem(n.Line, "%s must be text; put it in quotes", what)
	}
	return n.Value
}

package script

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"agentrun/agent/model"
	"agentrun/internal/event"
	"agentrun/internal/plainjson"
	"agentrun/internal/xslices"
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
	p.thread("", fields["replies"])
	if len(p.replies) == 0 && len(p.problems) == 0 {
		p.problem(root.Line, "the script has no replies; write replies: [{text: Done.}]")
	}
	for _, thread := range p.pairs(fields["threads"], "threads") {
		if thread.key.Value == "" {
			p.problem(thread.key.Line, "a thread needs its subagent's label")
		}
		p.thread(thread.key.Value, thread.value)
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
	for _, call := range p.list(fields["calls"], "calls") {
		r.Calls = append(r.Calls, p.call(call))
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
	call := event.ToolCall{ID: fmt.Sprint("call_", p.calls), Name: p.text(fields["tool"], "tool")}
	if call.Name == "" && len(p.problems) == before {
		p.problem(n.Line, "a call needs tool, the tool's name")
	}
	call.Arguments = p.jsonObject(fields["input"])
	return call
}

// jsonObject keeps the keys in the file's order.
func (p *parser) jsonObject(n *yaml.Node) string {
	var members []string
	for _, pair := range p.pairs(n, "input") {
		members = append(members, p.jsonScalar(pair.key, pair.key.Value)+":"+p.jsonValue(pair.value))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (p *parser) jsonValue(n *yaml.Node) string {
	var value any
	switch tag := n.ShortTag(); {
	case n.Kind == yaml.MappingNode:
		return p.jsonObject(n)
	case n.Kind == yaml.SequenceNode:
		return "[" + strings.Join(xslices.Map(n.Content, p.jsonValue), ",") + "]"
	case tag == "!!str", tag == "!!timestamp":
		value = n.Value
	case !slices.Contains([]string{"!!int", "!!float", "!!bool", "!!null"}, tag) || n.Decode(&value) != nil:
		p.problem(n.Line, "a value tagged %q has no JSON form; put it in quotes", tag)
	}
	return p.jsonScalar(n, value)
}

func (p *parser) jsonScalar(n *yaml.Node, value any) string {
	text := plainjson.String(value)
	if text == "" {
		p.problem(n.Line, "%q has no JSON form; put it in quotes", n.Value)
	}
	return text
}

type pair struct{ key, value *yaml.Node }

// is reports whether a value is given, and of the right kind. Only the wrong kind is a problem.
func (p *parser) is(kind yaml.Kind, n *yaml.Node, problem string) bool {
	if n != nil && n.Kind != kind {
		p.problem(n.Line, "%s", problem)
	}
	return n != nil && n.Kind == kind
}

// pairs returns a mapping's entries.
func (p *parser) pairs(n *yaml.Node, what string) []pair {
	if !p.is(yaml.MappingNode, n, what+" must be a mapping") {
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
	if !p.is(yaml.SequenceNode, n, what+" must be a list") {
		return nil
	}
	return n.Content
}

func (p *parser) text(n *yaml.Node, what string) string {
	if !p.is(yaml.ScalarNode, n, what+" must be text; put it in quotes") {
		return ""
	}
	return n.Value
}

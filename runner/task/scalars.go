package task

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"agentrun/sandbox"
)

func isNumber(node *yaml.Node) bool { return node.Tag == "!!int" || node.Tag == "!!float" }

func isText(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && !isNumber(node) && node.Tag != "!!bool" && !isNull(node)
}

func (d decoder) text(node *yaml.Node, path string, f field) string {
	text, choices, form := node.Value, f.enum(), syntaxes[f.tag.Get("syntax")]
	stray, hasStray := firstPlaceholder(text)
	switch {
	case node.Kind == yaml.MappingNode:
		d.reject(path, "must be text, not a mapping", `put text that holds ": " or starts with { in quotes`)
	case node.Kind == yaml.SequenceNode:
		d.reject(path, "must be text, not a list", "put text that starts with [ in quotes")
	case hasStray && !f.is("filled") && !f.is("literal"):
		d.rejectPlaceholder(path, f, stray)
	case choices != nil && !slices.Contains(choices, text):
		hint := didYouMean(text, choices)
		if strings.HasPrefix(path, "policy.") && (asksPermission(text) || text == "prompt") {
			hint = "nobody is there to ask: a run is unattended, so write " + oneOf(choices)
		}
		d.reject(path, "can't be "+quote(text), hint)
	case !isText(node) && !f.is("scalar"):
		d.reject(path, "must be text, not "+describe(node), "put it in quotes if that is the text")
	case strings.TrimSpace(text) == "" && !f.is("empty") && !f.is("argv"):
		d.reject(path, "is empty", "give it a value, or remove it")
	case strings.ContainsRune(text, 0):
		d.reject(path, "holds a NUL character", `remove the \0`)
	case !form.matches(text) && f.tag.Get("syntax") == "env":
		// It may be a key pasted in place of its variable, so it isn't shown.
		d.reject(path, "must be "+form.what, form.hint)
	case !form.matches(text):
		d.reject(path, "must be "+form.what+", not "+quote(text), form.hint)
	case f.is("prose") && node.Style == 0 && startsWithIssueNumber(node.LineComment):
		d.reject(path, "ends before "+quote(node.LineComment)+", which YAML reads as a comment",
			"put the text in quotes, or a space after the #")
	default:
		return text
	}
	return ""
}

func startsWithIssueNumber(comment string) bool {
	return len(comment) > 1 && '0' <= comment[1] && comment[1] <= '9'
}

func (d decoder) rejectPlaceholder(path string, f field, p placeholder) {
	hint := "variables are replaced only in prompt, instructions, workspace and a model's name"
	if f.is("command") {
		hint = fmt.Sprintf(`commands get it as "$%s", so that a value can never become shell`, VarEnv(p.name))
	}
	d.reject(path, "holds {{ vars."+p.name+" }}, which is not replaced there", hint)
}

func (d decoder) boolean(node *yaml.Node, path string) bool {
	if node.Tag != "!!bool" || node.Kind != yaml.ScalarNode {
		d.reject(path, "must be true or false, not "+describe(node), "write true or false, without quotes")
	}
	return strings.EqualFold(node.Value, "true")
}

// number reads decimals only: to YAML, 010 would be 8.
func (d decoder) number(node *yaml.Node, path string, f field, whole bool) float64 {
	what, example := "a number", "2.5"
	if whole {
		what, example = "a whole number", "200000"
	}
	n, err := strconv.ParseFloat(strings.ReplaceAll(node.Value, "_", ""), 64)
	switch {
	case !isNumber(node) && err == nil && node.Style != 0:
		d.reject(path, "must be "+what+", not "+describe(node), "remove the quotes")
	case !isNumber(node) || err != nil || math.IsNaN(n) || whole && n != math.Trunc(n):
		d.reject(path, "must be "+what+", not "+describe(node), "write digits alone, as in "+example)
	case n == 0 && f.is("positive") && strings.HasPrefix(f.key, "changed_"):
		d.reject(path, "must be above 0", "to forbid every change, write expect: no_changes")
	case n <= 0 && f.is("positive"):
		d.reject(path, "must be above 0", "leave it out for the default")
	case n < 0:
		d.reject(path, "can't be negative", "")
	case n > f.max():
		d.reject(path, "can't be above "+strconv.FormatFloat(f.max(), 'f', -1, 64), f.tag.Get("doc"))
	default:
		return math.Abs(n) // not -0
	}
	return 0
}

func (d decoder) duration(node *yaml.Node, path string) Duration {
	form := syntaxes["duration"]
	length, err := time.ParseDuration(node.Value)
	_, notNumber := strconv.ParseUint(node.Value, 10, 64)
	switch {
	case notNumber == nil && err != nil:
		d.reject(path, "needs a unit", fmt.Sprintf("write %[1]ss for seconds, or %[1]sm for minutes", node.Value))
	case err == nil && length <= 0:
		d.reject(path, "must be above 0", "leave it out for the default")
	case err != nil || !form.matches(node.Value):
		d.reject(path, "must be "+form.what+", not "+describe(node), form.hint)
	default:
		return Duration{length}
	}
	return Duration{}
}

func (d decoder) network(node *yaml.Node, path string) (network sandbox.Network) {
	if node.Kind != yaml.SequenceNode {
		if node.Value != "none" && node.Value != "all" {
			hint := "write none, all, or a list such as [example.com]"
			if strings.ContainsAny(node.Value, ".:") {
				hint = "write [" + quote(node.Value) + "]"
			}
			d.reject(path, "must be none, all or a list of hosts, not "+describe(node), hint)
		}
		return sandbox.Network{All: node.Value == "all"}
	}
	for i, entry := range node.Content {
		at := d.enter(item(path, i), entry, entry)
		host := d.text(entry, at, field{})
		if host == "none" || host == "all" {
			d.reject(at, "is "+host+", which is not a host", "write network: "+host+", without a list")
		} else if err := sandbox.CheckHost(host); err != nil && !d.rejected(at) {
			d.reject(at, "is not a usable host: "+err.Error(), "")
		}
		network.Hosts = append(network.Hosts, host)
	}
	return network
}

// json turns a mapping into JSON, with its keys in the order written. A path stays a JSON string.
func (d decoder) json(node *yaml.Node, path string, f field) json.RawMessage {
	if node.Kind != yaml.MappingNode && (!f.is("path") || !isText(node) || node.Value == "") {
		d.reject(path, "must be a mapping, not "+describe(node), f.tag.Get("doc"))
		return nil
	}
	return json.RawMessage(d.toJSON(node, path))
}

func (d decoder) toJSON(node *yaml.Node, path string) string {
	var parts []string
	switch {
	case node.Kind == yaml.MappingNode:
		d.eachKey(node, path, func(key, value *yaml.Node) {
			parts = append(parts, jsonString(key.Value)+":"+d.toJSON(value, path))
		})
		return "{" + strings.Join(parts, ",") + "}"
	case node.Kind == yaml.SequenceNode:
		for _, value := range node.Content {
			parts = append(parts, d.toJSON(value, path))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case isText(node):
		return jsonString(node.Value)
	case isNumber(node) && json.Valid([]byte(node.Value)):
		return node.Value
	}
	var value any
	err := node.Decode(&value)
	encoded, unfit := json.Marshal(value)
	if err != nil || unfit != nil {
		d.addAt(d.file, node.Line, path+" holds "+describe(node)+", which JSON has no value for", "put it in quotes")
		d.markRejected(path)
	}
	return string(encoded)
}

func jsonString(text string) string {
	encoded, _ := json.Marshal(text) // a string always encodes
	return string(encoded)
}

package wire

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"agentrun/internal/xslices"
)

// flatSchema returns a tool's schema with no combinator at its top, where Anthropic and OpenAI reject one.
// The properties of all branches move up, and the rules that tie them together move into the description.
// The result accepts more than the original, which the tool itself still enforces.
func flatSchema(schema json.RawMessage) json.RawMessage {
	keywords := []string{"oneOf", "anyOf", "allOf", "not", "enum", "const", "if", "then", "else", "$ref"}
	mayHave := func(keyword string) bool { return bytes.Contains(schema, []byte(`"`+keyword+`"`)) }
	var root object
	if !slices.ContainsFunc(keywords, mayHave) || json.Unmarshal(schema, &root) != nil {
		return schema
	}
	flat, rules := maps.Clone(root), object{}
	for _, keyword := range keywords {
		if rule, ok := root[keyword]; ok {
			rules[keyword] = rule
			delete(flat, keyword)
		}
	}
	if len(rules) == 0 {
		return schema
	}

	found := gather(root, root, map[string]members{})
	properties := object{}
	for name, forms := range found.properties {
		properties[name] = forms[0]
		if len(forms) > 1 {
			properties[name] = Marshal(map[string][]json.RawMessage{"anyOf": forms})
		}
	}
	flat["type"], flat["properties"] = Marshal("object"), Marshal(properties)
	if len(found.required) > 0 {
		flat["required"] = Marshal(xslices.SortedSet(found.required))
	}
	var description string
	_ = json.Unmarshal(root["description"], &description) // it may have none
	flat["description"] = Marshal(strings.TrimSpace(description + " The input must also fit: " + string(Marshal(rules))))
	return keepReferences(flat, rules)
}

// keepReferences encodes flat. If it refers into the rules that were taken out, they stay as a definition.
func keepReferences(flat, rules object) json.RawMessage {
	into := regexp.MustCompile(`("\$ref":"#)(/(?:oneOf|anyOf|allOf|not|if|then|else)\b)`)
	if encoded := Marshal(flat); !into.Match(encoded) {
		return encoded
	}
	var definitions object
	if json.Unmarshal(flat["$defs"], &definitions) != nil || definitions == nil {
		definitions = object{}
	}
	definitions["top"] = Marshal(rules)
	flat["$defs"] = Marshal(definitions)
	return into.ReplaceAll(Marshal(flat), []byte(`$1/$$defs/top$2`))
}

// members is what a schema and its branches say of an object's properties.
type members struct {
	properties map[string][]json.RawMessage // each form that one has in some branch
	required   []string                     // in every branch
}

// gather looks through a schema's branches. known holds what each reference led to, so that a cycle ends.
func gather(root, schema object, known map[string]members) members {
	var own struct {
		Properties          object
		Required            []string
		AllOf, AnyOf, OneOf []object
		Then, Else          object
		Ref                 string `json:"$ref"`
	}
	_ = Unmarshal(Marshal(schema), &own) // valid JSON; a branch that is true or false is left empty
	all := members{properties: map[string][]json.RawMessage{}, required: own.Required}
	for name, form := range own.Properties {
		all.add(name, form)
	}
	include := func(found members) (required []string) {
		for name, forms := range found.properties {
			if _, declared := own.Properties[name]; !declared { // a branch can only narrow it
				all.add(name, forms...)
			}
		}
		return found.required
	}
	if target := resolve(root, own.Ref); target != nil {
		if _, seen := known[own.Ref]; !seen {
			known[own.Ref] = members{}
			known[own.Ref] = gather(root, target, known)
		}
		all.required = append(all.required, include(known[own.Ref])...)
	}
	for _, part := range own.AllOf {
		all.required = append(all.required, include(gather(root, part, known))...)
	}
	for _, choices := range [][]object{own.AnyOf, own.OneOf, {own.Then, own.Else}} {
		var common []string
		for i, choice := range choices {
			var required []string
			if choice != nil {
				required = include(gather(root, choice, known))
			}
			if i == 0 {
				common = required
			}
			common = slices.DeleteFunc(common, func(name string) bool { return !slices.Contains(required, name) })
		}
		all.required = append(all.required, common...)
	}
	return all
}

func (m members) add(name string, forms ...json.RawMessage) {
	for _, form := range forms {
		if !slices.ContainsFunc(m.properties[name], func(known json.RawMessage) bool { return bytes.Equal(known, form) }) {
			m.properties[name] = append(m.properties[name], form)
		}
	}
}

// resolve follows a reference such as #/$defs/Name, or returns nil.
func resolve(root object, ref string) object {
	path, local := strings.CutPrefix(ref, "#/")
	if !local {
		return nil
	}
	for key := range strings.SplitSeq(path, "/") {
		var next object
		if json.Unmarshal(root[key], &next) != nil {
			return nil
		}
		root = next
	}
	return root
}

package task

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"agentrun/agent/model/provider"
)

// Schema returns the task file's JSON Schema, in the draft that most editors
// know. It describes each key's form; only Load finds contradictions.
func Schema() []byte {
	root := recordSchema(reflect.TypeFor[document](), "")
	root.Schema = "http://json-schema.org/draft-07/schema#"
	root.Title = "agentrun task"
	encoded, err := json.MarshalIndent(root, "", "  ")
	if err != nil {
		panic("task: the schema does not encode: " + err.Error())
	}
	return append(encoded, '\n')
}

// schemaOf is to the schema what decoder.value is to the parser.
func schemaOf(t reflect.Type, path string, f field) *jsonschema.Schema {
	switch {
	case t.Kind() == reflect.Pointer:
		return schemaOf(t.Elem(), path, f)
	case t == durationType:
		return &jsonschema.Schema{
			Type: "string", Pattern: syntaxes["duration"].pattern, Not: &jsonschema.Schema{Pattern: "^[^1-9]*$"},
		}
	case t == networkType:
		return anyOf(enumSchema("none", "all"), &jsonschema.Schema{Type: "array", Items: textSchema(field{})})
	case t == jsonType && f.is("path"):
		return anyOf(&jsonschema.Schema{Type: "object"}, textSchema(field{}))
	case t == jsonType:
		return &jsonschema.Schema{Type: "object"}
	case t.Kind() == reflect.Struct:
		short, hasShort := formOf(t, "short")
		if list, ok := formOf(t, "list"); ok {
			return anyOf(schemaOf(short.typ, path, short), schemaOf(list.typ, path, list), recordSchema(t, path))
		} else if hasShort {
			return anyOf(textSchema(short), recordSchema(t, path))
		}
		return recordSchema(t, path)
	case t.Kind() == reflect.Slice:
		list := &jsonschema.Schema{Type: "array", Items: schemaOf(t.Elem(), path, f)}
		if f.is("required") || f.is("argv") {
			list.MinItems = new(1)
		}
		return list
	case t.Kind() == reflect.Map:
		names := &jsonschema.Schema{Pattern: syntaxes[f.tag.Get("keys")].pattern}
		return &jsonschema.Schema{Type: "object", PropertyNames: names, AdditionalProperties: schemaOf(t.Elem(), path, f)}
	case t.Kind() == reflect.String:
		return textSchema(f)
	case t.Kind() == reflect.Bool:
		return &jsonschema.Schema{Type: "boolean"}
	case t.Kind() == reflect.Int:
		return numberSchema("integer", f)
	}
	return numberSchema("number", f)
}

func recordSchema(t reflect.Type, path string) *jsonschema.Schema {
	record := &jsonschema.Schema{
		Type:                 "object",
		Properties:           map[string]*jsonschema.Schema{},
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}}, // false
	}
	for _, f := range fieldsOf(t) {
		if !f.existsUnder(path) {
			continue
		}
		property := schemaOf(f.typ, child(path, f.key), f)
		property.Description = f.tag.Get("doc")
		record.Properties[f.key] = property
		record.PropertyOrder = append(record.PropertyOrder, f.key)
		if f.is("required") {
			record.Required = append(record.Required, f.key)
		}
	}
	return record
}

func textSchema(f field) *jsonschema.Schema {
	if choices := f.enum(); choices != nil {
		return enumSchema(choices...)
	}
	name := f.tag.Get("syntax")
	text := &jsonschema.Schema{Type: "string", Pattern: syntaxes[name].pattern}
	if f.is("scalar") {
		text.Type, text.Types = "", []string{"string", "number", "boolean"}
	}
	switch {
	case name == "tool":
		// Any other name may be an MCP server's.
		return anyOf(enumSchema(toolNames()...), text)
	case name == "model":
		text.Pattern = `^(` + strings.Join(provider.Names(), "|") + `)/.|\{\{`
	case name == "" && !f.is("empty") && !f.is("argv"):
		text.Pattern = `\S`
	}
	return text
}

func numberSchema(kind string, f field) *jsonschema.Schema {
	number := &jsonschema.Schema{Type: kind, Minimum: new(0.0), Maximum: new(f.max())}
	if f.is("positive") {
		number.Minimum, number.ExclusiveMinimum = nil, new(0.0)
	}
	return number
}

func enumSchema(words ...string) *jsonschema.Schema {
	enum := &jsonschema.Schema{Type: "string"}
	for _, word := range words {
		enum.Enum = append(enum.Enum, word)
	}
	return enum
}

func anyOf(forms ...*jsonschema.Schema) *jsonschema.Schema { return &jsonschema.Schema{AnyOf: forms} }

// Package arguments checks a model's arguments against a tool's schema, and
// words the mistakes so that a small model can mend them.
package arguments

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"agentrun/internal/plainjson"
	"agentrun/internal/schemaloop"
)

// Checker checks the arguments of one tool.
type Checker struct {
	// load returns the schema, and its validator. That is nil where the walk in check.go covers the whole
	// schema, and where the library can't use it: then the tool's server is the judge.
	load         func() (*jsonschema.Schema, *jsonschema.Resolved)
	own          bool // the schema comes from one of our structs
	hasMultiples bool
}

// For returns the checker of the struct In, and its schema as models get it.
func For[In any]() (*Checker, json.RawMessage) {
	schema, err := jsonschema.For[In](nil)
	if err != nil {
		panic(fmt.Sprintf("a tool's input has no schema: %v", err))
	}
	load := func() (*jsonschema.Schema, *jsonschema.Resolved) { return schema, nil }
	return &Checker{load: load, own: true}, json.RawMessage(portable(schema))
}

// FromSchema returns the checker of any JSON Schema. It is parsed on first use.
func FromSchema(raw json.RawMessage) *Checker {
	load := sync.OnceValues(func() (*jsonschema.Schema, *jsonschema.Resolved) {
		var s jsonschema.Schema
		if json.Unmarshal(raw, &s) != nil {
			s = jsonschema.Schema{Type: "object"}
		}
		if !strings.Contains(s.Schema, "draft-07") && !strings.Contains(s.Schema, "2020-12") {
			s.Schema = "" // the library refuses other drafts outright
		}
		resolved, err := s.Resolve(nil)
		if err != nil || schemaloop.Has(&s) {
			return &s, nil
		}
		return &s, resolved
	})
	return &Checker{load: load, hasMultiples: bytes.Contains(raw, []byte(`"multipleOf"`))}
}

// portable returns the keywords that every provider takes, in a fixed order.
// It drops from s the "null" that Go's slices and pointers bring.
func portable(s *jsonschema.Schema) string {
	s.Types = slices.DeleteFunc(s.Types, func(t string) bool { return t == "null" })
	if len(s.Types) == 1 {
		s.Type, s.Types = s.Types[0], nil
	}
	text := `{"type":` + plainjson.String(s.Type)
	if s.Description != "" {
		text += `,"description":` + plainjson.String(s.Description)
	}
	if s.Items != nil {
		text += `,"items":` + portable(s.Items)
	}
	if s.Type == "object" {
		var properties []string
		for _, name := range propertyNames(s) {
			properties = append(properties, plainjson.String(name)+":"+portable(s.Properties[name]))
		}
		text += `,"properties":{` + strings.Join(properties, ",") + "}"
	}
	if len(s.Required) > 0 {
		text += `,"required":` + plainjson.String(s.Required)
	}
	return text + "}"
}

func propertyNames(s *jsonschema.Schema) []string {
	if len(s.PropertyOrder) == len(s.Properties) {
		return s.PropertyOrder
	}
	return slices.Sorted(maps.Keys(s.Properties))
}

// Example shows the form of a right call: its required parameters.
func (c *Checker) Example() string {
	schema, _ := c.load()
	if schema.Type == "" && schema.Properties == nil {
		return "{...}"
	}
	return example(schema)
}

func example(s *jsonschema.Schema) string {
	switch {
	case s == nil:
		return "..."
	case len(s.Enum) > 0:
		return plainjson.String(s.Enum[0])
	case s.Type == "string":
		return `"..."`
	case s.Type == "integer", s.Type == "number":
		return "1"
	case s.Type == "boolean":
		return "true"
	case s.Type == "array":
		return "[" + example(s.Items) + "]"
	case s.Type == "object", s.Properties != nil:
		var fields []string
		for _, name := range s.Required {
			fields = append(fields, plainjson.String(name)+": "+example(s.Properties[name]))
		}
		return "{" + strings.Join(fields, ", ") + "}"
	}
	return "..."
}

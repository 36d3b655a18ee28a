package wire

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

// A flat schema has no combinator at its top, names every property, and accepts all that the original does.
func TestFlatSchema(t *testing.T) {
	for name, tc := range map[string]struct{ schema, accepts, rejects string }{
		"oneOf": {
			`{"type":"object","oneOf":[
				{"properties":{"kind":{"const":"a"},"x":{"type":"string"}},"required":["kind","x"]},
				{"properties":{"kind":{"const":"b"},"y":{"type":"number"}},"required":["kind","y"]}]}`,
			`{"kind":"a","x":"s"} {"kind":"b","y":1}`, `{"x":"s"} {"kind":"c"} {"kind":"b","y":"s"}`,
		},
		"allOf with references, and no type": {
			`{"allOf":[{"$ref":"#/$defs/a"},{"properties":{"y":{"type":"number"}},"required":["y"]}],
				"$defs":{"a":{"properties":{"x":{"type":"string"}},"required":["x"]}}}`,
			`{"x":"s","y":1}`, `{"x":"s"} {"y":1} {"x":1,"y":1}`,
		},
		"a choice of what is required": {
			`{"type":"object","properties":{"x":{"type":"string"},"y":{}},"anyOf":[{"required":["x"]},{"required":["y"]},false]}`,
			`{"x":"s"} {"y":1}`, `{"x":1}`,
		},
		"a reference into a branch": {
			`{"anyOf":[{"properties":{"x":{"type":"string"}}},{"properties":{"y":{"$ref":"#/anyOf/0/properties/x"}}}]}`,
			`{"y":"s"}`, `{"x":1,"y":1}`,
		},
		"a cycle": {
			`{"$ref":"#/$defs/a","$defs":{"a":{"properties":{"x":{"type":"string"}},"anyOf":[{},{"$ref":"#/$defs/a"}]}}}`,
			`{"x":"s"}`, `{"x":1}`,
		},
	} {
		flat := flatSchema(json.RawMessage(tc.schema))
		var schema jsonschema.Schema
		if err := json.Unmarshal(flat, &schema); err != nil {
			t.Fatal(err)
		}
		if schema.Type != "object" || schema.Ref != "" || len(schema.OneOf)+len(schema.AnyOf)+len(schema.AllOf) > 0 {
			t.Errorf("%s is not flat: %s", name, flat)
		}
		resolved, err := schema.Resolve(nil)
		if err != nil {
			t.Fatalf("%s: %v: %s", name, err, flat)
		}
		for inputs, want := range map[string]bool{tc.accepts: true, tc.rejects: false} {
			for input := range strings.FieldsSeq(inputs) {
				var value any
				if err := json.Unmarshal([]byte(input), &value); err != nil {
					t.Fatal(err)
				}
				if err := resolved.Validate(value); (err == nil) != want {
					t.Errorf("%s: %s got %v from %s", name, input, err, flat)
				}
			}
		}
	}
}

func TestNestedCombinatorsStay(t *testing.T) {
	const schema = `{"type":"object","properties":{"z":{"oneOf":[{"type":"string"}]},"a":{}}}`
	if got := string(flatSchema(json.RawMessage(schema))); got != schema {
		t.Errorf("got %s", got)
	}
}

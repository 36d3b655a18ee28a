package schemaloop

import (
	"encoding/json"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

func TestHas(t *testing.T) {
	const draft7 = `"$schema": "http://json-schema.org/draft-07/schema#", `
	for text, want := range map[string]bool{
		`{"$ref": "#"}`: true,
		`{"$defs": {"pet": {"oneOf": [{"$ref": "#/$defs/cat"}]}, "cat": {"allOf": [{"$ref": "#/$defs/pet"}]}}}`: true,
		`{"items": {"not": {"$ref": "#/items"}}}`:                                    true,
		`{"anyOf": [true, {"$ref": "#/anyOf/1"}]}`:                                   true,
		`{"dependentSchemas": {"a/b": {"$ref": "#"}}}`:                               true,
		`{"$defs": {"a/b c": {"if": {"$ref": "#/$defs/a~1b%20c"}}}}`:                 true,
		`{"$defs": {"a": {"$anchor": "x", "$ref": "#x"}}}`:                           true,
		`{"$dynamicAnchor": "x", "else": {"$dynamicRef": "#x"}}`:                     true,
		`{"$id": "https://a.test/r", "allOf": [{"$ref": "https://a.test/r"}]}`:       true,
		`{"$id": "https://a.test/r", "allOf": [{"$ref": "#"}]}`:                      true,
		`{"$id": "https://a.test/r", "not": {"$id": "s", "not": {"$ref": "r"}}}`:     true,
		`{` + draft7 + `"definitions": {"a": {"$id": "#x", "not": {"$ref": "#x"}}}}`: true,

		`true`: false,
		`{"properties": {"next": {"$ref": "#"}, "not": {"$ref": "#"}, "$ref": {"type": "string"}}}`: false,
		`{"anyOf": [{"type": "string"}, {"items": {"$ref": "#"}}], "default": {"$ref": "#"}}`:       false,
		`{"allOf": [{"$ref": "#/$defs/a"}, {"$ref": "#/$defs/a"}], "$defs": {"a": true}}`:           false,
		`{"$id": "https://a.test/r", "$ref": "s", "$defs": {"s": {"$id": "s", "type": "object"}}}`:  false,
		`{"$id": "https://a.test/r", "$anchor": "x", "items": {"$ref": "#x"}}`:                      false,
		`{"$dynamicAnchor": "x", "items": {"$dynamicRef": "#x"}}`:                                   false,
	} {
		var schema jsonschema.Schema
		if err := json.Unmarshal([]byte(text), &schema); err != nil {
			t.Fatal(err)
		}
		if _, err := schema.Resolve(nil); err != nil {
			t.Errorf("%s doesn't resolve: %v", text, err)
		}
		if got := Has(&schema); got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

package task

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
	"gopkg.in/yaml.v3"

	"agentrun/internal/schemaloop"
)

// readOutputSchema replaces a path by the file's schema, and checks that results can be validated with it.
func (t *Template) readOutputSchema() {
	const key = "output_schema"
	if t.doc.OutputSchema == nil || t.rejected(key) {
		return
	}
	var file string
	if json.Unmarshal(t.doc.OutputSchema, &file) == nil {
		file = t.doc.resolve(file)
		t.doc.Sources = append(t.doc.Sources, file)
		top, err := readYAML(file)
		if err != nil {
			t.addUnreadable(key, file, err)
			return
		}
		if top.Kind != yaml.MappingNode {
			t.add(key, key+" "+file+" holds no JSON Schema", `it should start as in {"type": "object"}`)
			return
		}
		d := decoder{findings: &findings{file: file}}
		t.doc.OutputSchema = json.RawMessage(d.toJSON(top, key))
		t.problems = append(t.problems, d.problems...)
		if len(d.problems) > 0 {
			return
		}
	}
	if err := checkSchema(t.doc.OutputSchema); err != nil {
		t.add(key, key+" is not a usable JSON Schema: "+err.Error(),
			"drafts 2020-12 and 07 work, with $ref only inside the schema")
	}
}

func checkSchema(raw json.RawMessage) error {
	var schema jsonschema.Schema
	if err := json.Unmarshal(raw, &schema); err != nil {
		return err
	}
	if _, err := schema.Resolve(nil); err != nil {
		return err
	}
	// Validation is what rejects an unsupported draft, and an empty schema fails for nothing else.
	bare, err := (&jsonschema.Schema{Schema: schema.Schema}).Resolve(nil)
	if err == nil {
		err = bare.Validate(nil)
	}
	if err != nil {
		return err
	}
	if schemaloop.Has(&schema) {
		return errors.New("a $ref leads back to itself, so validation would never end")
	}
	return checkTypes(&schema)
}

// checkTypes finds the misspelt types, which resolving a schema lets through.
func checkTypes(s *jsonschema.Schema) error {
	if s == nil {
		return nil
	}
	known := []string{"object", "array", "string", "integer", "number", "boolean", "null"}
	for _, name := range append(slices.Clip(s.Types), s.Type) {
		if name != "" && !slices.Contains(known, name) {
			return fmt.Errorf("there is no type %s (%s)", quote(name), didYouMean(name, known))
		}
	}
	inner := slices.Concat(s.AllOf, s.AnyOf, s.OneOf, s.PrefixItems, s.ItemsArray,
		[]*jsonschema.Schema{s.Not, s.If, s.Then, s.Else, s.Items, s.Contains, s.AdditionalProperties})
	for _, named := range []map[string]*jsonschema.Schema{s.Properties, s.PatternProperties, s.Defs, s.Definitions} {
		for _, name := range slices.Sorted(maps.Keys(named)) {
			inner = append(inner, named[name])
		}
	}
	for _, schema := range inner {
		if err := checkTypes(schema); err != nil {
			return err
		}
	}
	return nil
}

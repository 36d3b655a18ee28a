package task

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"gopkg.in/yaml.v3"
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
		var out bytes.Buffer
		d.writeJSON(&out, top, key)
		t.doc.OutputSchema = out.Bytes()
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
	checker := schemaChecker{root: &schema, finished: map[*jsonschema.Schema]bool{}}
	return checker.check(&schema)
}

// schemaChecker finds what resolving a schema lets through.
type schemaChecker struct {
	root     *jsonschema.Schema
	finished map[*jsonschema.Schema]bool // false while loops is inside the schema
}

func (c schemaChecker) check(s *jsonschema.Schema) error {
	if s == nil {
		return nil
	}
	known := []string{"object", "array", "string", "integer", "number", "boolean", "null"}
	for _, name := range append(slices.Clip(s.Types), s.Type) {
		if name != "" && !slices.Contains(known, name) {
			return fmt.Errorf("there is no type %s (%s)", quote(name), didYouMean(name, known))
		}
	}
	if c.loops(s) {
		return errors.New("a $ref leads back to itself, so validation would never end")
	}
	inner := slices.Concat(inPlaceSubschemas(s), s.PrefixItems, s.ItemsArray,
		[]*jsonschema.Schema{s.Items, s.Contains, s.AdditionalProperties})
	for _, named := range []map[string]*jsonschema.Schema{s.Properties, s.PatternProperties, s.Defs, s.Definitions} {
		for _, name := range slices.Sorted(maps.Keys(named)) {
			inner = append(inner, named[name])
		}
	}
	for _, schema := range inner {
		if err := c.check(schema); err != nil {
			return err
		}
	}
	return nil
}

// inPlaceSubschemas lists the subschemas that judge the very value that s does.
func inPlaceSubschemas(s *jsonschema.Schema) []*jsonschema.Schema {
	return slices.Concat(s.AllOf, s.AnyOf, s.OneOf, []*jsonschema.Schema{s.Not, s.If, s.Then, s.Else})
}

// loops reports whether references come round without stepping into a property or an item.
func (c schemaChecker) loops(s *jsonschema.Schema) bool {
	if finished, seen := c.finished[s]; seen || s == nil {
		return seen && !finished
	}
	c.finished[s] = false
	found := slices.ContainsFunc(append(inPlaceSubschemas(s), c.target(s.Ref)), c.loops)
	c.finished[s] = true
	return found
}

// target follows the usual references: to the root, a definition or a property. For any other it is nil.
func (c schemaChecker) target(ref string) *jsonschema.Schema {
	steps := strings.Split(ref, "/")
	if steps[0] != "#" || len(steps)%2 == 0 {
		return nil
	}
	s := c.root
	for i := 1; i < len(steps) && s != nil; i += 2 {
		named := map[string]map[string]*jsonschema.Schema{
			"$defs": s.Defs, "definitions": s.Definitions, "properties": s.Properties,
		}
		s = named[steps[i]][steps[i+1]]
	}
	return s
}

package task_test

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"gopkg.in/yaml.v3"

	"agentrun/runner/task"
)

func resolveSchema(t *testing.T) *jsonschema.Resolved {
	t.Helper()
	var schema jsonschema.Schema
	if err := json.Unmarshal(task.Schema(), &schema); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	return resolved
}

// asJSON is what an editor holds against the schema.
func asJSON(t *testing.T, text string) (value any) {
	t.Helper()
	err := yaml.Unmarshal([]byte(text), &value)
	data, unfit := json.Marshal(value)
	if err := errors.Join(err, unfit, json.Unmarshal(data, &value)); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestSchemaRejectsEveryMistakeOfForm(t *testing.T) {
	schema := resolveSchema(t)
	for _, m := range mistakes {
		if m.form && schema.Validate(asJSON(t, m.file())) == nil {
			t.Errorf("the schema accepts %q", m.text)
		}
	}
}

// Each value of a good file is swapped for one of each other type. Open finds
// contradictions too, so it may be the stricter, but never the schema.
func TestSchemaAcceptsWhateverTheParserDoes(t *testing.T) {
	schema := resolveSchema(t)
	path := save(t, "")
	accepted, rejected := 0, 0
	good := read(t, "testdata/everything.yaml") + "agent: {command: [a], pass_env: [A], network: all}"
	for key, value := range asJSON(t, good).(map[string]any) {
		root := map[string]any{key: value}
		if err := schema.Validate(root); err != nil {
			t.Fatal(err)
		}
		swapEach(root, []any{nil, true, 0.5, "", "x", []any{}, map[string]any{}}, func() {
			data, err := json.Marshal(root)
			if err := errors.Join(err, os.WriteFile(path, data, 0o600)); err != nil {
				t.Fatal(err)
			}
			if _, err := task.Open(path); err != nil {
				rejected++
			} else if accepted++; schema.Validate(root) != nil {
				t.Errorf("the parser accepts what the schema doesn't: %v", schema.Validate(root))
			}
		})
	}
	if accepted < 100 || rejected < 100 {
		t.Errorf("only %d files were accepted and %d rejected", accepted, rejected)
	}
}

func swapEach(value any, others []any, try func()) {
	swap := func(original any, set func(any)) {
		for _, other := range others {
			set(other)
			try()
		}
		set(original)
		swapEach(original, others, try)
	}
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			swap(value[key], func(v any) { value[key] = v })
		}
	case []any:
		for i := range value {
			swap(value[i], func(v any) { value[i] = v })
		}
	}
}

func TestEveryKeyIsDescribed(t *testing.T) {
	var visit func(s *jsonschema.Schema)
	visit = func(s *jsonschema.Schema) {
		if s == nil {
			return
		}
		for key, property := range s.Properties {
			if property.Description == "" {
				t.Errorf("%s has no description", key)
			}
			visit(property)
		}
		for _, inner := range append(s.AnyOf, s.Items, s.AdditionalProperties) {
			visit(inner)
		}
	}
	visit(resolveSchema(t).Schema())
}

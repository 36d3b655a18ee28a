package arguments

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"agentrun/internal/plainjson"
)

const maxProblems = 5

// Check returns the arguments as the tool should get them, or the mistakes in them.
func (c *Checker) Check(text string) (json.RawMessage, error) {
	text = strings.TrimSpace(text)
	if text == "" || text == "null" {
		text = "{}"
	}
	value, err := decode(text)
	if err != nil {
		return nil, err
	}
	schema, resolved := c.load()
	w := walk{own: c.own}
	value = w.value(schema, value, "")
	if len(w.problems) > 0 {
		return nil, errors.New(strings.Join(w.problems[:min(len(w.problems), maxProblems)], "; "))
	}
	if w.changed {
		text = plainjson.String(value)
	}
	if resolved != nil {
		var plain any // the validator takes a json.Number for a string
		if err := json.Unmarshal([]byte(text), &plain); err != nil {
			return nil, err
		}
		if c.hasMultiples {
			resolved = cmp.Or(withExactMultiples(schema, plain), resolved)
		}
		if err := resolved.Validate(plain); err != nil {
			return nil, errors.New(strings.ReplaceAll(strings.TrimPrefix(err.Error(), "validating root: "),
				"validating /properties/", ""))
		}
	}
	return json.RawMessage(text), nil
}

func decode(text string) (any, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	err := decoder.Decode(&value)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("the arguments are not valid JSON: they are cut off before their end. " +
			"If they were long, send less in each call")
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		end := min(int(syntax.Offset), len(text))
		return nil, fmt.Errorf("the arguments are not valid JSON: %w, at the end of %q", err, text[max(0, end-40):end])
	}
	if err != nil {
		return nil, fmt.Errorf("the arguments are not valid JSON: %w", err)
	}
	if decoder.InputOffset() < int64(len(text)) {
		return nil, errors.New("the arguments are not valid JSON: text follows the first value. Send one object in each call")
	}
	return value, nil
}

// walk finds the common mistakes, to name them better than a validator does.
type walk struct {
	own      bool
	changed  bool
	problems []string
}

func (w *walk) problem(format string, args ...any) {
	w.problems = append(w.problems, fmt.Sprintf(format, args...))
}

func (w *walk) value(s *jsonschema.Schema, value any, path string) any {
	if s == nil || s.Ref != "" {
		return value
	}
	if w.own {
		value = w.mend(s.Type, value)
	}
	if got := typeOf(value); s.Type != "" && got != s.Type && (got != "integer" || s.Type != "number") {
		subject := "the arguments"
		if path != "" {
			subject = strconv.Quote(path)
		}
		w.problem("%s must be %s, not %s", subject, withArticle(s.Type), withArticle(got))
		return value
	}
	switch value := value.(type) {
	case json.Number:
		if number, err := value.Float64(); err == nil && s.MultipleOf != nil && !isMultiple(number, *s.MultipleOf) {
			w.problem("%q must be a multiple of %v", path, *s.MultipleOf)
		}
	case map[string]any:
		w.object(s, value, path)
	case []any:
		for i := len(s.PrefixItems); i < len(value); i++ {
			value[i] = w.value(s.Items, value[i], fmt.Sprintf("%s[%d]", path, i))
		}
	}
	return value
}

func (w *walk) object(s *jsonschema.Schema, object map[string]any, path string) {
	if path != "" {
		path += "."
	}
	closed := s.AdditionalProperties != nil && s.AdditionalProperties.Not != nil &&
		plainjson.String(s.AdditionalProperties) == "false" && s.PatternProperties == nil
	for _, name := range slices.Sorted(maps.Keys(object)) {
		property, known := s.Properties[name]
		switch {
		case !known && closed:
			w.problem("unknown parameter %q (known: %s)", path+name, strings.Join(propertyNames(s), ", "))
		case known && object[name] == nil && refusesNull(property) && !slices.Contains(s.Required, name):
			delete(object, name)
			w.changed = true
		case known:
			object[name] = w.value(property, object[name], path+name)
		}
	}
	for _, name := range s.Required {
		if _, ok := object[name]; !ok {
			w.problem("the required parameter %q is missing", path+name)
		}
	}
}

// mend takes "10" and 10.0 for 10, and likewise a quoted boolean or array:
// servers that parse calls out of a model's text often quote every value.
func (w *walk) mend(want string, value any) any {
	if text, ok := value.(string); ok && want != "string" && want != "" {
		if inner, err := decode(strings.TrimSpace(text)); err == nil && typeOf(inner) == want {
			value, w.changed = inner, true
		}
	}
	number, ok := value.(json.Number)
	if ok && typeOf(number) == "integer" && strings.ContainsAny(number.String(), ".eE") {
		f, _ := number.Float64()
		value, w.changed = json.Number(strconv.FormatFloat(f, 'f', 0, 64)), true
	}
	return value
}

func refusesNull(s *jsonschema.Schema) bool {
	return s != nil && (s.Type != "" && s.Type != "null" || len(s.Types) > 0 && !slices.Contains(s.Types, "null"))
}

func typeOf(value any) string {
	switch value := value.(type) {
	case string:
		return "string"
	case bool:
		return "boolean"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	case json.Number:
		if f, err := value.Float64(); err == nil && f == math.Trunc(f) {
			return "integer"
		}
		return "number"
	}
	return "null"
}

func withArticle(typeName string) string {
	switch typeName {
	case "null":
		return typeName
	case "array", "integer", "object":
		return "an " + typeName
	}
	return "a " + typeName
}

package arguments

import (
	"encoding/json"
	"math/big"
	"slices"
	"strconv"

	"github.com/google/jsonschema-go/jsonschema"

	"agentrun/internal/plainjson"
)

// isMultiple divides decimals exactly. In floating point, 19.99 is no multiple of 0.01.
func isMultiple(number, step float64) bool {
	exact := func(f float64) *big.Rat {
		r, _ := new(big.Rat).SetString(strconv.FormatFloat(f, 'g', -1, 64)) // JSON has only finite numbers
		return r
	}
	return step == 0 || new(big.Rat).Quo(exact(number), exact(step)).IsInt()
}

// withExactMultiples returns the schema for one value, with each multipleOf turned into a ban on
// those of the value's numbers that break it. That holds under oneOf, not and $ref too.
func withExactMultiples(schema *jsonschema.Schema, value any) *jsonschema.Resolved {
	var numbers []float64
	visit(value, func(v any) {
		if number, ok := v.(float64); ok {
			numbers = append(numbers, number)
		}
	})
	var tree any
	_ = json.Unmarshal([]byte(plainjson.String(schema)), &tree) // it has just been encoded
	visit(tree, func(v any) {
		node, _ := v.(map[string]any)
		step, ok := node["multipleOf"].(float64)
		if !ok {
			return
		}
		delete(node, "multipleOf")
		banned := slices.DeleteFunc(slices.Clone(numbers), func(number float64) bool { return isMultiple(number, step) })
		if len(banned) > 0 {
			all, _ := node["allOf"].([]any)
			node["allOf"] = append(all, map[string]any{"not": map[string]any{"enum": banned}})
		}
	})
	var exact jsonschema.Schema
	if json.Unmarshal([]byte(plainjson.String(tree)), &exact) != nil {
		return nil
	}
	resolved, _ := exact.Resolve(nil)
	return resolved
}

// visit calls f for each part of a decoded JSON value, the innermost first.
func visit(value any, f func(any)) {
	switch value := value.(type) {
	case map[string]any:
		for _, inner := range value {
			visit(inner, f)
		}
	case []any:
		for _, inner := range value {
			visit(inner, f)
		}
	}
	f(value)
}

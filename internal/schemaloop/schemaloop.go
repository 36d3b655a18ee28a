// Package schemaloop finds the JSON Schemas that can't be validated against, because their references come round.
// The validator would follow them until the stack overflows, which ends the process.
package schemaloop

import (
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// Has reports whether a part of the schema leads back to itself without stepping into a property or an item.
func Has(schema *jsonschema.Schema) bool {
	var tree any
	encoded, _ := json.Marshal(schema) // a schema that resolves also encodes
	_ = json.Unmarshal(encoded, &tree)
	g := graph{next: map[string][]string{}, finished: map[string]bool{}}
	g.add(tree, &url.URL{Path: "/"}, []string{"/#"})
	for address := range g.next {
		if g.loops(address) {
			return true
		}
	}
	return false
}

// graph leads from the address of a schema to those of the schemas that judge the very same value.
type graph struct {
	next     map[string][]string
	finished map[string]bool // false while loops is inside the schema
}

// add takes a part of the schema. It has an address from the root, and one more from each $id around it.
func (g graph) add(value any, base *url.URL, addresses []string) {
	addBelow := func(step string, inner any) {
		var below []string
		for _, address := range addresses {
			below = append(below, address+"/"+pointerEscapes.Replace(step))
		}
		g.add(inner, base, below)
	}
	switch value := value.(type) {
	case []any:
		for i, inner := range value {
			addBelow(strconv.Itoa(i), inner)
		}
	case map[string]any:
		if id, ok := value["$id"].(string); ok && !strings.HasPrefix(id, "#") {
			base = resolve(base, id)
			addresses = append(slices.Clip(addresses), addressOf(base))
		}
		self := addresses[0]
		for _, alias := range slices.Concat(addresses[1:], anchors(value, base)) {
			if alias != self {
				g.next[alias] = append(g.next[alias], self)
			}
		}
		g.next[self] = append(g.next[self], inPlace(value, base, self)...)
		for key, inner := range value {
			addBelow(key, inner)
		}
	}
}

func (g graph) loops(address string) bool {
	if finished, seen := g.finished[address]; seen {
		return !finished
	}
	g.finished[address] = false
	found := slices.ContainsFunc(g.next[address], g.loops)
	g.finished[address] = true
	return found
}

// anchors returns the addresses that a schema gives itself by name.
func anchors(schema map[string]any, base *url.URL) (addresses []string) {
	if id, ok := schema["$id"].(string); ok && strings.HasPrefix(id, "#") { // draft 07's way
		addresses = append(addresses, addressOf(resolve(base, id)))
	}
	if name, ok := schema["$anchor"].(string); ok {
		addresses = append(addresses, addressOf(resolve(base, "#"+name)))
	}
	if name, ok := schema["$dynamicAnchor"].(string); ok { // a $dynamicRef anywhere may mean this one
		addresses = append(addresses, addressOf(resolve(base, "#"+name)), "dynamic#"+name)
	}
	return addresses
}

// inPlace returns the addresses of the schemas that judge the very value that the one at self does.
func inPlace(schema map[string]any, base *url.URL, self string) (addresses []string) {
	for keyword, value := range schema {
		switch keyword {
		case "$ref", "$dynamicRef":
			if ref, ok := value.(string); ok {
				target := resolve(base, ref)
				addresses = append(addresses, addressOf(target))
				if keyword == "$dynamicRef" {
					addresses = append(addresses, "dynamic#"+target.Fragment)
				}
			}
		case "not", "if", "then", "else":
			addresses = append(addresses, self+"/"+keyword)
		case "allOf", "anyOf", "oneOf":
			branches, _ := value.([]any)
			for i := range branches {
				addresses = append(addresses, self+"/"+keyword+"/"+strconv.Itoa(i))
			}
		case "dependentSchemas", "dependencies":
			branches, _ := value.(map[string]any)
			for name := range branches {
				addresses = append(addresses, self+"/"+keyword+"/"+pointerEscapes.Replace(name))
			}
		}
	}
	return addresses
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func resolve(base *url.URL, ref string) *url.URL {
	target, err := base.Parse(ref)
	if err != nil {
		return &url.URL{} // it is data that only looks like a reference
	}
	return target
}

// addressOf spells a URL in one way, whichever characters of its fragment were escaped.
func addressOf(u *url.URL) string {
	document := *u
	document.Fragment, document.RawFragment = "", ""
	return document.String() + "#" + u.Fragment
}

package envsubst

import (
	"strings"
	"testing"
)

func TestOnlyAWholeReferenceIsFilledIn(t *testing.T) {
	for text, want := range map[string]struct{ expanded, names string }{
		"Bearer ${KEY}":            {"Bearer <KEY>", "KEY"},
		"${a_1}${_}$${B}}":         {"<a_1><_>$<B>}", "a_1 _ B"},
		"${A${B}":                  {"${A<B>", "B"},
		"$A ${} ${1A} ${é} ${A-x}": {"$A ${} ${1A} ${é} ${A-x}", ""},
	} {
		expanded := Expand(text, func(name string) string { return "<" + name + ">" })
		if names := strings.Join(Names(text), " "); expanded != want.expanded || names != want.names {
			t.Errorf("%s became %s, and names %q", text, expanded, names)
		}
	}
}

package policy

import "testing"

func TestAStarStaysWithinItsPartOfAToolsName(t *testing.T) {
	for _, c := range []struct {
		pattern, tool string
		want          bool
	}{
		{"*", "a:b:c", true},
		{"a*:c", "ab:c", true},
		{"a*:c", "a:b:c", false},
		{"a:*c", "a:b:\nc", true},
		{"a:x*x", "a:x", false},
		{"a:b.c", "a:bxc", false},
		{"a:b", "aa:bb", false},
	} {
		p := mustNew(t, Config{MCP: Section{Allow: []string{c.pattern}}}, nil)
		if got := p.Decide(Action{Kind: MCP, Tool: c.tool}).Allowed; got != c.want {
			t.Errorf("%s on %q: got %v", c.pattern, c.tool, got)
		}
	}
}

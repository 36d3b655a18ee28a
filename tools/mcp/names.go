package mcp

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// maxName is the longest tool name that every provider takes.
const maxName = 64

// names gives each tool a name that is safe and unique. A name is never taken
// back or reused, so the history means the same after a list has changed.
type names struct {
	given map[toolID]string
	owner map[string]toolID
}

func (n *names) assign(ids []toolID) {
	if n.given == nil {
		n.given, n.owner = map[toolID]string{}, map[string]toolID{}
	}
	// A name that needs no mending has the first claim.
	for _, id := range ids {
		if name := id.safeName(); name == id.server+"__"+id.tool {
			n.claim(id, name)
		}
	}
	for _, id := range ids {
		name := id.safeName()
		for attempt := 0; !n.claim(id, name); attempt++ {
			name = id.hashedName(attempt)
		}
	}
}

// claim gives name to id if it can, and reports whether id now has a name.
func (n *names) claim(id toolID, name string) bool {
	if _, named := n.given[id]; named {
		return true
	}
	if _, taken := n.owner[name]; taken || len(name) > maxName {
		return false
	}
	n.given[id], n.owner[name] = name, id
	return true
}

func (id toolID) safeName() string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, id.server+"__"+id.tool)
}

func (id toolID) hashedName(attempt int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d", id.server, id.tool, attempt))
	name, suffix := id.safeName(), fmt.Sprintf("_%x", sum[:4])
	return name[:min(len(name), maxName-len(suffix))] + suffix
}

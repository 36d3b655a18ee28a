package policy

import (
	"errors"
	"strings"
)

// A toolRule is server:tool, where * stands for any text within either part.
type toolRule struct{ server, tool string }

func compileTool(pattern string) (toolRule, error) {
	if pattern == "*" {
		return toolRule{"*", "*"}, nil
	}
	server, tool, _ := strings.Cut(pattern, ":")
	if server == "" || tool == "" || strings.TrimSpace(server) != server || strings.TrimSpace(tool) != tool {
		return toolRule{}, errors.New("not a tool; write server:tool, or server:* for all of a server's tools")
	}
	return toolRule{server, tool}, nil
}

func (l *layer) decideTool(name string) Decision {
	server, tool, _ := strings.Cut(name, ":")
	matches := func(r toolRule) bool { return matchStars(r.server, server) && matchStars(r.tool, tool) }
	return l.tools.decide(l.sections[MCP], name, matches)
}

func matchStars(pattern, text string) bool {
	parts := strings.Split(pattern, "*")
	if len(parts) == 1 {
		return pattern == text
	}
	text, ok := strings.CutPrefix(text, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, text, ok = strings.Cut(text, part)
		}
	}
	return ok && strings.HasSuffix(text, parts[len(parts)-1])
}

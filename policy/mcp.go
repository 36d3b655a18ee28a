package policy

import (
	"errors"
	"regexp"
	"strings"
)

// compileTool compiles server:tool, where * stands for any text within either part.
func compileTool(pattern string) (*regexp.Regexp, error) {
	if pattern == "*" {
		pattern = "*:*"
	}
	server, tool, _ := strings.Cut(pattern, ":")
	if server == "" || tool == "" || strings.TrimSpace(server) != server || strings.TrimSpace(tool) != tool {
		return nil, errors.New("not a tool; write server:tool, or server:* for all of a server's tools")
	}
	return regexp.Compile("(?s)^" + starsAs("[^:]*", server) + ":" + starsAs(".*", tool) + "$")
}

func (l *layer) decideTool(name string) Decision {
	server, tool, _ := strings.Cut(name, ":")
	return l.tools.decide(l.sections[MCP], name, func(r *regexp.Regexp) bool { return r.MatchString(server + ":" + tool) })
}

package policy

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/git-pkgs/gitignore"

	"agentrun/internal/fspath"
)

// pathRules are the patterns of the read or the write section.
type pathRules struct {
	section     *section
	deny        *gitignore.Matcher // lines are indexes of section.Deny, from 1
	denyOutside *gitignore.Matcher // for absolute paths, less their first slash
	denyHome    *gitignore.Matcher // for paths relative to the home folder
	allow       []allowedPath
}

type allowedPath struct {
	text    string // without the "!"
	negated bool
	home    bool
	matcher *gitignore.Matcher
}

func checkPath(pattern string) error {
	text := strings.TrimPrefix(pattern, "!")
	parts := strings.Split(strings.TrimSuffix(text, "/"), "/")
	switch {
	case strings.TrimSpace(text) == "" || text == "/" || text == ".":
		return errors.New(`the pattern names no path; "*" stands for the whole workspace`)
	case strings.ContainsAny(text, "\r\n\x00"):
		return errors.New("the pattern holds a line break; give each pattern its own list item")
	case pattern[0] == '#':
		return errors.New(`a pattern that starts with # is a comment to git; write \# for the character`)
	case slices.Contains(parts, ".."):
		return errors.New(`a pattern with ".." never matches; name a path outside the workspace in full, from / or ~/`)
	case slices.Contains(parts, ".") || slices.Contains(parts[1:], ""):
		return fmt.Errorf("a pattern with \"./\" or \"//\" never matches; write %q", path.Clean("/"+text))
	case hasAlternatives(text):
		return errors.New(`gitignore patterns have no {a,b}; list each pattern, or write \{ for the character`)
	}
	if errs := newMatcher([]string{pattern}).Errors(); len(errs) > 0 {
		return fmt.Errorf("not a gitignore pattern: %s", errs[0].Message)
	}
	return nil
}

func hasAlternatives(pattern string) bool {
	_, rest, _ := strings.Cut(strings.ReplaceAll(pattern, `\{`, ""), "{")
	inner, _, closed := strings.Cut(rest, "}")
	return closed && strings.Contains(inner, ",")
}

func newMatcher(lines []string) *gitignore.Matcher {
	m := gitignore.New("")
	m.AddPatterns([]byte(strings.Join(lines, "\n")), "")
	return m
}

// newPathRules sorts the deny patterns by where they hold: in the workspace, outside it, or under ~/.
// Each matcher gets a line for every pattern, blank if it doesn't hold there, so a line's number names its pattern.
func newPathRules(s *section) *pathRules {
	n := len(s.Deny)
	inside, outside, home := make([]string, n), make([]string, n), make([]string, n)
	for i, pattern := range s.Deny {
		text := strings.TrimPrefix(pattern, "!")
		if strings.HasPrefix(text, "~/") {
			home[i] = strings.TrimSuffix(pattern, text) + fromHome(text)
			continue
		}
		inside[i] = pattern
		if strings.Trim(text, "*/") != "" && (text[0] == '/' || anyDepth(text)) {
			outside[i] = pattern
		}
	}
	rules := &pathRules{section: s, deny: newMatcher(inside), denyOutside: newMatcher(outside), denyHome: newMatcher(home)}
	for _, pattern := range s.Allow {
		var a allowedPath
		a.text, a.negated = strings.CutPrefix(pattern, "!")
		line := a.text
		a.home = strings.HasPrefix(line, "~/")
		if a.home {
			line = fromHome(line)
		}
		a.matcher = newMatcher([]string{line})
		rules.allow = append(rules.allow, a)
	}
	return rules
}

func fromHome(pattern string) string {
	if pattern == "~/" {
		return "/**"
	}
	return pattern[len("~"):]
}

// anyDepth reports whether a gitignore pattern matches in every folder, and not only from the top.
func anyDepth(pattern string) bool {
	return strings.HasPrefix(pattern, "**/") || !strings.Contains(strings.TrimSuffix(pattern, "/"), "/")
}

// namesOutside reports whether a pattern is an absolute path. "/src" and "/*.go" are
// gitignore's way to name the top of the workspace, and must not open the top of the disk.
func namesOutside(pattern string) bool {
	first, rest, _ := strings.Cut(strings.TrimPrefix(pattern, "/"), "/")
	return strings.HasPrefix(pattern, "~/") ||
		strings.HasPrefix(pattern, "/") && rest != "" && !strings.ContainsAny(first, "*?[")
}

// denying returns the index of the deny pattern that covers the file, or -1.
func (r *pathRules) denying(file Path, home string) int {
	if len(r.section.Deny) == 0 {
		return -1
	}
	if !file.outside() {
		return matchingLine(r.deny, file.Name, file.Dir)
	}
	if name, ok := fspath.Rel(home, file.Name); ok {
		if i := matchingLine(r.denyHome, name, file.Dir); i >= 0 {
			return i
		}
	}
	return matchingLine(r.denyOutside, strings.TrimPrefix(file.Name, "/"), file.Dir)
}

func matchingLine(m *gitignore.Matcher, name string, dir bool) int {
	if name == "." || !m.MatchPath(name, dir) {
		return -1
	}
	if dir {
		name += "/"
	}
	return m.MatchDetail(name).Line - 1
}

// allowing returns the index of the last allow pattern that covers the file and is one of those wanted. If there is
// none it returns -1, and whether a negation took the file out. Unlike git, it heeds a negation below a matched
// folder: "src/", "!src/gen/" must not allow src/gen.
func (r *pathRules) allowing(file Path, home string, wanted func(pattern string) bool) (index int, negated bool) {
	for i, a := range slices.Backward(r.allow) {
		switch {
		case !a.covers(file, home):
		case a.negated:
			return -1, true
		case wanted == nil || wanted(a.text):
			return i, false
		}
	}
	return -1, false
}

func (a *allowedPath) covers(file Path, home string) bool {
	name, ok := file.Name, !a.home
	switch {
	case !file.outside():
	case a.home:
		name, ok = fspath.Rel(home, name)
	default:
		name, ok = strings.CutPrefix(name, "/")
		ok = ok && (a.negated || namesOutside(a.text))
	}
	if !file.outside() && file.InRepo != "" && inWorkflows(a.text) && a.covers(file.fromRoot(), home) {
		return true // a workspace in .github has no other way to spell that folder out
	}
	return ok && name != "." && a.matcher.MatchPath(name, file.Dir)
}

// leadingBelow returns the index of an allow pattern that may match something in the folder, or -1.
// Such a folder can be listed, since each entry is judged again.
func (r *pathRules) leadingBelow(dir string) int {
	return slices.IndexFunc(r.allow, func(a allowedPath) bool {
		return !a.negated && !a.home && (dir == "." || anyDepth(a.text) || leadsBelow(a.text, dir))
	})
}

// leadsBelow reports whether a pattern that starts at the top may match something in the folder.
func leadsBelow(pattern, dir string) bool {
	parts := strings.Split(strings.Trim(pattern, "/"), "/")
	for i, name := range strings.Split(dir, "/") {
		if i >= len(parts)-1 {
			return false
		}
		if parts[i] == "**" {
			return true
		}
		if ok, _ := path.Match(parts[i], name); !ok {
			return false
		}
	}
	return true
}

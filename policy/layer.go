package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A layer is one compiled Config: the task's or the organisation's.
type layer struct {
	org      bool
	sections map[Kind]*section

	read, write pathRules
	commands    lists[commandRule]
	unsandboxed []commandRule
	hosts       lists[hostRule]
	tools       lists[toolRule]
}

// lists are a section's compiled patterns, in the order of its Allow and Deny.
type lists[R any] struct{ allow, deny []R }

// decide gives the section's verdict on a subject that the rules for which matches is true apply to.
func (l lists[R]) decide(s *section, subject string, matches func(R) bool) Decision {
	return s.decide(subject, slices.IndexFunc(l.deny, matches), slices.IndexFunc(l.allow, matches))
}

// A section is a Section with its default settled and its rules named.
type section struct {
	Section
	kind        Kind
	open        bool // the default is allow
	defaultRule string
	allowRules  []string
	denyRules   []string
	advice      string // what is allowed, for a denial's message
}

func newLayer(c Config, org bool) (*layer, error) {
	l := &layer{org: org, sections: map[Kind]*section{}}
	prefix := ""
	if org {
		prefix = "org:"
	}
	errs := []error{c.Default.check(prefix + "policy.default")}
	for _, kind := range kinds {
		s := newSection(c, kind, prefix)
		l.sections[kind] = s
		errs = append(errs, s.Default.check(prefix+string(kind)+".default"))
		if kind != Terminal && len(s.Unsandboxed) > 0 {
			errs = append(errs, fmt.Errorf("%s%s has unsandboxed, which belongs under terminal", prefix, kind))
		}
	}
	check := func(pattern string) (struct{}, error) { return struct{}{}, checkPath(pattern) }
	compileLists(l.sections[Read], check, check, &errs)
	compileLists(l.sections[Write], check, check, &errs)
	l.read, l.write = newPathRules(l.sections[Read]), newPathRules(l.sections[Write])
	l.commands = compileLists(l.sections[Terminal], compileAllowedOrGroup, compileDenied, &errs)
	l.hosts = compileLists(l.sections[Fetch], compileHost, compileHost, &errs)
	l.tools = compileLists(l.sections[MCP], compileTool, compileTool, &errs)
	bare := c.Terminal.Unsandboxed
	l.unsandboxed = compileList(bare, ruleNames(prefix+"terminal.unsandboxed", bare), compileAllowed, &errs)
	return l, errors.Join(errs...)
}

func compileLists[R any](s *section, allow, deny func(string) (R, error), errs *[]error) lists[R] {
	return lists[R]{compileList(s.Allow, s.allowRules, allow, errs), compileList(s.Deny, s.denyRules, deny, errs)}
}

func compileList[R any](patterns, names []string, compile func(string) (R, error), errs *[]error) []R {
	rules := make([]R, len(patterns))
	for i, pattern := range patterns {
		var err error
		rules[i], err = compile(pattern)
		if err != nil {
			*errs = append(*errs, fmt.Errorf("%s: %w", names[i], err))
		}
	}
	return rules
}

func newSection(c Config, kind Kind, prefix string) *section {
	s := &section{Section: c.section(kind), kind: kind}
	key := prefix + string(kind)
	s.allowRules, s.denyRules = ruleNames(key+".allow", s.Allow), ruleNames(key+".deny", s.Deny)
	s.defaultRule = prefix + "policy.default"
	switch {
	case s.Default != "" || kind == Read:
		s.open, s.defaultRule = s.Default != Deny, key+".default"
	case c.Default != "":
		s.open = c.Default == Allow
	default:
		// An organisation that lists what it allows has not left the rest out.
		s.open = prefix != "" && s.Allow == nil
	}
	s.advice = "Allowed: " + s.describe() + "."
	if prefix != "" {
		s.advice = "The organisation allows: " + s.describe() + "."
	}
	return s
}

func ruleNames(key string, patterns []string) []string {
	names := make([]string, len(patterns))
	for i, pattern := range patterns {
		names[i] = key + ": " + pattern
	}
	return names
}

// decide gives the verdict for the indexes of the deny and allow patterns that matched, -1 for none.
func (s *section) decide(subject string, deny, allow int) Decision {
	switch {
	case deny >= 0:
		return denied(s.kind, subject, s.denyRules[deny], s.advice)
	case allow >= 0:
		return allowed(subject, s.allowRules[allow])
	case s.open:
		return allowed(subject, s.defaultRule)
	}
	return denied(s.kind, subject, s.defaultRule, s.advice)
}

// allowsTheRest reports whether all that no deny rule matches is allowed.
func (s *section) allowsTheRest() bool { return s.open || s.coversAll(s.Allow) }

func (s *section) allowsEverything() bool { return len(s.Deny) == 0 && s.allowsTheRest() }

func (s *section) allowsNothing() bool {
	return s.coversAll(s.Deny) || !s.open && len(s.Allow) == 0
}

func (s *section) coversAll(patterns []string) bool {
	if s.kind == Read || s.kind == Write {
		if slices.ContainsFunc(patterns, func(p string) bool { return strings.HasPrefix(p, "!") }) {
			return false
		}
	}
	return slices.ContainsFunc(patterns, func(p string) bool {
		return p == "*" || p == "**" || s.kind == MCP && p == "*:*"
	})
}

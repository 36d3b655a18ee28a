package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A layer is one compiled Config: the task's or the organisation's.
type layer struct {
	org      bool
	prefix   string // of its rules' names
	sections map[Kind]*section

	paths       map[Kind]*pathRules // for Read and Write
	commands    lists[commandRule]
	unsandboxed []commandRule
	hosts       lists[hostRule]
	tools       lists[*regexp.Regexp]
}

// lists are a section's compiled patterns, in the order of its Allow and Deny.
type lists[R any] struct{ allow, deny []R }

// decide gives the section's verdict on a subject that the rules for which matches is true apply to.
func (l lists[R]) decide(s *section, subject string, matches func(R) bool) Decision {
	return s.decide(subject, slices.IndexFunc(l.deny, matches), slices.IndexFunc(l.allow, matches))
}

// A section is a Section with its default settled.
type section struct {
	Section
	kind        Kind
	key         string // begins its rules' names: "write" or "org:write"
	open        bool   // the default is allow
	defaultRule string
	advice      string // what is allowed, for a denial's message
}

func newLayer(c Config, org bool) (*layer, error) {
	l := &layer{org: org, sections: map[Kind]*section{}, paths: map[Kind]*pathRules{}}
	if org {
		l.prefix = "org:"
	}
	errs := []error{c.Default.check(l.prefix + "policy.default")}
	for _, kind := range kinds {
		s := l.newSection(c, kind)
		l.sections[kind] = s
		errs = append(errs, s.Default.check(s.key+".default"))
		if kind != Terminal && len(s.Unsandboxed) > 0 {
			errs = append(errs, fmt.Errorf("%s has unsandboxed, which belongs under terminal", s.key))
		}
	}
	check := func(pattern string) (struct{}, error) { return struct{}{}, checkPath(pattern) }
	for _, kind := range []Kind{Read, Write} {
		compileLists(l.sections[kind], check, check, &errs)
		l.paths[kind] = newPathRules(l.sections[kind])
	}
	l.commands = compileLists(l.sections[Terminal], compileAllowedOrGroup, compileDenied, &errs)
	l.hosts = compileLists(l.sections[Fetch], compileHost, compileHost, &errs)
	l.tools = compileLists(l.sections[MCP], compileTool, compileTool, &errs)
	l.unsandboxed = compileList(l.prefix+"terminal.unsandboxed", c.Terminal.Unsandboxed, compileAllowed, &errs)
	return l, errors.Join(errs...)
}

func compileLists[R any](s *section, allow, deny func(string) (R, error), errs *[]error) lists[R] {
	return lists[R]{compileList(s.key+".allow", s.Allow, allow, errs), compileList(s.key+".deny", s.Deny, deny, errs)}
}

func compileList[R any](key string, patterns []string, compile func(string) (R, error), errs *[]error) []R {
	rules := make([]R, len(patterns))
	for i, pattern := range patterns {
		var err error
		rules[i], err = compile(pattern)
		if err != nil {
			*errs = append(*errs, fmt.Errorf("%s: %s: %w", key, pattern, err))
		}
	}
	return rules
}

func (l *layer) newSection(c Config, kind Kind) *section {
	s := &section{Section: c.section(kind), kind: kind, key: l.prefix + string(kind)}
	s.defaultRule = l.prefix + "policy.default"
	switch {
	case s.Default != "" || kind == Read:
		s.open, s.defaultRule = s.Default != Deny, s.key+".default"
	case c.Default != "":
		s.open = c.Default == Allow
	default:
		// An organisation that lists what it allows has not left the rest out.
		s.open = l.org && s.Allow == nil
	}
	s.advice = "Allowed: " + s.describe() + "."
	if l.org {
		s.advice = "The organisation allows: " + s.describe() + "."
	}
	return s
}

// decide gives the verdict for the indexes of the deny and allow patterns that matched, -1 for none.
func (s *section) decide(subject string, deny, allow int) Decision {
	switch {
	case deny >= 0:
		return denied(s.kind, subject, s.key+".deny: "+s.Deny[deny], s.advice)
	case allow >= 0:
		return allowed(subject, s.key+".allow: "+s.Allow[allow])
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
	isNegation := func(p string) bool { return (s.kind == Read || s.kind == Write) && strings.HasPrefix(p, "!") }
	isEverything := func(p string) bool { return p == "*" || p == "**" || s.kind == MCP && p == "*:*" }
	return slices.ContainsFunc(patterns, isEverything) && !slices.ContainsFunc(patterns, isNegation)
}

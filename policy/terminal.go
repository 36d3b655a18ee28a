package policy

import (
	"path"
	"slices"
	"strings"

	"agentrun/internal/fspath"
	"agentrun/policy/internal/shell"
)

const ruleRemoval = "builtin: recursive rm of /, the home folder, the workspace or its parent"

func (p *Policy) decideLine(a *Action) Decision {
	line := a.parse()
	if line.Refusal != "" {
		return denied(Terminal, a.Command, "builtin: "+line.Refusal, "Split it into simpler commands, or write a file.")
	}
	if d, ok := builtinDenial(a, line); ok {
		return d
	}
	d := p.askEveryLayer(func(l *layer) Decision { return l.decideLine(a.Command, line) })
	if !d.Allowed {
		return d
	}
	for _, r := range line.Redirects {
		if d := p.decidePath(redirectKind(r), a.file(r.Path), a.Home); !d.Allowed {
			d.Message = "the redirection " + r.Text + ": " + d.Message + cdAdvice(r.OneOfSeveral)
			return d
		}
	}
	d.Unsandboxed = !slices.ContainsFunc(p.layers, func(l *layer) bool { return !l.runsUnsandboxed(line) })
	return d
}

func redirectKind(r shell.Redirect) Kind {
	if r.Write {
		return Write
	}
	return Read
}

func cdAdvice(oneOfSeveral bool) string {
	if oneOfSeveral {
		return " A cd before it may fail or be skipped; `cd DIR && …` settles the folder."
	}
	return ""
}

func builtinDenial(a *Action, line shell.Line) (Decision, bool) {
	for _, r := range line.Removals {
		if rule := removalRule(a, r); rule != "" {
			advice := "No rule can allow that; name what is to go." + cdAdvice(r.OneOfSeveral)
			return denied(Terminal, r.Text, rule, advice), true
		}
	}
	for _, r := range line.Redirects {
		if d, ok := builtinPath(redirectKind(r), a.file(r.Path)); ok && !d.Allowed {
			return d, true
		}
	}
	return Decision{}, false
}

// removalRule returns the built-in rule that an operand of a recursive rm breaks, or "".
func removalRule(a *Action, r shell.Removal) string {
	dir := a.file(r.Dir)
	resolved := dir.Name
	if !path.IsAbs(resolved) {
		resolved = path.Join(a.Workspace, resolved)
	}
	for _, vital := range []string{"/", a.Home, a.Workspace} {
		if vital != "" && (r.Removes(resolved, path.Clean(vital)) || r.Removes(path.Clean(r.Dir), path.Clean(vital))) {
			return ruleRemoval
		}
	}
	if name, ok := fspath.Rel(a.Workspace, path.Join(resolved, r.Pattern)); ok && fspath.HasDotGit(name) {
		return ruleGit
	}
	if dir.Zone == Protected || dir.Zone == Outputs {
		return ruleProtected
	}
	return ""
}

// decideLine applies the deny rules, then refuses what can't be resolved, and last needs every command to be allowed.
func (l *layer) decideLine(text string, line shell.Line) Decision {
	s := l.sections[Terminal]
	for _, c := range line.Commands {
		texts := spellings(c)
		if i := slices.IndexFunc(l.commands.deny, func(r commandRule) bool { return r.denies(c.Env, texts) }); i >= 0 {
			d := s.decide(c.Text, i, -1)
			if strings.ContainsAny(texts[0], string(gap)+string(wordsGap)) {
				d.Message += " A word that is only known at run time matches anything in a deny rule."
			}
			return d
		}
	}
	for _, u := range line.Unresolved {
		// Where any program may run, it can open any file too: the sandbox and the rule on effects hold for both.
		if !s.allowsEverything() && (!u.Redirect || !s.allowsTheRest()) {
			return denied(Terminal, u.Text, l.prefix+"unresolved: "+u.Reason, "Spell it out, and quote variables. "+s.advice)
		}
	}
	var first Decision
	for _, c := range line.Commands {
		if c.Free {
			continue
		}
		d := s.decide(c.Text, -1, slices.IndexFunc(l.commands.allow, func(r commandRule) bool { return r.allows(c) }))
		if !d.Allowed {
			d.Message += commandAdvice(c)
			return d
		}
		if !first.Allowed {
			first = d
		}
	}
	switch {
	case first.Allowed:
		return first
	case s.allowsNothing() || s.open:
		return s.decide(text, -1, -1)
	}
	return allowed(text, "builtin: needs no rule")
}

func commandAdvice(c shell.Command) string {
	switch {
	case len(c.Args) == 0:
		return " That variable may change later commands; one with a lower-case name needs no rule."
	case c.Args[0].Text == "apply_patch":
		return " Change files with edit_file or write_file."
	case len(c.Env) > 0:
		return " A variable prefix is allowed only where a rule spells it out."
	case strings.Contains(c.Args[0].Text, "/"):
		return " A program's path is allowed only where a rule spells it out."
	}
	return ""
}

func (l *layer) runsUnsandboxed(line shell.Line) bool {
	if l.org && l.sections[Terminal].Unsandboxed == nil {
		return true
	}
	listed := false
	for _, c := range line.Commands {
		if slices.ContainsFunc(l.unsandboxed, func(r commandRule) bool { return r.allows(c) }) {
			listed = true
		} else if !c.Free {
			return false
		}
	}
	return listed && len(line.Unresolved) == 0
}

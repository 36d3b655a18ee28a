package policy

import (
	"path"
	"slices"
	"strings"

	"agentrun/internal/fspath"
)

const (
	ruleGit       = "builtin: write to .git"
	ruleConcealed = "builtin: kept from the model"
	ruleProtected = "builtin: write to the run folder, task file or policy file"
	ruleLink      = "builtin: link out of the workspace"
	ruleWorkflows = "guarded: .github/workflows/"

	adviceWorkflows = "Workflows run with the repository's secrets, so write.allow has to name that folder."
)

// A guard keeps a path closed unless an allow pattern spells it out.
type guard struct {
	rule, advice string
	applies      func(kind Kind, p Path) bool
	spelledBy    func(pattern string) bool
}

var guards = [...]guard{
	{
		rule:      "guarded: outside the workspace",
		advice:    "Stay in the workspace; commands can keep scratch files in $TMPDIR.",
		applies:   func(_ Kind, p Path) bool { return p.outside() },
		spelledBy: namesOutside,
	},
	{
		rule:      "guarded: untracked .env",
		advice:    "It may hold secrets, so read.allow has to name it.",
		applies:   func(kind Kind, p Path) bool { return kind == Read && !p.Tracked && !p.Dir && isEnvFile(p.Name) },
		spelledBy: func(pattern string) bool { return strings.Contains(strings.ToLower(path.Base(pattern)), ".env") },
	},
	{
		rule:      "guarded: git config",
		advice:    "It may hold a checkout token, so read.allow has to name it.",
		applies:   func(kind Kind, p Path) bool { return kind == Read && !p.Dir && isGitConfig(p.fromRoot().Name) },
		spelledBy: isGitConfig,
	},
	{
		rule:      ruleWorkflows,
		advice:    adviceWorkflows,
		applies:   func(kind Kind, p Path) bool { return kind == Write && inWorkflows(p.fromRoot().Name) },
		spelledBy: inWorkflows,
	},
}

// isOpened reports whether an allow pattern spells the guarded path out. The workspace's own path may supply the
// start of that spelling, as a workspace in .github does for the pattern workflows/, but never all of it.
func (g *guard) isOpened(rules *pathRules, file Path, home string) bool {
	above, _ := strings.CutSuffix(file.InRepo, file.Name)
	i, _ := rules.allowing(file, home, func(pattern string) bool {
		return g.spelledBy(pattern) || !file.outside() && !g.spelledBy(above) && g.spelledBy(path.Join(above, pattern))
	})
	return i >= 0
}

func (p Path) outside() bool {
	return p.Zone == Outside || path.IsAbs(p.Name) || p.Name == ".." || strings.HasPrefix(p.Name, "../")
}

func (p *Policy) decidePath(kind Kind, file Path, home string) Decision {
	file.Name = path.Clean(file.Name)
	if d, ok := builtinPath(kind, file); ok {
		return d
	}
	d := p.askEveryLayer(func(l *layer) Decision { return l.decidePath(kind, file, home) })
	if d.Allowed && kind == Write && file.Target != nil {
		if refusal := p.decideLink(file, *file.Target); !refusal.Allowed {
			return refusal
		}
	}
	return d
}

// decideLink judges where a link leads. Whoever takes the patch will follow it, and has no sandbox.
func (p *Policy) decideLink(link, target Path) Decision {
	if target.outside() || fspath.HasDotGit(target.Name) {
		return denied(Write, link.Name, ruleLink, "A link must be relative, and lead to the "+
			"workspace's own files and not to .git. Make a virtualenv or the like in $TMPDIR, or in an ignored folder.")
	}
	if !target.Tracked && isEnvFile(target.Name) { // it may be missing here, and not in the next checkout
		target.Dir = false
	}
	read := p.decidePath(Read, target, "")
	if !read.Allowed {
		return denied(Write, link.Name, read.Rule, "It is a link to `"+shorten(target.Name)+"`, which may not be read.")
	}
	if target.Dir { // files that are written there also turn up below the link's name
		return p.DecideFolder(link)
	}
	return Decision{Allowed: true}
}

// DecideFolder denies a folder that a write.deny pattern or a guard names, or that lies above one that they name.
// Patterns that match at any depth, and the defaults, are about single files and don't count here.
func (p *Policy) DecideFolder(dir Path) Decision {
	dir.Dir, dir.Target = true, nil
	return p.askEveryLayer(func(l *layer) Decision {
		seen, s := l.sees(dir), l.sections[Write]
		i := l.denying(Write, dir, "")
		if i < 0 {
			i = slices.IndexFunc(s.Deny, func(pattern string) bool {
				return !anyDepth(pattern) && (leadsBelow(pattern, seen.Name) || leadsBelow(pattern, dir.Name))
			})
		}
		if i >= 0 {
			return s.decide(dir.Name, i, -1)
		}
		if workflows, ok := seen.workflowsBelow(); ok && l.closedGuard(Write, workflows, "") != nil {
			return denied(Write, dir.Name, l.prefix+ruleWorkflows, adviceWorkflows)
		}
		return allowed(dir.Name, s.defaultRule)
	})
}

// workflowsBelow returns the workflows folder that p is, lies in or would hold, and whether there is one.
func (p Path) workflowsBelow() (Path, bool) {
	if fspath.SameName(path.Base(p.fromRoot().Name), ".github") {
		p.Name = path.Join(p.Name, "workflows")
		if p.InRepo != "" {
			p.InRepo += "/workflows"
		}
	}
	return p, inWorkflows(p.fromRoot().Name)
}

// MayDenyBelow is false if it is certain that every file in the folder may be written.
func (p *Policy) MayDenyBelow(dir Path) bool {
	_, guarded := dir.workflowsBelow()
	return guarded || slices.ContainsFunc(p.layers, func(l *layer) bool { return !l.sections[Write].allowsEverything() })
}

// builtinPath returns the decision that no rule can change, if there is one.
func builtinPath(kind Kind, file Path) (Decision, bool) {
	switch {
	case kind == Write && fspath.HasDotGit(file.fromRoot().Name):
		return denied(kind, file.Name, ruleGit, "No rule can allow that; change the working files only."), true
	case kind == Write && (file.Zone == Protected || file.Zone == Outputs):
		return denied(kind, file.Name, ruleProtected, "No rule can allow that."), true
	case file.Zone == Concealed:
		return denied(kind, file.Name, ruleConcealed, "No rule can allow that."), true
	case file.Zone == Scratch:
		return allowed(file.Name, "builtin: scratch file"), true
	case file.Zone == Outputs:
		return allowed(file.Name, "builtin: the run's outputs"), true
	}
	return Decision{}, false
}

// sees returns the path as the layer's patterns name it.
func (l *layer) sees(file Path) Path {
	if l.org && !file.outside() {
		return file.fromRoot()
	}
	return file
}

// denying returns the index of the deny pattern that covers the file, or -1. An organisation may have written
// its pattern for the repository's root or for the workspace, so it holds from both.
func (l *layer) denying(kind Kind, file Path, home string) int {
	rules := l.paths[kind]
	if l.org && file.InRepo != "" {
		if i := rules.denying(file.fromRoot(), home); i >= 0 {
			return i
		}
	}
	return rules.denying(file, home)
}

func (l *layer) decidePath(kind Kind, file Path, home string) Decision {
	rules, seen := l.paths[kind], l.sees(file)
	s := rules.section
	if deny := l.denying(kind, file, home); deny >= 0 {
		return s.decide(file.Name, deny, -1)
	}
	if g := l.closedGuard(kind, seen, home); g != nil {
		return denied(kind, file.Name, l.prefix+g.rule, g.advice)
	}
	allow, _ := rules.allowing(seen, home, nil)
	if seen.Name != file.Name { // as a deny does, a negation holds from the workspace too
		if _, negated := rules.allowing(file, home, nil); negated {
			allow = -1
		}
	}
	if allow < 0 && kind == Read && seen.Dir && !s.open {
		allow = rules.leadingBelow(seen.Name)
	}
	return s.decide(file.Name, -1, allow)
}

// closedGuard returns a guard of the file that the layer doesn't open, or nil.
func (l *layer) closedGuard(kind Kind, file Path, home string) *guard {
	rules := l.paths[kind]
	if l.org && rules.section.open { // an organisation that allows by default leaves guarded paths to the task
		return nil
	}
	for i := range guards {
		if g := &guards[i]; g.applies(kind, file) && !g.isOpened(rules, file, home) {
			return g
		}
	}
	return nil
}

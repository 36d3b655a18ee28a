package policy

import (
	"path"
	"strings"
)

const (
	ruleGit       = "builtin: write to .git"
	ruleProtected = "builtin: write to the run folder, task file or policy file"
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
		spelledBy: spellsOutside,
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
		applies:   func(kind Kind, p Path) bool { return kind == Read && !p.Dir && isGitConfig(p.Name) },
		spelledBy: isGitConfig,
	},
	{
		rule:      "guarded: .github/workflows/",
		advice:    "Workflows run with the repository's secrets, so write.allow has to name that folder.",
		applies:   func(kind Kind, p Path) bool { return kind == Write && inWorkflows(p.Name) },
		spelledBy: inWorkflows,
	},
}

func (p Path) outside() bool {
	return p.Zone == Outside || path.IsAbs(p.Name) || p.Name == ".." || strings.HasPrefix(p.Name, "../")
}

func (p *Policy) decidePath(kind Kind, file Path, home string) Decision {
	file.Name = path.Clean(file.Name)
	if d, ok := builtinPath(kind, file); ok {
		return d
	}
	return p.unanimous(func(l *layer) Decision { return l.decidePath(kind, file, home) })
}

// builtinPath returns the decision that no rule can change, if there is one.
func builtinPath(kind Kind, file Path) (Decision, bool) {
	switch {
	case kind == Write && inGitDir(file.Name):
		return denied(kind, file.Name, ruleGit, "No rule can allow that; change the working files only."), true
	case kind == Write && (file.Zone == Protected || file.Zone == Outputs):
		return denied(kind, file.Name, ruleProtected, "No rule can allow that."), true
	case file.Zone == Scratch:
		return allowed(file.Name, "builtin: scratch file"), true
	case file.Zone == Outputs:
		return allowed(file.Name, "builtin: the run's outputs"), true
	}
	return Decision{}, false
}

func (l *layer) decidePath(kind Kind, file Path, home string) Decision {
	rules := &l.read
	if kind == Write {
		rules = &l.write
	}
	s := rules.section
	if i := rules.denying(file, home); i >= 0 {
		return s.decide(file.Name, i, -1)
	}
	// An organisation that allows by default leaves guarded paths to the task.
	if !l.org || !s.open {
		for i := range guards {
			if g := &guards[i]; g.applies(kind, file) && rules.allowing(file, home, g.spelledBy) < 0 {
				return denied(kind, file.Name, l.named(g.rule), g.advice)
			}
		}
	}
	i := rules.allowing(file, home, nil)
	if i < 0 && kind == Read && file.Dir && !s.open {
		i = rules.leadingBelow(file.Name)
	}
	return s.decide(file.Name, -1, i)
}

func (l *layer) named(rule string) string {
	if l.org {
		return "org:" + rule
	}
	return rule
}

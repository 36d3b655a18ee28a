package policy

import (
	"slices"
	"strings"

	"agentrun/internal/excerpt"
)

// Describe sums up the policy in a few lines for the system prompt.
func (p *Policy) Describe() string {
	var lines []string
	for _, kind := range kinds {
		if !p.CanAllow(kind) {
			lines = append(lines, "- "+string(kind)+": nothing")
			continue
		}
		var parts []string
		for _, l := range slices.Backward(p.layers) {
			if s := l.sections[kind]; !l.org || !s.allowsEverything() {
				parts = append(parts, s.describe())
			}
		}
		lines = append(lines, "- "+string(kind)+": "+strings.Join(parts, "; and of that, "))
	}
	lines = append(lines, "Unless named above, paths outside the workspace, untracked .env files, "+
		"git's config and writes to .github/workflows/ are denied. A .git is never written.")
	if p.CanAllow(Terminal) {
		note := "Redirections count as reads and writes; put scratch files in $TMPDIR, with any tool."
		if slices.ContainsFunc(p.layers, func(l *layer) bool { return !l.sections[Terminal].allowsTheRest() }) {
			note += " Each command in a line must be allowed, with any VAR=value prefix; " +
				"cd, echo, and head, tail or wc on a pipe always are."
		}
		lines = append(lines, note)
	}
	return strings.Join(lines, "\n")
}

func (s *section) describe() string {
	if s.allowsNothing() {
		return "nothing"
	}
	text := "everything"
	switch {
	case !s.allowsTheRest():
		text = "only " + quoteAll(s.Allow)
		if s.kind == Terminal {
			text = strings.Replace(text, "`"+readingGroup+"`", readingCommands, 1)
		}
	case s.open && len(s.Allow) > 0 && s.kind != Terminal && s.kind != MCP:
		text += ", including " + quoteAll(s.Allow) // these may open guarded paths or private hosts
	case len(s.Allow) > 1 && (s.kind == Read || s.kind == Write):
		text = quoteAll(s.Allow)
	}
	if len(s.Deny) > 0 {
		text += " except " + quoteAll(s.Deny)
	}
	return text
}

func quoteAll(patterns []string) string { return "`" + strings.Join(patterns, "`, `") + "`" }

const readingCommands = "commands that only read (ls, cat, grep, find, sed -n, git diff, git log and their like)"

// shorten keeps a subject from filling a message.
func shorten(subject string) string { return excerpt.Head(subject, 200) }

package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"agentrun/internal/fspath"
	"agentrun/tools/internal/project"
	"agentrun/tools/workspace"
)

const (
	minRulesBytes, defaultRulesBytes, maxRulesBytes = 32 << 10, 128 << 10, 256 << 10

	maxScopesListed = 20
)

// Project is what the repository's own files tell the model.
type Project struct {
	Prompt        string   // for the system prompt; empty if there is nothing
	Rules, Skills []string // the paths of the rule files in Prompt and the skills' names, for the log
	Warnings      []string

	root   string
	scoped []project.Rule
	skills []project.Skill
	budget int
}

// LoadProject is LoadProjectFor a model whose context window is unknown.
func LoadProject(ctx context.Context, w *workspace.Workspace) (Project, error) {
	return LoadProjectFor(ctx, w, 0)
}

// LoadProjectFor reads the project's rules and skills, as far as the policy allows. The rules get about a quarter
// of a context window of so many tokens. All is read once, so that the model can't rewrite its own instructions.
func LoadProjectFor(ctx context.Context, w *workspace.Workspace, window int) (Project, error) {
	p := Project{root: w.Root(), budget: defaultRulesBytes}
	if window > 0 {
		p.budget = min(max(window, minRulesBytes), maxRulesBytes) // a token is about four bytes
	}
	found, err := project.Load(ctx, w, p.budget)
	p.skills, p.Warnings = found.Skills, found.Warnings
	var parts []string
	for _, rule := range found.Rules {
		if rule.Scope != "" {
			p.scoped = append(p.scoped, rule)
			continue
		}
		parts = append(parts, describeRule(rule))
		for _, file := range rule.Files {
			p.Rules = append(p.Rules, file.Name)
		}
	}
	for _, s := range p.skills {
		p.Skills = append(p.Skills, s.Name)
	}
	parts = append(parts, p.scopesPrompt(), p.skillsPrompt())
	p.Prompt = strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
	return p, err
}

func describeRule(rule project.Rule) string {
	var text strings.Builder
	text.WriteString("The project's rules")
	if rule.Scope != "" {
		text.WriteString(" for " + showPath(rule.Scope))
	}
	fmt.Fprintf(&text, ", from %s. Follow them unless the task says otherwise.\n<project_rules>\n",
		showPath(rule.Files[0].Name))
	text.WriteString(rule.Files[0].Text)
	for _, file := range rule.Files[1:] {
		fmt.Fprintf(&text, "\n\n[From %s:]\n%s", showPath(file.Name), file.Text)
	}
	return text.String() + "\n</project_rules>"
}

func (p *Project) scopesPrompt() string {
	if len(p.scoped) == 0 {
		return ""
	}
	lines := []string{"Some files have further rules, which outrank the general ones. " +
		"You get them when a call names such a file:"}
	for _, rule := range p.scoped[:min(len(p.scoped), maxScopesListed)] {
		lines = append(lines, fmt.Sprintf("- %s: %s", showPath(rule.Scope), showPath(rule.Files[0].Name)))
	}
	if more := len(p.scoped) - maxScopesListed; more > 0 {
		lines = append(lines, fmt.Sprintf("- and %d more", more))
	}
	return strings.Join(lines, "\n")
}

// RulesFor returns, worded for the model, the rules of the folders and files that a call's arguments name.
func (p Project) RulesFor(arguments string) (texts []string) {
	if len(p.scoped) == 0 {
		return nil
	}
	var in struct{ Path, Source, Destination, Cd, Command, Patch string }
	_ = json.Unmarshal([]byte(arguments), &in) // what doesn't fit names no file
	endsWord := func(r rune) bool { return strings.ContainsRune(" \t\n\"'`;|&()<>=:", r) }
	words := strings.FieldsFunc(in.Command+" "+in.Patch, endsWord)
	dir := fspath.From(p.root, in.Cd)
	var paths []string
	for _, name := range append(words, in.Path, in.Source, in.Destination, ".") {
		paths = append(paths, fspath.From(dir, name))
	}
	for _, rule := range p.scoped {
		if slices.ContainsFunc(paths, rule.Covers) {
			texts = append(texts, describeRule(rule))
		}
	}
	return texts
}

package project

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"agentrun/internal/fspath"
	"agentrun/internal/lazy"
)

const (
	maxImportDepth = 5
	maxRuleDepth   = 8 // of the subfolders in a folder of rules
)

// ruleFiles are in order of preference. Each folder gives only its first, since the others tend to repeat it.
var ruleFiles = []string{
	"AGENTS.override.md", "AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md",
	".rules", ".cursorrules", ".github/copilot-instructions.md",
}

// ruleFolders hold a rule in each file, whose front matter may say where it holds.
var ruleFolders = []struct {
	dir, suffix string
	globsKey    string
	optIn       bool // a rule without globs holds only if it says alwaysApply
}{
	{".claude/rules", ".md", "paths", false},
	{".cursor/rules", ".mdc", "globs", true},
	{".github/instructions", ".instructions.md", "applyTo", true},
}

// Rule is a file of rules, with the files that it imports.
type Rule struct {
	Files []File
	// Scope says where it holds. It is empty for a rule that always does.
	Scope string

	dir   string   // absolute
	globs []string // relative to dir; nil is all of it
}

// File is a part of a Rule.
type File struct{ Name, Text string }

// Covers reports whether the rule holds for the file or folder at an absolute path.
func (r Rule) Covers(abs string) bool {
	name, inside := fspath.Rel(r.dir, abs)
	if !inside {
		return false
	}
	return r.globs == nil || slices.ContainsFunc(r.globs, func(glob string) bool {
		glob = strings.TrimPrefix(path.Clean(glob), "/")
		if !strings.Contains(glob, "/") {
			glob = "**/" + glob
		}
		// Matching tries every combination of the groups.
		return strings.Count(glob, "{") <= 6 && doublestar.MatchUnvalidated(glob+"{,/**}", name)
	})
}

// rulesIn returns a folder's rules. Those that always hold take from room.
func (l *loader) rulesIn(ctx context.Context, dir string, room *int) (rules []Rule) {
	add := func(name string, globs []string) bool {
		rule := Rule{dir: l.abs(dir), globs: globs}
		nested := dir != "." && !Above(dir)
		switch {
		case globs != nil && nested:
			rule.Scope = strings.Join(globs, ", ") + " in " + dir + "/"
		case globs != nil:
			rule.Scope = strings.Join(globs, ", ")
		case nested:
			rule.Scope = dir + "/"
		}
		b := ruleBuilder{loader: l, room: room, taken: l.always}
		if rule.Scope != "" {
			b.room, b.taken = new(l.budget), map[string]bool{}
		}
		found := b.add(ctx, name, 0)
		if len(b.files) > 0 {
			rule.Files = b.files
			rules = append(rules, rule)
		}
		return found
	}
	for _, name := range ruleFiles {
		if add(path.Join(dir, name), nil) {
			break
		}
	}
	for _, folder := range ruleFolders {
		for _, name := range l.walk(path.Join(dir, folder.dir), folder.suffix, maxRuleDepth) {
			doc, _ := l.read(ctx, name, l.budget) // add warns of a failure
			fields, _ := splitFrontMatter(doc.text)
			globs := splitGlobs(fields[folder.globsKey])
			switch {
			case fields.isTrue("alwaysApply"), slices.Contains(globs, "**"), slices.Contains(globs, "**/*"):
				add(name, nil)
			case globs != nil, !folder.optIn:
				add(name, globs)
			case fields.text("description") != "":
				// The model chooses it, as it does a skill.
				l.addSkill(ctx, dir, name, strings.TrimSuffix(path.Base(name), folder.suffix))
			}
		}
	}
	return rules
}

func (l *loader) walk(dir, suffix string, depth int) (names []string) {
	for _, entry := range l.list(dir) {
		name := path.Join(dir, entry.Name())
		switch {
		case strings.HasSuffix(name, suffix):
			names = append(names, name)
		case entry.IsDir() && depth > 0:
			names = append(names, l.walk(name, suffix, depth-1)...)
		case !entry.Type().IsRegular() && depth > 0: // a link may lead round in a circle, so it is followed once
			names = append(names, l.walk(name, suffix, 0)...)
		}
	}
	return names
}

// splitGlobs also takes several in one value, with commas between them.
func splitGlobs(values []string) (globs []string) {
	for _, value := range values {
		value, _, _ = strings.Cut(value, " #")
		value = strings.TrimSpace(value)
		if strings.HasPrefix(value, "[") && strings.HasSuffix(value, "]") { // [*.ts, *.js] is a list, but not to YAML
			value = value[1 : len(value)-1]
		}
		depth := 0
		for glob := range strings.FieldsFuncSeq(value, func(r rune) bool {
			depth += strings.Count(string(r), "{") - strings.Count(string(r), "}")
			return r == ',' && depth == 0
		}) {
			glob = strings.Trim(glob, ` "'`)
			if glob != "" {
				globs = append(globs, glob)
			}
		}
	}
	return globs
}

// ruleBuilder gathers a file and its imports.
type ruleBuilder struct {
	*loader
	room  *int
	taken map[string]bool
	files []File
}

// add reports whether the file has any text.
func (b *ruleBuilder) add(ctx context.Context, name string, depth int) bool {
	doc, err := b.read(ctx, name, *b.room)
	if err != nil && !errors.Is(err, errNotOffered) {
		b.warn("the rules in %q were not loaded: %v", name, err)
	}
	if err != nil || doc.text == "" && !doc.cut {
		return false
	}
	if b.taken[doc.real] || b.always[doc.real] {
		return true
	}
	b.taken[doc.real] = true
	text := doc.text
	fields, body := splitFrontMatter(text)
	if len(fields) > 0 && depth == 0 && !slices.Contains(ruleFiles, path.Base(name)) {
		text = body
	}
	*b.room = max(0, *b.room-len(text))
	imported := imports(text)
	if doc.cut {
		text += b.markCut(name)
	}
	b.files = append(b.files, File{name, text})

	for _, target := range imported {
		from := path.Join(path.Dir(name), target)
		// A file in the workspace, which anyone may have written, must not open what lies outside it.
		allowed := !Above(from) || Above(name) || slices.Contains(ruleFiles, path.Base(from))
		if allowed && depth < maxImportDepth && !path.IsAbs(target) && b.add(ctx, from, depth+1) {
			continue
		}
		if path.Ext(target) == ".md" { // anything else may be a person's handle, or a package
			b.warn("%q imports %q, which was not loaded: it is missing, empty, too deep, or may not be read", name, target)
		}
	}
	return true
}

var (
	codeOrComment = lazy.Regexp("(?ms)^[ \t]*```.*?^[ \t]*```|^[ \t]*~~~.*?^[ \t]*~~~|<!--.*?-->|`[^`\n]*`")
	mention       = lazy.Regexp(`(?:^|[\s(*])@((?:\\ |[^\s#()*])+)`)
)

// imports returns the paths that follow an @, outside code and comments.
func imports(text string) (paths []string) {
	if !strings.Contains(text, "@") {
		return nil
	}
	for _, match := range mention().FindAllStringSubmatch(codeOrComment().ReplaceAllString(text, " "), -1) {
		paths = append(paths, strings.ReplaceAll(strings.TrimRight(match[1], `.,;:!?"'`), `\ `, " "))
	}
	return paths
}

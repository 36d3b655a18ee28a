package task

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"agentrun/internal/lazy"
)

// maxFilledBytes limits a text once its variables are filled in.
const maxFilledBytes = 64 << 20

// VarEnv names the environment variable in which commands get a task's
// variable: VAR_BASE_REF for base-ref. The file's is that and "_FILE".
func VarEnv(name string) string {
	return "VAR_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

// placeholder is a {{ vars.NAME }} at text[start:end].
type placeholder struct {
	name       string
	start, end int
}

var placeholderPattern = lazy.Regexp(`\{\{[ \t]*vars\.([\w-]+)[ \t]*\}\}`)

func firstPlaceholder(text string) (placeholder, bool) {
	at := placeholderPattern().FindStringSubmatchIndex(text)
	if at == nil {
		return placeholder{}, false
	}
	return placeholder{name: text[at[2]:at[3]], start: at[0], end: at[1]}, true
}

// checkVariables finds declarations that contradict themselves or each other.
func (t *Template) checkVariables() {
	owners := map[string]string{} // environment variable to the variable that sets it
	for _, name := range t.Vars() {
		path := child("vars", name)
		if t.doc.Variables[name].Required && t.has(child(path, "default")) {
			t.add(path, path+" is required and has a default", "remove one of the two")
			t.markRejected(child(path, "default"))
		}
		for _, env := range []string{VarEnv(name), VarEnv(name) + "_FILE"} {
			if other, taken := owners[env]; taken {
				t.add(path, fmt.Sprintf("the variables %s and %s would both reach commands as $%s", other, name, env),
					"rename one of them")
				break
			}
			owners[env] = name
			if _, set := t.doc.Env[env]; set || slices.Contains(t.doc.PassEnv, env) {
				t.add(path, fmt.Sprintf("the variable %s reaches commands as $%s, which env or pass_env also sets", name, env),
					"rename one of them")
			}
		}
	}
}

// Vars returns the names of the variables that the task declares, sorted.
func (t *Template) Vars() []string { return slices.Sorted(maps.Keys(t.doc.Variables)) }

// bindVars gives each variable the flag's value or its default.
func (b *binding) bindVars() {
	for _, name := range slices.Sorted(maps.Keys(b.opts.Vars)) {
		_, declared := b.doc.Variables[name]
		switch value := b.opts.Vars[name]; {
		case !declared && !b.rejected("vars") && !b.full():
			b.add("vars", "the task has no variable "+quote(name), b.variableHint(name))
		case !utf8.ValidString(value) || strings.ContainsRune(value, 0):
			b.add(child("vars", name), "the value of the variable "+name+" is not UTF-8 text",
				"convert it to UTF-8, without NUL bytes")
		}
	}
	if len(b.doc.Variables) > 0 {
		b.task.Vars = make(map[string]string, len(b.doc.Variables))
	}
	for _, name := range slices.Sorted(maps.Keys(b.doc.Variables)) {
		declared := b.doc.Variables[name]
		value, given := b.opts.Vars[name]
		switch {
		case given:
			b.task.Vars[name] = value
		case b.rejected(child("vars", name)):
		case !declared.Required:
			b.task.Vars[name] = declared.Default
		case !b.opts.Unbound, b.opts.Checking && b.checksRead(name):
			message := "the variable " + name + " is required"
			if declared.Description != "" {
				message += ": " + strings.Join(strings.Fields(declared.Description), " ")
			}
			b.add(child("vars", name), message, fmt.Sprintf("pass --var %[1]s=VALUE or --var-file %[1]s=PATH", name))
		}
	}
}

// checksRead reports whether a check's command names the variable.
// Without its value, such a check could pass by doing nothing.
func (b *binding) checksRead(name string) bool {
	use := regexp.MustCompile(`\$\{?` + regexp.QuoteMeta(VarEnv(name)) + `(_FILE)?\b`)
	return slices.ContainsFunc(b.doc.Checks, func(check Command) bool { return use.MatchString(check.Run) })
}

func (b *binding) variableHint(name string) string {
	if meant := nearest(name, slices.Sorted(maps.Keys(b.doc.Variables))); meant != "" {
		return "did you mean " + meant + "?"
	}
	return "declare it under vars"
}

// fill replaces the placeholders in the text at path. A placeholder inside a value stays as it is.
// So does one whose variable has no value, and then whole is false.
func (b *binding) fill(path, text string) (filled string, whole bool) {
	if at := b.places[path]; at.textLine > 0 {
		return b.fillLines(text, b.file, at.textLine, true)
	}
	return b.fillLines(text, b.file, b.line(path), false)
}

// fillLines is fill for text that starts at a line of a file, and if verbatim has that file's line breaks.
func (b *binding) fillLines(text, file string, line int, verbatim bool) (filled string, whole bool) {
	var out strings.Builder
	whole = true
	for p, ok := firstPlaceholder(text); ok; p, ok = firstPlaceholder(text) {
		if verbatim {
			line += strings.Count(text[:p.start], "\n")
		}
		value, bound := b.task.Vars[p.name]
		if !bound {
			value, whole = text[p.start:p.end], false
		}
		if _, declared := b.doc.Variables[p.name]; !declared && !b.rejected("vars") && !b.full() {
			b.addAt(file, line, "{{ vars."+p.name+" }} names no declared variable", b.variableHint(p.name))
		}
		if out.Len()+p.start+len(value) > maxFilledBytes {
			b.addAt(file, line, "with its variables filled in, the text is larger than the limit of 64 MiB",
				"let the model read large values from a file")
			return "", false
		}
		out.WriteString(text[:p.start])
		out.WriteString(value)
		text = text[p.end:]
	}
	return out.String() + text, whole
}

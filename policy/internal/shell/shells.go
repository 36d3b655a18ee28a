package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func isShell(name string) bool {
	return name == "bash" || name == "sh" || name == "dash" || name == "ash"
}

// shell follows a shell's -c, or the here-document that it reads its script from.
func (w *walker) shell(c call, name string, plain bool) {
	letters, operands := shellOptions(c.args[1:])
	visit := func(script Word) bool {
		functions := w.functions
		w.functions = map[string]*function{}
		defer func() { w.functions = functions }()
		return w.withPrefix(c.env, func() {
			if name == "bash" {
				w.code(c, script, syntax.LangBash)
			} else {
				w.posixCode(c, script)
			}
		})
	}
	free := false
	switch {
	case strings.Trim(letters, "ceEuxvfCnlsa") != "":
		w.unresolved(c.text(), reasonOption)
	case strings.Contains(letters, "c") && len(operands) > 0:
		free = visit(operands[0]) && plain && !strings.ContainsAny(letters, "lsa")
		if strings.Contains(letters, "s") {
			w.unresolved(c.text(), reasonOption)
		}
	case len(operands) > 0 && !strings.Contains(letters, "s") && isScriptFile(operands[0]):
	case len(c.args) == 2 && c.args[1].Text == "--version":
	case len(operands) == 0 && c.input != nil:
		visit(*c.input)
	default:
		w.unresolved(c.text(), "a shell whose script is only known at run time")
	}
	w.emit(c, free)
}

func shellOptions(args []Word) (letters string, operands []Word) {
	for len(args) > 0 && len(args[0].Text) > 1 && strings.ContainsAny(args[0].Text[:1], "-+") {
		text := args[0].Text
		args = args[1:]
		switch {
		case text == "--":
			return letters, args
		case text == "--norc" || text == "--noprofile" || text == "--version":
		case text == "--login":
			letters += "l"
		case strings.HasSuffix(text, "o") && len(args) > 0:
			letters, args = letters+text[1:len(text)-1]+optionLetter(args[0]), args[1:]
		default:
			letters += text[1:]
		}
	}
	if len(args) > 0 && (args[0].Text == "-" || args[0].Text == "+") {
		letters += "-"
	}
	return letters, args
}

// posixCode walks a script for sh, which is bash on some systems and a plainer shell on others.
func (w *walker) posixCode(c call, script Word) {
	differs := func(mark string) bool { return strings.Contains(script.Text, mark) }
	if slices.ContainsFunc([]string{"$'", `$"`, "$[", "((", "[[", "&>", "{", "function", "select"}, differs) {
		w.subshell(func() { w.code(c, script, syntax.LangPOSIX) })
	}
	w.code(c, script, syntax.LangBash)
}

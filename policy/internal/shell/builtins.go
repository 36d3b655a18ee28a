package shell

import (
	"slices"
	"strings"
)

// isReserved reports whether the walker relies on what a name does, so that no function may take it.
func isReserved(name string) bool {
	const names = ": . alias break builtin cd command command_not_found_handle continue date declare eval " +
		"exec exit export find getopts head id let local mapfile nproc popd pushd read readarray readonly return " +
		"seq set shift source tail times trap type typeset unset wait wc"
	_, isWrapper := wrappers[name]
	return isWrapper || isShell(name) || isHarmless(name) || slices.Contains(strings.Fields(names), name) ||
		strings.ContainsAny(name, `/\=`)
}

// builtin follows the shell's own commands, and reports whether c is one.
func (w *walker) builtin(c call) (outcome, bool) {
	name, args := c.args[0].Text, c.args[1:]
	result, free := w.stay(), true
	switch name {
	case ":", "break", "continue", "return", "shift", "type":
	case "exit":
		if len(args) == 0 || len(args) == 1 && isNumber(args[0].node) {
			result = outcome{}
		}
	case "cd", "pushd", "popd":
		result = w.changeFolder(name, args)
	case "test", "[":
		w.test(c)
	case "printf":
		free = w.printf(c)
	case "read", "mapfile", "readarray", "getopts":
		w.read(c)
		c.env = slices.DeleteFunc(slices.Clone(c.env), func(a Word) bool { return strings.HasPrefix(a.Text, "IFS=") })
	case "unset":
		free = w.unset(c)
	case "set":
		free = w.set(c)
	case "wait":
		for _, arg := range args {
			if arg.Text != "-n" && arg.mayBeOption() {
				w.requireNumber(arg.node, "an option that may name a variable")
			}
		}
	case "export", "declare", "typeset", "local", "readonly":
		w.declare(c)
		return result, true
	case "eval", "trap":
		w.evaluate(c)
		return w.stay(), true
	case "command", "builtin", "exec":
		return w.prefixed(c), true
	case "source", ".":
		if len(args) == 0 || !isScriptFile(args[0]) {
			w.unresolved(c.text(), "shell code that is only known at run time")
		}
		free = false
	case "alias", "hash", "enable", "fc", "let", "compgen", "complete", "bind", "jobs", "history":
		if name == "fc" || slices.ContainsFunc(args, func(arg Word) bool { return arg.Text != "-r" && arg.Text != "-l" }) {
			w.unresolved(c.text(), "a built-in that can run or rename commands")
		}
		free = false
	case "shopt":
		if slices.ContainsFunc(args, func(arg Word) bool {
			return arg.mayBe("cdable_vars") || arg.mayBe("lastpipe") || arg.mayBe("keyword") || arg.mayBe("history")
		}) {
			w.unresolved(c.text(), reasonOption)
		}
		free = false
	default:
		return result, false
	}
	w.emit(c, free && len(c.env) == 0)
	return result, true
}

const reasonOption = "an option that changes how the line is read"

// isScriptFile reports whether a word names an ordinary file, and not a stream that the line can fill.
func isScriptFile(file Word) bool {
	return file.Known() && !file.mayBeOption() && !strings.HasSuffix(file.Text, "stdin") &&
		!strings.Contains("/"+file.Text, "/fd/") && !strings.Contains("/"+file.Text, "/proc/") && !isDigits(file.Text)
}

// prefixed follows command, builtin and exec.
func (w *walker) prefixed(c call) outcome {
	options, operands, ok := optionSet{flags: "pvVcl"}.parse(c.args[1:])
	result := w.stay()
	switch {
	case !ok:
		w.unresolved(c.text(), reasonWrapper)
	case len(operands) == 0 || options.any("v", "V"):
		w.emit(c, len(c.env) == 0)
		return result
	default:
		inner := call{args: operands, env: c.env, input: c.input, via: noFunction}
		if c.args[0].Text == "exec" {
			inner.via = external
		}
		w.nested(func() { result = w.run(inner) })
	}
	w.emit(c, ok && !options.any("c", "l"))
	return result
}

// evaluate follows eval and trap.
func (w *walker) evaluate(c call) {
	args := c.args[1:]
	if len(args) > 0 && args[0].Text == "--" {
		args = args[1:]
	}
	carried := w.withPrefix(c.env, func() {
		if c.args[0].Text == "eval" {
			w.anywhereIn(func() { w.code(c, joinWords(args), w.dialect) })
			return
		}
		if len(args) == 0 || slices.Contains([]string{"-", "-l", "-p"}, args[0].Text) {
			return
		}
		w.subshell(func() {
			w.dirs = w.dirs.with(folders{unknownFolder}) // a trap runs wherever the shell is by then
			moves := w.anywhereIn(func() { w.code(c, args[0], w.dialect) })
			if moves && joinWords(args[1:]).Text != "EXIT" {
				w.unresolved(c.text(), "a trap that changes the folder")
			}
		})
	})
	w.emit(c, carried)
}

// test looks for "-v NAME", which evaluates a subscript in NAME. An unquoted variable can hold both words.
func (w *walker) test(c call) {
	const reason = "a test with a word that may hold a command"
	args := c.args[1:]
	for i, arg := range args {
		switch {
		case arg.splits:
			w.requireNumber(arg.node, reason)
		case !arg.mayBe("-v"):
		case arg.many || i+1 < len(args) && strings.ContainsAny(args[i+1].Text, "["+hole):
			w.unresolved(c.text(), reason)
		}
	}
}

// printf follows -v. It is not free with %n, which sets a variable too.
func (w *walker) printf(c call) (free bool) {
	options, operands, ok := optionSet{valued: "v"}.parse(c.args[1:])
	if !ok && len(c.args) > 1 && c.args[1].Known() && !strings.HasPrefix(c.args[1].Text, "-v") {
		return true // bash refuses the option
	}
	formatMayBeOption := len(operands) > 0 && !operands[0].Known() && operands[0].mayBeOption()
	if !ok || formatMayBeOption && (len(operands) > 1 || !operands[0].single()) {
		w.unresolved(c.text(), "an option that may name a variable")
		return false
	}
	if name, ok := options["v"]; ok {
		w.assign(c.text(), name.Text, unknownWord(), false)
	}
	if len(operands) < 2 {
		return len(operands) == 0 || operands[0].single()
	}
	directives := strings.Split(strings.ReplaceAll(operands[0].Text, "%%", ""), "%")[1:]
	return operands[0].Known() && !slices.ContainsFunc(directives, func(d string) bool {
		return strings.HasPrefix(strings.TrimLeft(d, "#'-+ .*0123456789hjlLtz"), "n")
	})
}

// read follows the built-ins that fill variables from their input.
func (w *walker) read(c call) {
	set, array := optionSet{flags: "rs", valued: "adnNptu"}, false
	switch c.args[0].Text {
	case "mapfile", "readarray":
		set, array = optionSet{flags: "t", valued: "dnOsu"}, true
	case "getopts":
		set = optionSet{}
	}
	options, names, ok := set.parse(c.args[1:])
	if c.args[0].Text == "getopts" && len(names) > 1 && names[0].single() {
		names = names[1:2]
	}
	if !ok {
		w.unresolved(c.text(), "an option that may name a variable or a command")
	}
	if name, ok := options["a"]; ok {
		names, array = append(slices.Clip(names), name), true
	}
	for _, name := range names {
		w.assign(c.text(), name.Text, unknownWord(), false)
		w.vars.arrays[name.Text] = w.vars.arrays[name.Text] || array
	}
}

func (w *walker) unset(c call) (free bool) {
	_, names, ok := optionSet{flags: "fvn"}.parse(c.args[1:])
	free = ok
	if !ok {
		w.unresolved(c.text(), "an option that may name a variable")
	}
	for _, name := range names {
		w.vars.unset[name.Text] = true
		free = w.checkName(c.text(), name.Text) && isPrivate(name.Text) && free
	}
	return free
}

// set is free for the options that scripts start with, and for positional parameters.
func (w *walker) set(c call) (free bool) {
	args := c.args[1:]
	free = len(args) > 0
	for len(args) > 0 && args[0].Text != "--" {
		text := args[0].Text
		if strings.HasSuffix(text, "o") && len(args) > 1 {
			text, args = text[:len(text)-1]+optionLetter(args[1]), args[1:]
		}
		args = args[1:]
		if strings.ContainsAny(text, "kHP"+hole) {
			w.unresolved(c.text(), reasonOption)
		}
		free = free && strings.Trim(text, "-+eEuxvfC") == ""
	}
	return free
}

// optionLetter returns a letter that is judged as the name after -o should be: e if it is harmless,
// a if it needs a rule, and k if it changes how the line is read.
func optionLetter(name Word) string {
	switch name.Text {
	case "errexit", "errtrace", "nounset", "xtrace", "verbose", "noglob", "noclobber", "pipefail":
		return "e"
	case "allexport", "monitor", "functrace":
		return "a"
	}
	return "k"
}

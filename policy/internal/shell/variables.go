package shell

import (
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var (
	// placeVariables decide what ~, cd and the paths that the walker fills in mean.
	placeVariables = []string{"HOME", "PWD", "OLDPWD", "TMPDIR", "CDPATH", "DIRSTACK"}
	// codeVariables hold text that bash runs.
	codeVariables = []string{
		"BASH_ENV", "BASH_ALIASES", "BASH_CMDS", "PROMPT_COMMAND", "PS0", "PS4", "SHELLOPTS", "BASHOPTS",
	}
	// numberVariables are bash's own integers: what they are given is evaluated as arithmetic.
	numberVariables = []string{
		"RANDOM", "SRANDOM", "SECONDS", "LINENO", "OPTIND", "HISTCMD", "BASHPID",
		"EPOCHSECONDS", "PPID", "UID", "EUID", "PIPESTATUS",
	}
)

// variables is what the whole line does with variables, in any order.
type variables struct {
	placesChanged bool              // known from an earlier walk
	likely        map[string]string // the last value given; it only ever adds denials
	texts         map[string]bool   // every variable assigned, and whether it may hold more than a number
	arrays        map[string]bool
	unset         map[string]bool
	numberUses    []use // must hold numbers
	listUses      []use // declared with a text that is parsed as a list if the variable is an array
}

type use struct{ name, text string }

func newVariables(placesChanged bool) variables {
	return variables{
		placesChanged: placesChanged, likely: map[string]string{},
		texts: map[string]bool{}, arrays: map[string]bool{}, unset: map[string]bool{},
	}
}

func (v variables) changed(name string) bool {
	_, assigned := v.texts[name]
	return assigned || v.unset[name]
}

// isPrivate reports whether a variable is the line's own: by convention, neither the shell's nor inherited.
func isPrivate(name string) bool {
	lower := strings.ToLower(name)
	readByTools := strings.HasSuffix(lower, "_proxy") || strings.HasPrefix(lower, "npm_")
	if readByTools || name == "histchars" || name == "auto_resume" {
		return false
	}
	return len(name) == 1 || name[0] >= 'a' && name[0] <= 'z'
}

// isFilledByShell reports whether a variable can get text without an assignment.
func isFilledByShell(name string) bool {
	return strings.HasPrefix(name, "BASH_") || slices.Contains(placeVariables, name) ||
		slices.Contains([]string{"_", "REPLY", "OPTARG", "MAPFILE", "FUNCNAME"}, name)
}

// checkName reports whether name is a plain variable. A subscript in it would be evaluated.
func (w *walker) checkName(text, name string) bool {
	ok := syntax.ValidName(name)
	if !ok {
		w.unresolved(text, "a variable whose name is not plain")
	}
	return ok
}

// note records that a variable is given a value.
func (w *walker) note(text, name string, value Word, number bool) {
	if slices.Contains(codeVariables, name) || !number && slices.Contains(numberVariables, name) {
		w.unresolved(text, "a variable that bash runs as code")
	}
	w.vars.texts[name] = w.vars.texts[name] || !number
	if len(value.value) > 4096 || !w.spend(0) {
		value.value = hole
	}
	w.vars.likely[name] = value.value
}

// assign records an assignment that outlasts its command. Unless the variable is private, it needs a rule.
func (w *walker) assign(text, name string, value Word, number bool) {
	if !w.checkName(text, name) {
		return
	}
	w.note(text, name, value, number)
	if !isPrivate(name) {
		w.line.Commands = append(w.line.Commands, Command{Text: forDisplay(text), Env: []string{name + "=" + value.Text}})
	}
}

// assigned walks the right side of an assignment.
func (w *walker) assigned(a *syntax.Assign) (value Word, number bool) {
	w.arithmetic(a.Index)
	value, number = w.word(a.Value), a.Value == nil || isNumber(a.Value)
	if a.Array != nil {
		for _, elem := range a.Array.Elems {
			w.arithmetic(elem.Index)
			if elem.Value != nil {
				w.words(elem.Value)
				number = number && isNumber(elem.Value)
			}
		}
	}
	if a.Array != nil || a.Index != nil {
		w.vars.arrays[a.Name.Value] = true
	}
	if a.Array != nil || a.Index != nil || a.Append {
		value = unknownWord()
	}
	return value, number
}

// declaration walks export, declare, local, readonly and typeset.
func (w *walker) declaration(c *syntax.DeclClause) {
	args := []Word{literalWord(c.Variant.Value)}
	for _, a := range c.Args {
		switch {
		case a.Name == nil:
			args = append(args, w.words(a.Value)...)
		case a.Naked && a.Index != nil:
			args = append(args, literalWord(w.source(a)))
		case a.Naked:
			args = append(args, literalWord(a.Name.Value))
		default:
			value, number := w.assigned(a)
			args = append(args, Word{
				Text: a.Name.Value + "=" + value.Text, value: a.Name.Value + "=" + value.value,
				written: w.source(a), number: number, array: a.Array != nil,
			})
		}
	}
	w.declare(call{args: args})
}

// declare judges each name of a declaration as a command of its own, so that
// "export CI=*" does not cover "export CI=1 PATH=.".
func (w *walker) declare(c call) {
	options, operands, ok := optionSet{flags: "aAfFgprx"}.parse(c.args[1:])
	if !ok {
		w.unresolved(c.text(), "a declaration that changes how values are read")
	}
	if len(operands) == 0 {
		w.emit(c, false)
	}
	head := c.args[:len(c.args)-len(operands)]
	local := c.args[0].Text != "export" && len(c.env) == 0 && !options.any("x", "f", "F", "p")
	for _, operand := range operands {
		one := call{args: append(slices.Clip(head), operand), env: c.env}
		name, value, given := strings.Cut(operand.Text, "=")
		if operand.splits {
			name = hole
		}
		if !w.checkName(one.text(), name) {
			continue
		}
		w.vars.arrays[name] = w.vars.arrays[name] || options.any("a", "A")
		if given {
			w.note(one.text(), name, Word{value: strings.TrimPrefix(operand.value, name+"=")}, operand.number)
		}
		if !operand.array && !operand.number && (strings.HasPrefix(value, "(") || strings.HasPrefix(value, hole)) {
			w.vars.listUses = append(w.vars.listUses, use{name, one.text()})
		}
		w.emit(one, local && isPrivate(name))
	}
}

// checkVariables runs when the whole line is known.
func (w *walker) checkVariables() {
	for _, u := range w.vars.numberUses {
		text, assigned := w.vars.texts[u.name]
		own := isPrivate(u.name) && syntax.ValidName(u.name) || slices.Contains(numberVariables, u.name)
		if text || isFilledByShell(u.name) || !assigned && !own {
			w.unresolved(u.text, "a variable that may hold more than a number, where bash evaluates text")
		}
	}
	for _, u := range w.vars.listUses {
		if w.vars.arrays[u.name] {
			w.unresolved(u.text, "a text that is parsed as an array")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.vars.unset)) {
		if w.functions[name] != nil {
			w.unresolved("unset "+name, "a function that may be gone when it is called")
		}
	}
}

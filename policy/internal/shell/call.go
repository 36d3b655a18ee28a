package shell

import (
	"path"
	"slices"
	"strings"

	"agentrun/internal/xslices"

	"mvdan.cc/sh/v3/syntax"
)

// A call is a command on its way through wrappers.
type call struct {
	args  []Word
	env   []Word // the variable prefix, its wrappers' included
	input *Word  // a here-document or here-string on its stdin
	via   route
}

// A route says what a command's name can stand for.
type route int

const (
	direct     route = iota // a function, a built-in or a program
	noFunction              // behind command or builtin
	external                // a program only
)

func (c call) text() string {
	words := xslices.Map(slices.Concat(c.env, c.args), func(word Word) string { return word.written })
	return forDisplay(strings.Join(words, " "))
}

func (w *walker) simple(node *syntax.CallExpr, input *Word) outcome {
	c := call{input: input}
	for _, arg := range node.Args {
		c.args = append(c.args, w.words(arg)...)
	}
	for _, a := range node.Assigns {
		value, number := w.assigned(a)
		if len(c.args) == 0 {
			w.assign(w.source(a), a.Name.Value, value, number)
			continue
		}
		w.note(w.source(a), a.Name.Value, unknownWord(), number)
		c.env = append(c.env, Word{Text: a.Name.Value + "=" + value.Text, written: w.source(a)})
	}
	if len(c.args) == 0 {
		return w.stay()
	}
	return w.run(c)
}

// emit adds a command to the line. See Command.Free for free.
func (w *walker) emit(c call, free bool) {
	command := Command{Text: c.text(), Args: c.args, Free: free}
	for _, assignment := range c.env {
		command.Env = append(command.Env, assignment.Text)
	}
	if w.spend(len(c.args) + len(command.Text)/64) {
		w.line.Commands = append(w.line.Commands, command)
	}
}

// run records a command, and whatever it starts in turn.
func (w *walker) run(c call) outcome {
	program := c.args[0]
	base := strings.ToLower(path.Base(program.Text)) // macOS finds rm for RM
	if !program.single() || strings.Contains(base, hole) {
		w.unresolved(c.text(), "a program that is only known at run time")
		return w.stay()
	}
	isKeyword := program.Text != "time" && program.Text != "[[" && syntax.IsKeyword(program.Text)
	if isKeyword || program.Text == "--" || program.Text == "-p" { // bash takes the last two for a part of "time"
		w.unresolved(c.text(), "a keyword out of place")
	}
	if f := w.functions[program.Text]; f != nil && c.via == direct {
		w.callFunction(f)
		if f.certain {
			w.emit(c, len(c.env) == 0)
			return w.stay()
		}
	}
	if c.via != external {
		if result, ok := w.builtin(c); ok {
			return result
		}
	}
	plain := program.Text == base // no path, which could lead to any program
	switch wrap, isWrapper := wrappers[base]; {
	case isWrapper:
		w.subshell(func() { w.wrapped(c, wrap, plain) })
	case isShell(base):
		w.subshell(func() { w.shell(c, base, plain) })
	case base == "find":
		w.find(c)
	default:
		if base == "rm" {
			w.removals(c)
		} else if startsUnseenCode(base) {
			w.unresolved(c.text(), "a program that runs commands in ways that are not followed")
		}
		w.emit(c, plain && len(c.env) == 0 && (isHarmless(base) || w.piped && isFilter(base, c.args[1:])))
	}
	return w.stay()
}

// withPrefix walks what a wrapper starts, with the wrapper's variable prefix. It reports whether there was
// a command to carry that prefix: if not, the wrapper has to answer for it.
func (w *walker) withPrefix(env []Word, visit func()) (carried bool) {
	first := len(w.line.Commands)
	w.nested(visit)
	if len(env) == 0 {
		return true
	}
	for i := first; i < len(w.line.Commands) && w.spend(len(env)); i++ {
		inner := &w.line.Commands[i]
		for _, assignment := range slices.Backward(env) {
			inner.Env = append([]string{assignment.Text}, inner.Env...)
			inner.Text = forDisplay(assignment.written) + " " + inner.Text
		}
		inner.Free = false
	}
	return len(w.line.Commands) > first
}

// code walks a word as a script, if it is known.
func (w *walker) code(c call, script Word, dialect syntax.LangVariant) {
	if !script.Known() {
		w.unresolved(c.text(), "shell code that is only known at run time")
		return
	}
	w.script(script.Text, dialect)
}

func joinWords(words []Word) Word {
	texts := xslices.Map(words, func(word Word) string { return word.Text })
	return Word{Text: strings.Join(texts, " ")}
}

// isHarmless lists the built-ins that only print or compare, and that exist as programs too.
func isHarmless(name string) bool {
	return slices.Contains([]string{"echo", "printf", "true", "false", "pwd", "test", "["}, name)
}

// filters have the options with which head, tail and wc open no file.
var filters = map[string]optionSet{
	"head": {flags: "qvz0123456789", valued: "nc", long: "lines= bytes= quiet"},
	"tail": {flags: "qvz0123456789", valued: "nc", long: "lines= bytes= quiet"},
	"wc":   {flags: "clmwL", long: "lines words bytes chars max-line-length"},
}

// isFilter reports whether the command is one of the filters, and reads only its input.
func isFilter(name string, args []Word) bool {
	set, listed := filters[name]
	_, operands, ok := set.parse(args)
	return listed && ok && len(operands) == 0
}

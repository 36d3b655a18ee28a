package shell

import (
	"slices"
	"strings"
)

// find follows -exec and its like, from every word that may turn out to be one.
func (w *walker) find(c call) {
	w.emit(c, false)
	args := c.args[1:]
	inCommand := false // within an -exec, and nothing can have ended it
	for i, arg := range args {
		if arg.splits {
			w.unresolved(c.text(), "an unquoted word that may hold -exec")
			return
		}
		if inCommand {
			inCommand = !arg.mayBe(";") && !arg.mayBe("+")
			continue
		}
		rest, elsewhere := args[i+1:], arg.mayBe("-execdir") || arg.mayBe("-okdir")
		if !elsewhere && !arg.mayBe("-exec") && !arg.mayBe("-ok") || !w.spend(len(rest)) {
			continue
		}
		end := execEnd(rest)
		if end <= 0 || strings.HasPrefix(rest[0].Text, "-") || !arg.Known() && isTestValue(args, i) {
			continue
		}
		// Were this word a test's value, find would refuse the program's name after it.
		inCommand = arg.Known() && len(rest[0].Text) > 1 &&
			(i == 0 || !args[i-1].mayBe("-fprintf") || isTestValue(args, i-1))
		w.subshell(func() {
			w.piped = false
			if elsewhere {
				w.dirs = folders{unknownFolder}
			}
			command := withHoles(rest[:end], literalWord("{}"), end < len(rest) && rest[end].Text == "+")
			w.nested(func() { w.run(call{args: command, env: c.env, via: external}) })
		})
	}
}

// execEnd returns the length of the command that args start with, or -1 if nothing can end it.
func execEnd(args []Word) int {
	end := -1
	for i, arg := range args {
		if arg.Text == ";" || arg.Text == "+" && i > 0 && args[i-1].Text == "{}" {
			return i
		}
		if arg.mayBe(";") || arg.mayBe("+") {
			end = i
		}
	}
	return end
}

// isTestValue reports whether a word is the value of a test such as -name, which is not itself a value.
func isTestValue(args []Word, at int) bool {
	tests := []string{"-name", "-iname", "-path", "-ipath", "-regex", "-newer", "-type", "-maxdepth"}
	return at > 0 && args[at].single() && slices.Contains(tests, args[at-1].Text) &&
		(at < 2 || !args[at-2].mayBeOption() || args[at-2].Text == "-o" || args[at-2].Text == "-not")
}

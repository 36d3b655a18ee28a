// Package shell works out, without running it, what a bash command line may run, open and remove.
//
// A walker visits the line's syntax tree, every branch whether or not it would be taken. It looks through wrappers
// such as env and xargs, and into the code given to sh -c or eval. Text that is only known at run time becomes a
// Hole, and whatever the walker can't follow for sure is listed as Unresolved, for the policy to refuse.
package shell

import (
	"path"
	"strings"
)

// Hole stands for text that is only known at run time. No real argument can hold it.
const Hole = '\x00'

const hole = string(Hole)

// Line is all that a command line may do.
type Line struct {
	Commands   []Command
	Redirects  []Redirect
	Removals   []Removal
	Unresolved []Unresolved
	Refusal    string // the limit that the line is past; the rest is then incomplete
}

// Command is one simple command. One with no Args is an assignment that may change later commands.
type Command struct {
	Text string   // as written, for people
	Env  []string // its variable prefix, as NAME=value with holes
	Args []Word
	Free bool // it has no effect of its own, and so needs no allow rule
}

// Redirect is a file that the shell opens.
type Redirect struct {
	Text         string
	Path         string // absolute, not cleaned
	Write        bool
	OneOfSeveral bool // the current folder is in doubt, and there is a Redirect for each
}

// Removal is an operand of a recursive rm.
type Removal struct {
	Text         string
	Dir          string // the part that symlinks are followed in: absolute, not cleaned
	Pattern      string // the rest, as a glob; may be empty
	OneOfSeveral bool
}

// Removes reports whether the removal takes away or empties the folder, given what its Dir resolves to.
func (r Removal) Removes(dir, folder string) bool {
	names := components(folder)
	for _, name := range components(dir) {
		if len(names) == 0 || !strings.EqualFold(name, names[0]) {
			return false
		}
		names = names[1:]
	}
	for _, pattern := range components(r.Pattern) {
		if len(names) == 0 {
			if strings.Trim(pattern, "*") != "" {
				return false
			}
			continue
		}
		if ok, _ := path.Match(strings.ReplaceAll(pattern, "[!", "[^"), names[0]); !ok {
			return false
		}
		names = names[1:]
	}
	return true
}

func components(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return r == '/' })
}

// Unresolved is a part of the line whose meaning can't be told before it runs.
type Unresolved struct {
	Text, Reason string
	Redirect     bool // only the name of a file is unknown
}

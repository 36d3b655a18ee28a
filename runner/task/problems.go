package task

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"agentrun/internal/textfile"
)

// maxProblems keeps the report on a file that is no task at all short.
const maxProblems = 100

// Problem is one fault of a file or a flag.
type Problem struct {
	File    string // "" for a flag
	Line    int    // 0 for the whole file
	Message string
	Hint    string // the likely fix, or ""
}

// Problems is the error of every function in this package that checks something.
type Problems []Problem

func (ps Problems) Error() string {
	var lines []string
	for _, p := range ps {
		if p.File != "" && p.Line > 0 {
			p.Message = fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message)
		} else if p.File != "" {
			p.Message = p.File + ": " + p.Message
		}
		lines = append(lines, p.Message)
		if p.Hint != "" {
			lines = append(lines, "  hint: "+p.Hint)
		}
	}
	return strings.Join(lines, "\n")
}

// fileProblem describes a failure to read or parse a file.
func fileProblem(file string, err error) Problem {
	if fault, ok := errors.AsType[*textfile.Error](err); ok {
		return Problem{File: file, Line: fault.Line, Message: fault.Message, Hint: fault.Hint}
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return Problem{File: file, Message: "can't be read: " + err.Error()}
}

// place is where a key or a list item stands in a file.
type place struct {
	line     int
	textLine int // of a literal block's first line of text, else 0
	// rejected is set where a value, or one inside it, was rejected. Later checks
	// skip it, so that one mistake is reported once.
	rejected bool
}

// findings collects problems at paths such as "checks[0].run". A path that
// starts with "--" is a flag.
type findings struct {
	file     string // as the user named it
	abs      string // its absolute path
	places   map[string]place
	problems Problems
}

func (r *findings) has(path string) bool {
	_, ok := r.places[path]
	return ok
}

func (r *findings) rejected(paths ...string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return r.places[path].rejected })
}

func (r *findings) markRejected(path string) {
	for ; path != ""; path = parent(path) {
		if at, ok := r.places[path]; ok {
			at.rejected = true
			r.places[path] = at
		}
	}
}

// line is that of the path, or else of the nearest thing that holds it.
func (r *findings) line(path string) int {
	for path != "" && !r.has(path) {
		path = parent(path)
	}
	return r.places[path].line
}

func (r *findings) add(path, message, hint string) {
	if strings.HasPrefix(path, "--") {
		r.addAt("", 0, message, hint)
		return
	}
	r.addAt(r.file, r.line(path), message, hint)
}

func (r *findings) addAt(file string, line int, message, hint string) {
	p := Problem{File: file, Line: line, Message: message, Hint: hint}
	if !r.full() && !slices.Contains(r.problems, p) {
		r.problems = append(r.problems, p)
	}
}

func (r *findings) full() bool { return len(r.problems) >= maxProblems }

// err returns the problems in the order of the file, or nil.
func (r *findings) err() error {
	if len(r.problems) == 0 {
		return nil
	}
	problems := slices.Clone(r.problems)
	slices.SortStableFunc(problems, func(a, b Problem) int {
		elsewhere := func(p Problem) string { return strings.TrimPrefix(p.File+" ", r.file+" ") }
		return cmp.Or(cmp.Compare(elsewhere(a), elsewhere(b)), cmp.Compare(a.Line, b.Line))
	})
	if r.full() {
		problems = append(problems, Problem{File: r.file, Message: fmt.Sprintf("stopped after %d problems", maxProblems)})
	}
	return problems
}

func child(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

func item(path string, index int) string { return fmt.Sprintf("%s[%d]", path, index) }

func parent(path string) string { return path[:max(0, strings.LastIndexAny(path, ".["))] }

// quote shows a user's text in a message: on one line, and not too long.
func quote(text string) string {
	const maxRunes = 60
	if len([]rune(text)) > maxRunes {
		return fmt.Sprintf("%.*q…", maxRunes, text)
	}
	return fmt.Sprintf("%q", text)
}

// oneOf joins words as "a, b or c".
func oneOf(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
}

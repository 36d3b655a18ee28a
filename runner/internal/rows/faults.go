package rows

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentrun/runner/task"
)

const (
	maxProblems = 100
	maxNotes    = 20
)

// Fault notes a problem.
func (f *File) Fault(line int, message, hint string) {
	problem := task.Problem{File: f.Path, Line: line, Message: message, Hint: hint}
	if f.more() && !slices.Contains(f.problems, problem) { // a fault of a CSV header comes with each row
		f.problems = append(f.problems, problem)
	}
}

// Stop notes a problem that ends the reading.
func (f *File) Stop(line int, message, hint string) {
	f.Fault(line, message, hint)
	f.stopped = true
}

// more is false after Stop, and once there are more problems than Err lists.
func (f *File) more() bool { return !f.stopped && len(f.problems) <= maxProblems }

func (f *File) note(line int, message string) {
	if len(f.Notes) < maxNotes {
		f.Notes = append(f.Notes, fmt.Sprintf("%s:%d: %s", f.Path, line, message))
	}
}

// BindFault notes, at the item's line, the error with which a task has refused its variables.
func (f *File) BindFault(line int, prefix string, err error) {
	problems, located := errors.AsType[task.Problems](err)
	if !located {
		f.Fault(line, err.Error(), "")
	}
	for _, p := range problems {
		if strings.Contains(p.Hint, "--var") {
			p.Hint = "give the item a value for it, or every item one with --var"
		}
		f.Fault(line, prefix+p.Message, p.Hint)
	}
}

// ClaimID reports whether the item has an id, and no earlier item's id has the same key.
func (f *File) ClaimID(line int, id, key string) bool {
	if f.idLines == nil {
		f.idLines = map[string]int{}
	}
	first, taken := f.idLines[key]
	switch {
	case id == "":
		f.Fault(line, "the item has no id", "give it an id, which names its folder")
	case taken:
		f.Fault(line, fmt.Sprintf("duplicate id %q: line %d has it too", id, first), "ids must differ in more than case")
	default:
		f.idLines[key] = line
		return true
	}
	return false
}

// Err returns the problems in the order of the file, or nil.
func (f *File) Err() error {
	if len(f.problems) == 0 {
		return nil
	}
	listed := slices.Clone(f.problems[:min(len(f.problems), maxProblems)])
	slices.SortStableFunc(listed, func(a, b task.Problem) int { return cmp.Compare(a.Line, b.Line) })
	if len(f.problems) > maxProblems {
		more := fmt.Sprintf("it has more problems than these %d", maxProblems)
		listed = append(listed, task.Problem{File: f.Path, Message: more})
	}
	return listed
}

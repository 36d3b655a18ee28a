package rows

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentrun/runner/task"
)

const maxProblems = 100

// Faults collects what is wrong with a file of items. A Sink embeds it for its Fault method.
type Faults struct {
	File     string
	problems task.Problems
	idLines  map[string]int
}

// Fault notes a problem, and reports whether there is room for more.
func (f *Faults) Fault(line int, message, hint string) bool {
	problem := task.Problem{File: f.File, Line: line, Message: message, Hint: hint}
	if f.HasRoom() && !slices.Contains(f.problems, problem) { // a fault of a CSV header comes with each row
		f.problems = append(f.problems, problem)
	}
	return f.HasRoom()
}

// HasRoom is false once there are more problems than Err lists.
func (f *Faults) HasRoom() bool { return len(f.problems) <= maxProblems }

// BindFault notes, at the item's line, the error with which a task has refused its variables.
func (f *Faults) BindFault(line int, prefix string, err error) {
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
func (f *Faults) ClaimID(line int, id, key string) bool {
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
func (f *Faults) Err() error {
	if len(f.problems) == 0 {
		return nil
	}
	listed := slices.Clone(f.problems[:min(len(f.problems), maxProblems)])
	slices.SortStableFunc(listed, func(a, b task.Problem) int { return cmp.Compare(a.Line, b.Line) })
	if !f.HasRoom() {
		more := fmt.Sprintf("it has more problems than these %d", maxProblems)
		listed = append(listed, task.Problem{File: f.File, Message: more})
	}
	return listed
}

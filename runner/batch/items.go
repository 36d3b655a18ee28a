package batch

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"agentrun/internal/spelling"
	"agentrun/runner/internal/rows"
	"agentrun/runner/task"
)

const (
	maxItems    = 100_000
	maxProblems = 100
	maxNotes    = 20
)

// item is a row that can run.
type item struct {
	id       string
	position int               // among all the file's items
	vars     map[string]string // the row's own
	entry    *Entry            // in place of vars, in an evaluation
}

// itemList checks the rows of an items file against the task, and keeps the good ones. It implements rows.Sink.
type itemList struct {
	cfg      *Config
	declared map[string]string // the task's variables, by columnKey
	ignored  map[string]bool   // by columnKey

	items    []item
	lines    map[string]int  // where each id is, by folderKey
	unknown  map[string]bool // the undeclared columns, each of which is told of once
	unused   []string
	notes    []string
	problems task.Problems
}

func newItemList(cfg *Config) *itemList {
	l := &itemList{
		cfg: cfg, declared: map[string]string{}, ignored: map[string]bool{},
		lines: map[string]int{}, unknown: map[string]bool{},
	}
	for _, name := range cfg.Task.Vars() {
		l.declared[columnKey(name)] = name
	}
	for _, name := range cfg.IgnoreColumns {
		l.ignored[columnKey(name)] = true
	}
	return l
}

// columnKey lets the heading "Base ref" name the variable base-ref. No two of a task's variables have one key.
func columnKey(name string) string {
	return strings.ToLower(strings.ReplaceAll(strings.Join(strings.Fields(name), "_"), "-", "_"))
}

func (l *itemList) err() error {
	if len(l.problems) == 0 && len(l.items) == 0 {
		l.Fault(0, "it has no items", "give each item an id, and the task's variables")
	}
	if len(l.problems) == 0 {
		return nil
	}
	located := l.problems[:min(len(l.problems), maxProblems)] // "it has more" stays last
	slices.SortStableFunc(located, func(a, b task.Problem) int { return cmp.Compare(a.Line, b.Line) })
	return l.problems
}

func (l *itemList) IsKey(name string) bool {
	key := columnKey(name)
	return key == "id" || key == "instance_id"
}

func (l *itemList) Note(line int, message string) {
	if len(l.notes) < maxNotes {
		l.notes = append(l.notes, fmt.Sprintf("%s:%d: %s", l.cfg.Items, line, message))
	}
}

func (l *itemList) Fault(line int, message, hint string) bool {
	switch problem := (task.Problem{File: l.cfg.Items, Line: line, Message: message, Hint: hint}); {
	case slices.Contains(l.problems, problem): // a fault of a CSV header comes with each row
	case len(l.problems) < maxProblems:
		l.problems = append(l.problems, problem)
	case len(l.problems) == maxProblems:
		l.problems = append(l.problems,
			task.Problem{File: l.cfg.Items, Message: fmt.Sprintf("it has more problems than these %d", maxProblems)})
	}
	return len(l.problems) <= maxProblems
}

func (l *itemList) Row(row rows.Row) bool {
	if len(l.items) == maxItems {
		l.Fault(row.Line, "there are more items than the limit of 100,000", "split the file")
		return false
	}
	it := item{position: len(l.items), vars: map[string]string{}}
	cells := map[string]rows.Cell{}
	for _, cell := range row.Cells {
		key := columnKey(cell.Name)
		if _, twice := cells[key]; twice && !l.ignored[key] {
			l.Fault(cell.Line, fmt.Sprintf("the column %.60q occurs twice", cell.Name), "keep one")
		}
		cells[key] = cell
		// A clone keeps the rest of the row's text from staying in memory.
		if name := l.declared[key]; name != "" && !cell.Unset && !l.ignored[key] {
			it.vars[name] = strings.Clone(cell.Value)
		}
	}
	idKey := "id"
	_, hasID := cells["id"]
	if _, has := cells["instance_id"]; has && (!hasID || l.cfg.SWEBench) { // SWE-bench's harness knows no other name
		idKey = "instance_id"
	}
	if id := cells[idKey]; !id.Unset {
		it.id = strings.Clone(strings.TrimSpace(id.Value))
	}
	l.checkID(row.Line, it.id)

	misspelt := false
	for _, cell := range row.Cells {
		if key := columnKey(cell.Name); key != idKey && l.declared[key] == "" && !l.ignored[key] {
			misspelt = l.checkUndeclared(cell, cells) || misspelt
		}
	}
	if !misspelt { // or each row would also lack that variable
		l.checkBinding(row.Line, it)
	}
	l.items = append(l.items, it)
	return len(l.problems) <= maxProblems
}

func (l *itemList) checkID(line int, id string) {
	if id == "" {
		l.Fault(line, "the item has no id", "give it an id, which names its folder")
	} else if flaw := idFlaw(id); flaw != "" {
		l.Fault(line, fmt.Sprintf("the id %.60q can't name a folder: %s", id, flaw),
			"letters and digits are safe, with . _ - between them")
	} else if first, taken := l.lines[folderKey(id)]; taken {
		l.Fault(line, fmt.Sprintf("duplicate id %q: line %d has it too", id, first), "ids must differ in more than case")
	} else {
		l.lines[folderKey(id)] = line
	}
}

// checkUndeclared refuses a column that the task has no variable for. SWE-bench rows have many,
// so there it refuses only one that looks like a variable which the row lacks, and reports whether it does.
func (l *itemList) checkUndeclared(cell rows.Cell, cells map[string]rows.Cell) (misspelt bool) {
	var lacking []string
	for _, key := range slices.Sorted(maps.Keys(l.declared)) {
		if _, has := cells[key]; !has {
			lacking = append(lacking, key)
		}
	}
	key := columnKey(cell.Name)
	meant := l.declared[spelling.Nearest(key, lacking)]
	if l.unknown[key] {
		return meant != ""
	}
	message := fmt.Sprintf("the column %.60q is not a variable of the task", cell.Name)
	switch {
	case meant != "":
		l.Fault(cell.Line, message, "did you mean "+meant+"? If not, name it in --ignore-columns")
	case !l.cfg.SWEBench:
		l.Fault(cell.Line, message, "declare it under vars, or name it in --ignore-columns")
	default: // a later row may still lack the variable that this looks like
		if len(l.unused) < maxNotes && !slices.Contains(l.unused, cell.Name) {
			l.unused = append(l.unused, strings.Clone(cell.Name))
		}
		return false
	}
	l.unknown[key] = true
	return meant != ""
}

func (l *itemList) checkBinding(line int, it item) {
	t, err := l.cfg.bind(it)
	if err == nil && l.cfg.Accept != nil {
		err = l.cfg.Accept(t)
	}
	problems, located := errors.AsType[task.Problems](err)
	if err != nil && !located {
		l.Fault(line, err.Error(), "")
	}
	for _, p := range problems {
		if strings.Contains(p.Hint, "--var") {
			p.Hint = "give the item a value for it, or every item one with --var"
		}
		l.Fault(line, p.Message, p.Hint)
	}
}

// bind makes the item's task. An item's own value goes before --var.
func (cfg *Config) bind(it item) (*task.Task, error) {
	if it.entry != nil {
		return it.entry.Task, nil
	}
	opts := cfg.Bind
	opts.Isolate, opts.Vars = true, map[string]string{}
	maps.Copy(opts.Vars, cfg.Bind.Vars)
	maps.Copy(opts.Vars, it.vars)
	return cfg.Task.Bind(opts)
}

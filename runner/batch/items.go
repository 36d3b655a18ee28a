package batch

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"agentrun/internal/spelling"
	"agentrun/runner/internal/rows"
	"agentrun/runner/task"
)

const (
	maxItems  = 100_000
	maxUnused = 20 // the columns that a note names
)

// item is a row that can run.
type item struct {
	id       string
	position int               // among all the file's items
	vars     map[string]string // the row's own
	entry    Entry             // in place of vars, in an evaluation
}

func (it item) evaluated() bool { return it.entry.Task != nil }

// itemList checks the rows of an items file against the task, and keeps the good ones.
type itemList struct {
	rows.File
	cfg      *Config
	declared map[string]string // the task's variables, by rows.ColumnKey
	ignored  map[string]bool   // by rows.ColumnKey

	items   []item
	unknown map[string]bool // the undeclared columns, each of which is told of once
	unused  []string
}

func newItemList(cfg *Config) *itemList {
	l := &itemList{cfg: cfg, declared: map[string]string{}, ignored: map[string]bool{}, unknown: map[string]bool{}}
	l.File = rows.File{Path: cfg.Items, Keys: []string{"id", "instance_id"}, Take: l.add}
	for _, name := range cfg.Task.Vars() {
		l.declared[rows.ColumnKey(name)] = name
	}
	for _, name := range cfg.IgnoreColumns {
		l.ignored[rows.ColumnKey(name)] = true
	}
	return l
}

func (l *itemList) err() error {
	if l.Err() == nil && len(l.items) == 0 {
		l.Fault(0, "it has no items", "give each item an id, and the task's variables")
	}
	return l.Err()
}

func (l *itemList) add(row rows.Row) {
	if len(l.items) == maxItems {
		l.Stop(row.Line, "there are more items than the limit of 100,000", "split the file")
		return
	}
	it := item{position: len(l.items), vars: map[string]string{}}
	cells := map[string]rows.Cell{}
	for _, cell := range row.Cells {
		key := rows.ColumnKey(cell.Name)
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
	if flaw := idFlaw(it.id); flaw != "" && it.id != "" {
		l.Fault(row.Line, fmt.Sprintf("the id %.60q can't name a folder: %s", it.id, flaw),
			"letters and digits are safe, with . _ - between them")
	} else {
		l.ClaimID(row.Line, it.id, folderKey(it.id))
	}

	misspelt := false
	for _, cell := range row.Cells {
		if key := rows.ColumnKey(cell.Name); key != idKey && l.declared[key] == "" && !l.ignored[key] {
			misspelt = l.checkUndeclared(cell, cells) || misspelt
		}
	}
	if !misspelt { // or each row would also lack that variable
		l.checkBinding(row.Line, it)
	}
	l.items = append(l.items, it)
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
	key := rows.ColumnKey(cell.Name)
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
		if len(l.unused) < maxUnused && !slices.Contains(l.unused, cell.Name) {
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
	if err != nil {
		l.BindFault(line, "", err)
	}
}

// bind makes the item's task. An item's own value goes before --var.
func (cfg *Config) bind(it item) (*task.Task, error) {
	if it.evaluated() {
		return it.entry.Task, nil
	}
	opts := cfg.Bind
	opts.Isolate, opts.Vars = true, map[string]string{}
	maps.Copy(opts.Vars, cfg.Bind.Vars)
	maps.Copy(opts.Vars, it.vars)
	return cfg.Task.Bind(opts)
}

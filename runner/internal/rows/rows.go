// Package rows reads a table of text from JSON Lines, JSON, CSV or YAML, and collects what is wrong with it.
// It writes JSON Lines.
package rows

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"agentrun/internal/textfile"
	"agentrun/runner/task"
)

const (
	maxFileBytes = 256 << 20
	maxYAMLBytes = 16 << 20 // its parser holds the whole tree
	maxColumns   = 1000
)

// Row is one record, and the line at which it starts.
type Row struct {
	Line  int
	Cells []Cell
}

// Cell is a named value. Line is where the name stands: in CSV, the header.
type Cell struct {
	Line        int
	Name, Value string
	Unset       bool // null, or an empty CSV cell
}

// File reads a file of items, and collects what is wrong with it.
type File struct {
	Path  string
	Keys  []string  // the columns that may identify a row, by ColumnKey; one of them marks a CSV header
	Take  func(Row) // gets each row
	Notes []string  // tell of what was passed over

	problems task.Problems
	stopped  bool
	idLines  map[string]int
}

// Read passes the file's rows to Take.
func (f *File) Read() {
	text, err := textfile.Read(f.Path, maxFileBytes)
	fault, isNotUTF8 := errors.AsType[*textfile.Error](err)
	switch cause := errors.Unwrap(err); {
	case err == nil:
		f.Parse(text)
	case isNotUTF8:
		f.Fault(fault.Line, fault.Message+": it may be Windows-1252, or another code page",
			`save the file as UTF-8; a spreadsheet calls that "CSV UTF-8"`)
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission):
		f.Fault(0, "can't be read: "+cause.Error(), "")
	default:
		f.Fault(0, "can't be read: "+cause.Error(), "items are JSON Lines, CSV or YAML; save a spreadsheet as CSV")
	}
}

// Parse is Read for UTF-8 text with LF line ends.
func (f *File) Parse(text []byte) {
	begins := func(prefix string) bool { return bytes.HasPrefix(bytes.TrimSpace(text), []byte(prefix)) }
	format := formats[strings.ToLower(filepath.Ext(f.Path))] // a pipe has none, so its start decides
	switch {
	case begins("[") && (format == "json" || format == ""):
		f.parseArray(text)
	case format == "json", format == "" && begins("{"):
		f.parseLines(text)
	case format == "yaml", format == "" && (begins("-") || begins("#")):
		f.parseYAML(text)
	default:
		f.parseCSV(text)
	}
}

var formats = map[string]string{
	".jsonl": "json", ".ndjson": "json", ".json": "json", ".yaml": "yaml", ".yml": "yaml", ".csv": "csv", ".tsv": "csv",
}

var tooWide = fmt.Sprintf("there are more columns than the limit of %d", maxColumns)

// ColumnKey lets the heading "Base ref" name the variable base-ref. No two of a task's variables have one key.
func ColumnKey(name string) string {
	return strings.ToLower(strings.ReplaceAll(strings.Join(strings.Fields(name), "_"), "-", "_"))
}

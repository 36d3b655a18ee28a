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

// Sink takes what a file holds. Reading stops once Row or Fault returns false.
type Sink interface {
	Row(Row) bool
	Fault(line int, message, hint string) bool
	// Note tells of something that was passed over.
	Note(line int, message string)
	// IsKey reports whether a column of this name identifies the rows, and so marks a CSV header.
	IsKey(name string) bool
}

// Read passes the file's rows and faults to sink.
func Read(path string, sink Sink) {
	text, err := textfile.Read(path, maxFileBytes)
	if err == nil {
		Parse(path, text, sink)
		return
	}
	if fault, ok := errors.AsType[*textfile.Error](err); ok {
		sink.Fault(fault.Line, fault.Message+": it may be Windows-1252, or another code page",
			`save the file as UTF-8; a spreadsheet calls that "CSV UTF-8"`)
		return
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	hint := "items are JSON Lines, CSV or YAML; save a spreadsheet as CSV"
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		hint = ""
	}
	sink.Fault(0, "can't be read: "+err.Error(), hint)
}

// Parse is Read for UTF-8 text with LF line ends.
func Parse(name string, text []byte, sink Sink) {
	start := bytes.TrimSpace(text)
	begins := func(prefix string) bool { return bytes.HasPrefix(start, []byte(prefix)) }
	parseJSON := parseLines
	if begins("[") {
		parseJSON = parseArray
	}
	switch strings.ToLower(filepath.Ext(name)) {
	case ".jsonl", ".ndjson", ".json":
		parseJSON(text, sink)
	case ".yaml", ".yml":
		parseYAML(text, sink)
	case ".csv", ".tsv":
		parseCSV(text, sink)
	default: // a pipe, say
		switch {
		case begins("{"), begins("["):
			parseJSON(text, sink)
		case begins("-"), begins("#"):
			parseYAML(text, sink)
		default:
			parseCSV(text, sink)
		}
	}
}

func tooWide(line int, sink Sink) bool {
	return sink.Fault(line, fmt.Sprintf("there are more columns than the limit of %d", maxColumns), "")
}

// ColumnKey lets the heading "Base ref" name the variable base-ref. No two of a task's variables have one key.
func ColumnKey(name string) string {
	return strings.ToLower(strings.ReplaceAll(strings.Join(strings.Fields(name), "_"), "-", "_"))
}

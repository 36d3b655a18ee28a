package rows

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	separators = ",;\t|"
	// headerWithin bounds the search for the header, under a title and empty rows.
	headerWithin = 64 << 10
)

// A table is a CSV file as it is read. Its header shows how it was saved.
type table struct {
	*File
	separator  rune
	padded     bool // a space follows each separator
	headerLine int
	header     []string // less the unnamed columns at its end
}

func (t *table) reader(text []byte) *csv.Reader {
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma, reader.TrimLeadingSpace, reader.FieldsPerRecord = t.separator, t.padded, -1
	return reader
}

func (f *File) parseCSV(text []byte) {
	if len(bytes.TrimSpace(text)) == 0 {
		return
	}
	candidates := separators
	first, _, _ := bytes.Cut(text, []byte("\n"))
	if named, ok := strings.CutPrefix(strings.ToLower(strings.Trim(string(first), `"`)), "sep="); ok && named != "" {
		candidates, text = named[:1], text[len(first):] // the newline stays, for the numbering
	}
	var t table
	for _, separator := range candidates {
		tried := table{File: f, separator: separator}
		if tried.findHeader(text[:min(len(text), headerWithin)]) && (t.headerLine == 0 || tried.headerLine < t.headerLine) {
			t = tried
		}
	}
	if t.headerLine == 0 {
		f.Fault(1, "there is no header row with an id column",
			"name the columns in the first row: id, and the task's variables")
		return
	}

	for reader := t.reader(text); f.more(); {
		record, err := reader.Read()
		switch fault, malformed := errors.AsType[*csv.ParseError](err); {
		case err == nil:
			line, _ := reader.FieldPos(0)
			t.record(line, record)
		case !malformed:
			return
		case fault.StartLine >= t.headerLine:
			f.Fault(fault.StartLine, "a quotation mark is out of place, or never closed",
				`put the whole cell in quotes, and double those inside it: "say ""hi"""`)
		}
	}
}

// findHeader looks for the first row with a key column, and reports whether there is one.
func (t *table) findHeader(text []byte) bool {
	isKey := func(name string) bool { return slices.Contains(t.Keys, ColumnKey(strings.Trim(name, ` "`))) }
	reader := t.reader(text)
	reader.LazyQuotes = true // so that no row is malformed
	for {
		record, err := reader.Read()
		if err != nil {
			return false
		}
		if slices.ContainsFunc(record, isKey) {
			t.headerLine, _ = reader.FieldPos(0)
			t.padded = t.separator != '\t' && len(record) > 1 && strings.HasPrefix(record[1], " ")
			return true
		}
	}
}

func blank(cell string) bool { return strings.TrimSpace(cell) == "" }

func (t *table) record(line int, record []string) {
	filled := slices.DeleteFunc(slices.Clone(record), blank)
	switch {
	case len(filled) == 0:
	case line < t.headerLine && len(filled) <= 2:
		t.note(line, fmt.Sprintf("passed over %.60q, above the header", strings.Join(filled, " ")))
	case line < t.headerLine:
		t.Fault(line, fmt.Sprintf("this row is above the header, which is at line %d", t.headerLine),
			"move it down, or remove it")
	case t.header == nil && len(filled) > maxColumns:
		t.Stop(line, tooWide, "")
	case t.header == nil:
		for t.header = record; blank(t.header[len(t.header)-1]); {
			t.header = t.header[:len(t.header)-1]
		}
	case len(record) < len(t.header):
		t.Fault(line, fmt.Sprintf("the row ends after column %d of the header's %d", len(record), len(t.header)),
			"give it a cell for each column, and put quotes around a cell that has a line break")
	case slices.Equal(record[:len(t.header)], t.header):
		t.note(line, "passed over a repeat of the header")
	default:
		t.row(line, record)
	}
}

func (t *table) row(line int, record []string) {
	row := Row{Line: line}
	for i, value := range record {
		if i < len(t.header) && !blank(t.header[i]) {
			row.Cells = append(row.Cells, Cell{Line: t.headerLine, Name: t.header[i], Value: value, Unset: blank(value)})
		} else if !blank(value) {
			t.Fault(line, fmt.Sprintf("column %d holds %.40q, and has no name in the header", i+1, value),
				"name the column, or put quotes around a cell that holds the separator")
			return
		}
	}
	t.Take(row)
}

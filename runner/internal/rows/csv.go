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

// A dialect is how a file was saved, as its header shows.
type dialect struct {
	separator rune
	padded    bool // a space follows each separator
}

func (d dialect) reader(text []byte) *csv.Reader {
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma, reader.TrimLeadingSpace, reader.FieldsPerRecord = d.separator, d.padded, -1
	return reader
}

func parseCSV(text []byte, sink Sink) {
	if len(bytes.TrimSpace(text)) == 0 {
		return
	}
	candidates := separators
	first, _, _ := bytes.Cut(text, []byte("\n"))
	if named, ok := strings.CutPrefix(strings.ToLower(strings.Trim(string(first), `"`)), "sep="); ok && named != "" {
		candidates, text = named[:1], text[len(first):] // the newline stays, for the numbering
	}
	saved, headerLine := findHeader(text[:min(len(text), headerWithin)], candidates, sink)
	if headerLine == 0 {
		sink.Fault(1, "there is no header row with an id column",
			"name the columns in the first row: id, and the task's variables")
		return
	}

	reader := saved.reader(text)
	t := table{sink: sink, headerLine: headerLine}
	for more := true; more; {
		record, err := reader.Read()
		if fault, ok := errors.AsType[*csv.ParseError](err); ok {
			more = fault.StartLine < headerLine || sink.Fault(fault.StartLine,
				"a quotation mark is out of place, or never closed",
				`put the whole cell in quotes, and double those inside it: "say ""hi"""`)
			continue
		} else if err != nil {
			return
		}
		line, _ := reader.FieldPos(0)
		more = t.take(line, record)
	}
}

// findHeader returns the line of the first row with a key column, or 0.
func findHeader(text []byte, candidates string, sink Sink) (found dialect, headerLine int) {
	for _, separator := range candidates {
		d := dialect{separator: separator}
		reader := d.reader(text)
		reader.LazyQuotes = true
		for {
			record, err := reader.Read()
			if _, malformed := errors.AsType[*csv.ParseError](err); malformed {
				continue
			} else if err != nil {
				break
			}
			if !slices.ContainsFunc(record, func(name string) bool { return sink.IsKey(strings.Trim(name, ` "`)) }) {
				continue
			}
			if line, _ := reader.FieldPos(0); headerLine == 0 || line < headerLine {
				d.padded = separator != '\t' && len(record) > 1 && strings.HasPrefix(record[1], " ")
				found, headerLine = d, line
			}
			break
		}
	}
	return found, headerLine
}

type table struct {
	sink       Sink
	headerLine int
	header     []string // less the unnamed columns at its end
}

func blank(cell string) bool { return strings.TrimSpace(cell) == "" }

func (t *table) take(line int, record []string) bool {
	filled := slices.DeleteFunc(slices.Clone(record), blank)
	switch {
	case len(filled) == 0:
		return true
	case line < t.headerLine && len(filled) <= 2:
		t.sink.Note(line, fmt.Sprintf("passed over %.60q, above the header", strings.Join(filled, " ")))
		return true
	case line < t.headerLine:
		return t.sink.Fault(line, fmt.Sprintf("this row is above the header, which is at line %d", t.headerLine),
			"move it down, or remove it")
	case t.header == nil && len(filled) > maxColumns:
		tooWide(line, t.sink)
		return false
	case t.header == nil:
		for t.header = record; blank(t.header[len(t.header)-1]); {
			t.header = t.header[:len(t.header)-1]
		}
		return true
	case len(record) < len(t.header):
		return t.sink.Fault(line, fmt.Sprintf("the row ends after column %d of the header's %d", len(record), len(t.header)),
			"give it a cell for each column, and put quotes around a cell that has a line break")
	case slices.Equal(record[:len(t.header)], t.header):
		t.sink.Note(line, "passed over a repeat of the header")
		return true
	}

	row := Row{Line: line}
	for i, value := range record {
		if i < len(t.header) && !blank(t.header[i]) {
			row.Cells = append(row.Cells, Cell{Line: t.headerLine, Name: t.header[i], Value: value, Unset: blank(value)})
		} else if !blank(value) {
			return t.sink.Fault(line, fmt.Sprintf("column %d holds %.40q, and has no name in the header", i+1, value),
				"name the column, or put quotes around a cell that holds the separator")
		}
	}
	return t.sink.Row(row)
}

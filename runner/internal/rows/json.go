package rows

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"

	"agentrun/internal/plainjson"
)

const objectHint = `write one object for each item, such as {"id": "a", "issue": "…"}`

func (f *File) parseLines(text []byte) {
	number := 0
	for line := range bytes.Lines(text) {
		number++
		switch line = bytes.TrimSpace(line); {
		case !f.more():
			return
		case json.Valid(line):
			f.object(line, number)
		case len(line) > 0:
			f.Fault(number, "invalid JSON: "+json.Unmarshal(line, new(struct{})).Error(), "each line must be one whole object")
		}
	}
}

func (f *File) parseArray(text []byte) {
	if !json.Valid(text) {
		err := json.Unmarshal(text, new([]struct{}))
		line := 0
		if syntax, ok := err.(*json.SyntaxError); ok { //nolint:errorlint // it is never wrapped
			line = 1 + bytes.Count(text[:max(0, syntax.Offset-1)], []byte("\n"))
		}
		f.Fault(line, "invalid JSON: "+err.Error(), objectHint)
		return
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	_, _ = decoder.Token() // the text is valid, so the decoder can't fail
	for line, counted := 1, 0; decoder.More() && f.more(); {
		var element json.RawMessage
		_ = decoder.Decode(&element)
		start := int(decoder.InputOffset()) - len(element)
		line, counted = line+bytes.Count(text[counted:start], []byte("\n")), start
		f.object(element, line)
	}
}

// object reads valid JSON key by key, as a map would hide a key that occurs twice.
func (f *File) object(text []byte, line int) {
	if text[0] != '{' {
		f.Fault(line, "the item is not a JSON object", objectHint)
		return
	}
	row := Row{Line: line}
	decoder := json.NewDecoder(bytes.NewReader(text))
	_, _ = decoder.Token()
	for decoder.More() {
		if len(row.Cells) == maxColumns {
			f.Fault(line, tooWide, "")
			return
		}
		key, _ := decoder.Token()
		var value json.RawMessage
		_ = decoder.Decode(&value)
		cell := Cell{Line: line, Name: key.(string)}
		switch value[0] {
		case 'n':
			cell.Unset = true
		case '"':
			_ = json.Unmarshal(value, &cell.Value)
		default: // a number keeps its spelling, and a list or an object stays JSON
			var compact bytes.Buffer
			_ = json.Compact(&compact, value)
			cell.Value = compact.String()
		}
		row.Cells = append(row.Cells, cell)
	}
	f.Take(row)
}

// AppendLine writes the row, a struct, as a line of JSON at the end of a file.
func AppendLine(path string, row any) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(plainjson.NewEncoder(file).Encode(row), file.Close())
}

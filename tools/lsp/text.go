package lsp

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const bom = "\xef\xbb\xbf"

// text is a file's content, addressed as a server addresses it. A byte that is
// not UTF-8 reaches the server as U+FFFD, so it counts as one unit, and survives edits.
type text struct {
	content string
	mark    string // its byte order mark, if there is one; servers never see it
	body    string // the rest
	starts  []int  // of each line in body
}

func newText(content string) *text {
	body := strings.TrimPrefix(content, bom)
	t := &text{content: content, mark: content[:len(content)-len(body)], body: body, starts: []int{0}}
	for i := range len(body) {
		if body[i] == '\n' {
			t.starts = append(t.starts, i+1)
		}
	}
	return t
}

// wire is the text for the server. A lone CR becomes a space, since it ends a
// line for some servers and not for others, nor for read_file.
func (t *text) wire() string {
	return strings.NewReplacer("\r\n", "\r\n", "\r", " ").Replace(t.body)
}

// lines counts as read_file does: a final newline begins no line.
func (t *text) lines() int {
	if t.starts[len(t.starts)-1] == len(t.body) {
		return len(t.starts) - 1
	}
	return len(t.starts)
}

// line returns line n, counted from 0, without its ending.
func (t *text) line(n int) string {
	if n < 0 || n >= len(t.starts) {
		return ""
	}
	if n == len(t.starts)-1 {
		return t.body[t.starts[n]:]
	}
	return strings.TrimSuffix(t.body[t.starts[n]:t.starts[n+1]-1], "\r")
}

// position converts a byte index in a line.
func (t *text) position(line, index int) position {
	return position{Line: line, Character: len(utf16.Encode([]rune(t.line(line)[:index])))}
}

// offset converts p to an index in body. As the protocol says, a column past
// the line's end means the end; a line just past the last means the text's end.
func (t *text) offset(p position) (int, error) {
	if p.Line == len(t.starts) && p.Character == 0 {
		return len(t.body), nil
	}
	if p.Line < 0 || p.Line >= len(t.starts) || p.Character < 0 {
		return 0, fmt.Errorf("line %d, column %d is not in the file", p.Line+1, p.Character+1)
	}
	line, units := t.line(p.Line), 0
	for i, r := range line {
		if units == p.Character {
			return t.starts[p.Line] + i, nil
		}
		units += utf16.RuneLen(r)
		if units > p.Character {
			return 0, fmt.Errorf("line %d, column %d is inside a character", p.Line+1, p.Character+1)
		}
	}
	return t.starts[p.Line] + len(line), nil
}

// column returns p's column in characters, counted from 1.
func (t *text) column(p position) int {
	column, units := 1, 0
	for _, r := range t.line(p.Line) {
		units += utf16.RuneLen(r)
		if units > p.Character {
			break
		}
		column++
	}
	return column
}

// apply returns the content with the edits made. They all refer to the text as it is.
func (t *text) apply(edits []textEdit) (string, error) {
	type splice struct {
		start, end int
		text       string
	}
	crlf := len(t.starts) > 1 && strings.Count(t.body, "\r\n") == len(t.starts)-1
	valid := utf8.ValidString(t.body)
	splices := make([]splice, len(edits))
	for i, edit := range edits {
		start, startErr := t.offset(edit.Range.Start)
		end, endErr := t.offset(edit.Range.End)
		if err := cmp.Or(startErr, endErr); err != nil {
			return "", err
		}
		if end < start {
			return "", fmt.Errorf("the edit at line %d ends before it starts", edit.Range.Start.Line+1)
		}
		if !valid && strings.ContainsFunc(edit.NewText, func(r rune) bool { return r >= utf8.RuneSelf }) {
			return "", errors.New("the file is not UTF-8, and the edit would garble it")
		}
		if crlf {
			edit.NewText = strings.ReplaceAll(strings.ReplaceAll(edit.NewText, "\r\n", "\n"), "\n", "\r\n")
		}
		splices[i] = splice{start, end, edit.NewText}
	}
	// Stable, since insertions at one place keep their order.
	slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Or(a.start-b.start, a.end-b.end) })

	var out strings.Builder
	out.WriteString(t.mark)
	done := 0
	for i, s := range splices {
		if s.start < done {
			if s == splices[i-1] {
				continue // a server that sees a file in two builds may repeat itself
			}
			return "", errors.New("two edits overlap")
		}
		out.WriteString(t.body[done:s.start])
		out.WriteString(s.text)
		done = s.end
	}
	out.WriteString(t.body[done:])
	return out.String(), nil
}

package applypatch

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"agentrun/internal/chars"
)

const byteOrderMark = "\uFEFF"

// comparisons are tried in turn, the strictest first. Each gives the part of a line that counts.
var comparisons = []func(string) string{
	withoutEnding,
	func(line string) string { return strings.TrimRight(line, " \t\r\n") },
	strings.TrimSpace,
}

func withoutEnding(line string) string {
	return strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
}

// A form is how a file stores its text. Package textfile is of no use here, since it converts what it reads.
type form struct {
	mark, ending string
	isUTF8       bool
}

func formOf(content string) (form, error) {
	if strings.ContainsRune(content, 0) {
		return form{}, errors.New("it is binary or UTF-16: use edit_file")
	}
	// A file that is all ASCII may still declare another encoding, or shift into ISO-2022-JP.
	enc, _ := chars.Detect([]byte(content))
	f := form{ending: "\n", isUTF8: enc == chars.Bytes && utf8.ValidString(content)}
	f.isUTF8 = f.isUTF8 && !strings.Contains(content, "\x1b$B")
	if strings.HasPrefix(content, byteOrderMark) {
		f.mark = byteOrderMark
	}
	if 2*strings.Count(content, "\r\n") > strings.Count(content, "\n") {
		f.ending = "\r\n"
	}
	return f, nil
}

// check refuses new lines that the file's encoding can't hold.
func (f form) check(hunks []hunk) error {
	for _, h := range hunks {
		for _, line := range h.lines {
			if !f.isUTF8 && strings.HasPrefix(line, "+") && utf8.RuneCountInString(line) != len(line) {
				return errors.New("it is not UTF-8, and the new text is not ASCII: use edit_file")
			}
		}
	}
	return nil
}

// replace returns the hunks' lines, in the form of the content that they replace.
func replace(content string, hunks []hunk) (string, error) {
	f, err := formOf(content)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	for _, h := range hunks {
		for _, line := range h.body() {
			out.WriteString(line[1:] + f.ending)
		}
	}
	return f.mark + strings.TrimPrefix(out.String(), f.mark), f.check(hunks)
}

// update applies hunks to a file's content. The lines that stay keep every byte,
// and new ones get the file's line ending.
func update(content string, hunks []hunk) (string, error) {
	f, err := formOf(content)
	if err != nil {
		return "", err
	}
	content = strings.TrimPrefix(content, f.mark)
	unterminated := content != "" && !strings.HasSuffix(content, "\n")
	if unterminated {
		content += f.ending
	}
	rest := slices.Collect(strings.Lines(content))
	var out []string
	var entered []string // the anchors of the hunk before
	tail := 0            // where in out the context at the end of the hunk before begins
	for _, h := range hunks {
		start, err := h.locate(rest, entered)
		if err != nil { // it may begin in the context that the hunk before ended with
			out, rest = out[:tail], slices.Concat(out[tail:], rest)
			start, err = h.locate(rest, entered)
		}
		entered = h.anchors
		if err != nil {
			return "", err
		}
		out, rest = append(out, rest[:start]...), rest[start:]
		tail = len(out)
		for _, line := range h.body() {
			switch line[0] {
			case ' ':
				out, rest = append(out, rest[0]), rest[1:]
			case '-':
				rest, tail = rest[1:], len(out)
			default:
				out = append(out, line[1:]+f.ending)
				tail = len(out)
			}
		}
	}
	content = strings.Join(append(out, rest...), "")
	if unterminated {
		content = withoutEnding(content)
	}
	return f.mark + content, f.check(hunks)
}

// locate returns where in lines the hunk begins: at the first match after its anchors.
// Those that it shares with the hunk before, such as their class, may lie behind.
func (h hunk) locate(lines, entered []string) (int, error) {
	var old []string
	for _, line := range h.body() {
		if line[0] != '+' {
			old = append(old, line[1:])
		}
	}
	from := 0
	for _, anchor := range h.anchors {
		at := find(lines, []string{anchor}, from)
		if at < 0 { // models often give only the start of the line
			at = slices.IndexFunc(lines[from:], func(line string) bool { return strings.Contains(line, anchor) })
			if at < 0 && len(old) > 0 && slices.Contains(entered, anchor) {
				continue
			}
			if at < 0 {
				return 0, fmt.Errorf("the line after @@ was not found: %s", anchor)
			}
			at += from
		}
		from = at + 1
	}
	switch {
	case len(h.body()) == 0, len(old) == 0 && len(h.anchors) > 0 && !h.atEnd:
		return from, nil
	case len(old) == 0:
		return len(lines), nil
	case h.atEnd:
		from = max(from, len(lines)-len(old))
	}
	at := find(lines, old, from)
	if at < 0 && len(h.anchors) > 0 && from > 0 {
		at = find(lines, old, from-1) // the hunk may repeat its anchor
	}
	if at < 0 {
		return 0, fmt.Errorf("these lines were not found (hunks go in the file's order):\n%s", strings.Join(old, "\n"))
	}
	return at, nil
}

func find(lines, wanted []string, from int) int {
	for _, part := range comparisons {
		same := func(a, b string) bool { return part(a) == part(b) }
		for at := from; at+len(wanted) <= len(lines); at++ {
			if slices.EqualFunc(lines[at:at+len(wanted)], wanted, same) {
				return at
			}
		}
	}
	return -1
}

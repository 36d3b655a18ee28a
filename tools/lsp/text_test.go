package lsp

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"agentrun/internal/secret"
)

var samples = []string{"", "a", "a\n", "🙂é x\r\ny\r\n", bom + "a🙂\nb", "caf\xe9 \xf0\x9f\n", "a\rb\r\r\n\r", bom + bom}

// received is the text as a server holds it: through JSON, and in UTF-16.
func received(t *testing.T, doc *text) []uint16 {
	t.Helper()
	var wire string
	data, _ := json.Marshal(doc.wire())
	if err := json.Unmarshal(data, &wire); err != nil {
		t.Fatal(err)
	}
	return utf16.Encode([]rune(wire))
}

// positionOf counts as the protocol's text says, where CR, LF and CRLF all end a line.
func positionOf(units []uint16, index int) (p position) {
	for i, unit := range units[:index] {
		p.Character++
		if unit == '\n' || unit == '\r' && (i+1 == len(units) || units[i+1] != '\n') {
			p = position{Line: p.Line + 1}
		}
	}
	return p
}

// boundaries lists each place that a position can name, in bytes and in units.
func boundaries(body string) (bytes, units []int) {
	unit := 0
	for i, r := range body {
		if r != '\n' || i == 0 || body[i-1] != '\r' {
			bytes, units = append(bytes, i), append(units, unit)
		}
		unit += utf16.RuneLen(r)
	}
	return append(bytes, len(body)), append(units, unit)
}

func FuzzPositions(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample)
	}
	f.Fuzz(func(t *testing.T, content string) {
		doc := newText(content)
		server := received(t, doc)
		bytes, units := boundaries(doc.body)
		for i, index := range bytes {
			p := positionOf(server, units[i])
			if got, err := doc.offset(p); err != nil || got != index {
				t.Fatalf("offset(%v) = %d, %v; want %d", p, got, err, index)
			}
			inLine := index - doc.starts[p.Line]
			if got := doc.position(p.Line, inLine); got != p {
				t.Fatalf("position of byte %d = %v, want %v", index, got, p)
			}
			if got, want := doc.column(p), utf8.RuneCountInString(doc.line(p.Line)[:inLine])+1; got != want {
				t.Fatalf("column(%v) = %d, want %d", p, got, want)
			}
		}
	})
}

func FuzzEdits(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample, []byte{3, 0, 1, 2})
	}
	f.Fuzz(func(t *testing.T, content string, cuts []byte) {
		doc := newText(content)
		server := received(t, doc)
		bytes, units := boundaries(doc.body)
		var marks []int
		for _, cut := range cuts {
			marks = append(marks, int(cut)%len(bytes))
		}
		slices.Sort(marks)
		marks = slices.Compact(marks)

		insert := "é🙂"
		if !utf8.ValidString(content) {
			insert = "ascii" // All else is refused for such a file, as TestApply shows.
		}
		var edits []textEdit
		want := doc.body
		for i := len(marks) - 2; i >= 0; i -= 2 {
			from, to := marks[i], marks[i+1]
			edits = append(edits, textEdit{span{positionOf(server, units[from]), positionOf(server, units[to])}, insert})
			want = want[:bytes[from]] + insert + want[bytes[to]:]
		}
		if got, err := doc.apply(edits); err != nil || got != doc.mark+want {
			t.Fatalf("apply(%v) = %q, %v; want %q", edits, got, err, doc.mark+want)
		}
	})
}

func FuzzWildEditsSplitNoCharacter(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample, 0, 1, 1, 0, -1)
	}
	f.Fuzz(func(t *testing.T, content string, a, b, c, d, e int) {
		got, err := newText(content).apply([]textEdit{{span{position{a, b}, position{c, d}}, "x"}, {span{position{c, e}, position{c, d}}, "\n"}})
		if err == nil && utf8.ValidString(content) && !utf8.ValidString(got) {
			t.Fatalf("%q became %q", content, got)
		}
	})
}

func FuzzOccurrences(f *testing.F) {
	f.Add("a.b(🙂b, bb)", "b")
	f.Add("x + y", "+")
	f.Fuzz(func(t *testing.T, line, symbol string) {
		if symbol == "" {
			return
		}
		last := -1
		for _, index := range occurrences(line, symbol) {
			if index <= last || index >= len(line) {
				t.Fatalf("index %d after %d", index, last)
			}
			last = index
		}
		if len(occurrences(line+" "+symbol+" ", symbol)) == 0 {
			t.Fatal("a symbol between spaces was not found")
		}
	})
}

func TestApply(t *testing.T) {
	edit := func(line, from, toLine, to int, text string) textEdit {
		return textEdit{span{position{line, from}, position{toLine, to}}, text}
	}
	for name, c := range map[string]struct {
		content       string
		edits         []textEdit
		want, problem string
	}{
		"insertions keep their order": {content: "c", edits: []textEdit{edit(0, 0, 0, 1, "C"), edit(0, 0, 0, 0, "a"), edit(0, 0, 0, 0, "b")}, want: "abC"},
		"new lines follow the file":   {content: "a\r\n", edits: []textEdit{edit(0, 1, 0, 1, "\nb\r\nc")}, want: "a\r\nb\r\nc\r\n"},
		"a column past the end":       {content: "a\r\nb", edits: []textEdit{edit(0, 0, 0, 99, "x")}, want: "x\r\nb"},
		"the whole file":              {content: bom + "a\nb", edits: []textEdit{edit(0, 0, 2, 0, "x")}, want: bom + "x"},
		"a repeated edit":             {content: "ab", edits: []textEdit{edit(0, 0, 0, 1, "x"), edit(0, 0, 0, 1, "x")}, want: "xb"},
		"overlap":                     {content: "abc", edits: []textEdit{edit(0, 0, 0, 2, "x"), edit(0, 1, 0, 3, "y")}, problem: "overlap"},
		"half a pair":                 {content: "🙂", edits: []textEdit{edit(0, 0, 0, 1, "x")}, problem: "inside a character"},
		"backwards":                   {content: "ab", edits: []textEdit{edit(0, 1, 0, 0, "x")}, problem: "ends before"},
		"UTF-8 for a Latin-1 file":    {content: "a\xe9", edits: []textEdit{edit(0, 0, 0, 1, "ü")}, problem: "not UTF-8"},
		"Latin-1 sent back":           {content: "\xe9", edits: []textEdit{edit(0, 0, 0, 1, "\uFFFD")}, problem: "not UTF-8"},
	} {
		got, err := newText(c.content).apply(c.edits)
		if got != c.want || (err == nil) != (c.problem == "") || err != nil && !strings.Contains(err.Error(), c.problem) {
			t.Errorf("%s: got %q, %v; want %q, %q", name, got, err, c.want, c.problem)
		}
	}
}

func TestOccurrences(t *testing.T) {
	for _, c := range []struct {
		line, symbol string
		want         []int
	}{
		{"name names _name éname name", "name", []int{0, 24}},
		{"a.b + c.b", "c.b", []int{8}},
		{"x = f()", "f()", []int{4}},
		{"a <> b", "<>", []int{2}},
	} {
		if got := occurrences(c.line, c.symbol); !slices.Equal(got, c.want) {
			t.Errorf("%q in %q: got %v, want %v", c.symbol, c.line, got, c.want)
		}
	}
}

func TestExcerptShowsNoPartOfASecret(t *testing.T) {
	mask, _ := secret.New(secret.Secret{Name: "KEY", Value: "dummy-first-line\ndummy-second-line"})
	doc := newText("key = `dummy-first-line\ndummy-second-line`\nuse(key)\n")
	for line, want := range []string{"…", "…", "use(key)", "", ""} {
		if got := shownLine(mask, doc, line); got != want {
			t.Errorf("line %d: got %q, want %q", line, got, want)
		}
	}
}

func TestServes(t *testing.T) {
	server := Server{Files: []string{"*.{ts,tsx}", "./scripts/**/*.js"}}
	for name, want := range map[string]bool{"a.ts": true, "src/b.tsx": true, "scripts/x/c.js": true, "src/c.js": false} {
		if server.serves(name) != want {
			t.Errorf("serves(%s) != %v", name, want)
		}
	}
}

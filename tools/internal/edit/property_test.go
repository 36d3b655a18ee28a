package edit

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

type codeLine struct {
	level int
	text  string
}

// block draws lines that are all different, and indented as code is.
func block(t *rapid.T, prefix string, level, atLeast int) []codeLine {
	var lines []codeLine
	for i := range rapid.IntRange(atLeast, 8).Draw(t, "lines") {
		lines = append(lines, codeLine{level, fmt.Sprintf("%s%d(é)", prefix, i)})
		level = max(0, level+rapid.IntRange(-1, 1).Draw(t, "step"))
	}
	return lines
}

func render(lines []codeLine, unit, ending string) string {
	var b strings.Builder
	for _, l := range lines {
		b.WriteString(strings.Repeat(unit, l.level) + l.text + ending)
	}
	return b.String()
}

// The oracle is the same edit made on the lines, and then saved in the file's style.
func TestAnEditInAnyStyleLandsInTheFilesStyle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		units := rapid.SampledFrom([]string{"\t", "  ", "    "})
		fileUnit, modelUnit := units.Draw(t, "file unit"), units.Draw(t, "model unit")
		ending := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending")
		encode := rapid.SampledFrom([]func(string) string{
			strings.Clone, utf16le,
			func(s string) string { return "\ufeff" + s },
			func(s string) string { return strings.ReplaceAll(s, "é", "\xe9") },
		}).Draw(t, "encoding")

		// The quote spans two levels, so that it shows the model's unit.
		level := rapid.IntRange(0, 3).Draw(t, "level")
		quoted := append([]codeLine{{level, "if a {"}}, block(t, "old", level+1, 1)...)
		from := rapid.IntRange(1, len(quoted)).Draw(t, "from")
		to := rapid.IntRange(from, len(quoted)).Draw(t, "to")
		edited := slices.Concat(quoted[:from], block(t, "new", quoted[from-1].level, 0), quoted[to:])
		before, after := block(t, "before", level, 0), block(t, "after", quoted[len(quoted)-1].level, 0)
		if level == 0 {
			before = nil
		}

		file := encode(render(slices.Concat(before, quoted, after), fileUnit, ending))
		want := encode(render(slices.Concat(before, edited, after), fileUnit, ending))
		got, _, err := Apply([]byte(file), render(quoted, modelUnit, "\n"), render(edited, modelUnit, "\n"))
		if err != nil || string(got) != want {
			t.Fatalf("file %q\n got %q, %v\nwant %q", file, got, err, want)
		}
		got, err = Rewrite([]byte(file), render(slices.Concat(before, edited, after), fileUnit, "\n"))
		if err != nil || string(got) != want {
			t.Fatalf("file %q\nrewritten as %q, %v\nwant %q", file, got, err, want)
		}
	})
}

func FuzzApply(f *testing.F) {
	f.Add([]byte("a\r\n\tb \nc\xe9"), "a\n  b", "a\n    x\n")
	f.Add([]byte(utf16le("a\r\nb")), "b\n", "é")
	f.Add([]byte("\xef\xbb\xbfx\r\r\ny"), "\ny", "")
	f.Add([]byte("one two\n"), "two", "three")
	f.Fuzz(func(t *testing.T, file []byte, oldText, newText string) {
		original := bytes.Clone(file)
		if text, ok := Text(file); ok && text != "" && !strings.ContainsAny(text, "\r\ufeff") {
			if same, err := Rewrite(file, text); err != nil || !bytes.Equal(same, file) {
				t.Fatalf("writing the file's own text gave %q, %v", same, err)
			}
		}
		got, applied, err := Apply(file, oldText, newText)
		if !bytes.Equal(file, original) {
			t.Fatal("the input was changed")
		}
		if err != nil {
			return
		}
		if same, _, err := Apply(file, oldText, oldText); err != nil || !bytes.Equal(same, file) {
			t.Fatalf("replacing text with itself gave %q, %v", same, err)
		}
		all := string(file) + oldText + newText
		if plain := !strings.ContainsFunc(all, func(r rune) bool { return r == '\r' || r > '~' }); plain && strings.Contains(string(file), oldText) {
			if want := strings.Replace(string(file), oldText, newText, 1); string(got) != want || applied.Loose {
				t.Fatalf("got %q, want %q", got, want)
			}
			if bytes.Index(file, []byte(oldText)) != bytes.LastIndex(file, []byte(oldText)) {
				t.Fatal("it chose between matches")
			}
		}
	})
}

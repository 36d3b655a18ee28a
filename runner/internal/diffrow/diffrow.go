// Package diffrow reads a git patch line by line, for whoever shows it or points at a line of it.
package diffrow

import (
	"bytes"
	"iter"
	"strconv"
	"strings"
)

// Kind is what a row shows. Its value is its class in the report's pages.
type Kind string

// The Text of a File row is the file's new path. That of the others is the patch's own line.
const (
	File    Kind = "file"
	Note    Kind = "note" // a mode, a rename, binary content
	Hunk    Kind = "hunk"
	Added   Kind = "add"
	Deleted Kind = "del"
	Kept    Kind = "same"
)

// Row is a line of a patch as it is shown. Old and New are 0 where there is no such line.
type Row struct {
	Kind     Kind
	Text     string
	Old, New int
}

// All leaves out the headers that only git needs. It is lazy and never fails:
// a huge or damaged patch still shows its start.
func All(patch []byte) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		var inHunk, inBinary bool
		var oldLine, newLine int
		for raw := range bytes.Lines(patch) {
			row := Row{Kind: Note, Text: strings.TrimSuffix(string(raw), "\n")}
			switch line := row.Text; {
			case strings.HasPrefix(line, "diff --git "):
				inHunk, inBinary = false, false
				row = Row{Kind: File, Text: newPath(strings.TrimPrefix(line, "diff --git "))}
			case inBinary:
				continue
			case strings.HasPrefix(line, "@@ -"):
				inHunk, row.Kind = true, Hunk
				_, after, _ := strings.Cut(line, " +")
				oldLine, newLine = leadingNumber(line[len("@@ -"):]), leadingNumber(after)
			case line == "GIT binary patch":
				inBinary, row.Text = true, "binary content"
			case !inHunk:
				word, _, _ := strings.Cut(line, " ")
				if word == "index" || word == "---" || word == "+++" || word == "similarity" {
					continue
				}
			case strings.HasPrefix(line, "+"):
				row.Kind, row.New = Added, newLine
				newLine++
			case strings.HasPrefix(line, "-"):
				row.Kind, row.Old = Deleted, oldLine
				oldLine++
			case strings.HasPrefix(line, " "):
				row.Kind, row.Old, row.New = Kept, oldLine, newLine
				oldLine, newLine = oldLine+1, newLine+1
			}
			if !yield(row) {
				return
			}
		}
	}
}

// leadingNumber is 0 if s doesn't start with one.
func leadingNumber(s string) int {
	n, _ := strconv.Atoi(s[:len(s)-len(strings.TrimLeft(s, "0123456789"))])
	return n
}

// newPath returns the new path of "a/OLD b/NEW".
func newPath(names string) string {
	if i := strings.LastIndex(names, ` "b/`); i >= 0 {
		if name, err := strconv.Unquote(names[i+1:]); err == nil {
			return name[2:]
		}
	}
	if half := len(names) / 2; half > 2 && names[half:] == " b/"+names[2:half] {
		return names[2:half]
	}
	if _, name, ok := strings.Cut(names, " b/"); ok {
		return name
	}
	return names
}

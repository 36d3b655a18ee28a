package report

import (
	"bytes"
	"iter"
	"strconv"
	"strings"
)

// A rowKind's value is its class in the pages.
type rowKind string

const (
	fileRow    rowKind = "file"
	noteRow    rowKind = "note" // a mode, a rename, binary content
	hunkRow    rowKind = "hunk"
	addedRow   rowKind = "add"
	deletedRow rowKind = "del"
	keptRow    rowKind = "same"
)

// A diffRow is a line of a patch as it is shown. Old and New are 0 where there is no such line.
type diffRow struct {
	Kind     rowKind
	Text     string
	Old, New int
}

// diffRows reads a git patch for display, without the headers that only git
// needs. It is lazy and never fails: a huge or damaged patch still shows its start.
func diffRows(patch []byte) iter.Seq[diffRow] {
	return func(yield func(diffRow) bool) {
		var inHunk, inBinary bool
		var oldLine, newLine int
		for raw := range bytes.Lines(patch) {
			row := diffRow{Kind: noteRow, Text: strings.TrimSuffix(string(raw), "\n")}
			switch line := row.Text; {
			case strings.HasPrefix(line, "diff --git "):
				inHunk, inBinary = false, false
				row = diffRow{Kind: fileRow, Text: diffPath(strings.TrimPrefix(line, "diff --git "))}
			case inBinary:
				continue
			case strings.HasPrefix(line, "@@ -"):
				inHunk, row.Kind = true, hunkRow
				_, after, _ := strings.Cut(line, " +")
				oldLine, newLine = leadingNumber(line[len("@@ -"):]), leadingNumber(after)
			case line == "GIT binary patch":
				inBinary, row.Text = true, "binary content"
			case !inHunk:
				if word, _, _ := strings.Cut(line, " "); word == "index" || word == "---" || word == "+++" || word == "similarity" {
					continue
				}
			case strings.HasPrefix(line, "+"):
				row.Kind, row.New = addedRow, newLine
				newLine++
			case strings.HasPrefix(line, "-"):
				row.Kind, row.Old = deletedRow, oldLine
				oldLine++
			case strings.HasPrefix(line, " "):
				row.Kind, row.Old, row.New = keptRow, oldLine, newLine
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

// diffPath returns the new path of "a/OLD b/NEW".
func diffPath(names string) string {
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

package forge

import (
	"fmt"
	"strconv"
	"strings"
)

// Diff is what a pull request changes, as the forge shows it.
type Diff struct {
	files map[string]fileDiff // by their new paths
	// The commits that it compares. Only GitLab needs more than head.
	head, base, start string
}

type fileDiff struct{ oldPath, hunks string }

// Changes reports whether the diff changes a file whose path ends in name, which may be relative to a subfolder.
func (d Diff) Changes(name string) bool {
	for path, file := range d.files {
		if strings.HasSuffix("/"+path, "/"+name) || strings.HasSuffix("/"+file.oldPath, "/"+name) {
			return true
		}
	}
	return false
}

// Line is a line of a file's new version that a Diff shows.
type Line struct {
	Path   string
	Number int
	Text   string
	// Twins counts the earlier lines in the file's diff that have the same text.
	Twins int

	oldPath   string
	oldNumber int // 0 for an added line
}

// Line finds a line, which may be an added one or context.
func (d Diff) Line(path string, number int) (Line, bool) {
	file := d.files[path]
	seen := map[string]int{}
	before, after := 0, 0 // the numbers of the next lines
	for row := range strings.Lines(file.hunks) {
		if strings.HasPrefix(row, "@@ ") {
			before, after = hunkStart(row, " -"), hunkStart(row, " +")
			continue
		}
		text := strings.TrimRight(row[1:], "\r\n")
		line := Line{Path: path, Number: after, Text: text, Twins: seen[text], oldPath: file.oldPath}
		switch {
		case after == 0 || row[0] == '\\':
			continue
		case row[0] == '-':
			before++
			continue
		case row[0] != '+':
			line.oldNumber = before
			before++
		}
		if after == number {
			return line, true
		}
		after++
		seen[text]++
	}
	return Line{}, false
}

func hunkStart(header, side string) (start int) {
	_, rest, _ := strings.Cut(header, side)
	_, _ = fmt.Sscanf(rest, "%d", &start) // a hunk that can't be read has no lines
	return start
}

// splitDiff takes git's diff of many files apart.
func splitDiff(diff string) map[string]fileDiff {
	files := map[string]fileDiff{}
	for section := range strings.SplitSeq(diff, "\ndiff --git ") {
		header, hunks, _ := strings.Cut(section, "\n@@ ")
		_, name, named := strings.Cut(header, "\n+++ ")
		name = strings.TrimSuffix(name, "\t") // it follows a name that has a space
		if unquoted, err := strconv.Unquote(name); err == nil {
			name = unquoted
		}
		if path, ok := strings.CutPrefix(name, "b/"); named && ok {
			files[path] = fileDiff{hunks: "@@ " + hunks}
		}
	}
	return files
}

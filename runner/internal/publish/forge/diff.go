package forge

import (
	"strings"

	"agentrun/runner/internal/diffrow"
)

// Diff is what a pull request changes, as the forge shows it.
type Diff struct {
	files map[string]fileDiff // by their new paths
	// The commits that it compares. Only GitLab needs more than head.
	head, base, start string
}

type fileDiff struct {
	oldPath string // only GitLab gives it, and needs it back
	hunks   []byte
}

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
	for row := range diffrow.All(file.hunks) {
		if row.New == 0 {
			continue
		}
		text := strings.TrimRight(row.Text[1:], "\r")
		if row.New == number {
			return Line{path, number, text, seen[text], file.oldPath, row.Old}, true
		}
		seen[text]++
	}
	return Line{}, false
}

// splitDiff takes git's diff of many files apart.
func splitDiff(diff string) map[string]fileDiff {
	files, path := map[string]fileDiff{}, ""
	for row := range diffrow.All([]byte(diff)) {
		if row.Kind == diffrow.File {
			path, files[row.Text] = row.Text, fileDiff{}
		} else {
			files[path] = fileDiff{hunks: append(files[path].hunks, row.Text+"\n"...)}
		}
	}
	return files
}

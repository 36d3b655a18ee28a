package edit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"agentrun/internal/chars"
)

// In Python or YAML, a line at the wrong depth is often valid and means
// something else. These find the edits whose depth can't be told.

// inPlace reports whether each new line stands for an old one, at its depth.
func inPlace(lines []line, oldLines []string) bool {
	return !slices.ContainsFunc(lines, func(l line) bool { return !l.kept && trim(l.text) != "" }) ||
		slices.EqualFunc(lines, oldLines, func(l line, old string) bool { return indentOf(l.text) == indentOf(old) })
}

// contradicts reports whether the old text nests its lines otherwise than the
// file does. first may be a line whose indentation the model left out.
func (in *indenter) contradicts(first anchor) bool {
	depth := func(indent string) int { return columns(indent, in.modelUnit) }
	sorted := slices.Clone(in.anchors)
	slices.SortFunc(sorted, func(a, b anchor) int { return depth(a.model) - depth(b.model) })
	for i, a := range sorted[1:] {
		if b := sorted[i]; cmp.Compare(depth(a.model), depth(b.model)) != cmp.Compare(depth(a.file), depth(b.file)) {
			return true
		}
	}
	outer := sorted[0]
	return first.model == "" && outer.model == "" && outer.file != "" && outer.file != first.file
}

// readsBothWays reports whether, after one line quoted without its indentation,
// the next could be indented from that line or from the margin.
func readsBothWays(only anchor, newLines []string) bool {
	next, ok := nextIndent(newLines)
	return ok && only.model == "" && columns(next, usualUnit) >= columns(only.file, usualUnit)
}

// misjudgesDepth reports whether an exact match of one line starts within that
// line's indentation, while the lines added to it take no account of the rest.
func misjudgesDepth(oldText string, newLines []string, text string, at span) bool {
	unquoted := text[strings.LastIndexByte(text[:at.start], '\n')+1 : at.start]
	next, ok := nextIndent(newLines)
	if !ok || unquoted == "" || trim(unquoted) != "" || strings.Contains(strings.TrimRight(oldText, blanks+"\n"), "\n") {
		return false
	}
	opensBlock := strings.HasSuffix(trim(newLines[0]), ":")
	return (indentOf(oldText) != "" || opensBlock) && len(next) < len(unquoted+indentOf(newLines[0]))
}

// nextIndent is that of the first line, after the first, that has any text.
func nextIndent(lines []string) (string, bool) {
	for _, l := range lines[1:] {
		if trim(l) != "" {
			return indentOf(l), true
		}
	}
	return "", false
}

func unclearDepth(text string, at span) error {
	return fmt.Errorf("old_text matches at line %d, but its indentation is not the file's, so the depth of the new "+
		"lines would be a guess. Copy whole lines with their indentation into old_text, and indent new_text to fit. "+
		"That line is:\n%s", lineAt(text, at.start), chars.Head(lineOf(text, at.start), 200))
}

// lineOf returns the line that holds the offset.
func lineOf(text string, offset int) string {
	line, _, _ := strings.Cut(text[strings.LastIndexByte(text[:offset], '\n')+1:], "\n")
	return line
}

package edit

import (
	"cmp"
	"slices"
	"strings"

	"agentrun/internal/xslices"
)

// anchor pairs a line's indentation in the old text with that in the file.
type anchor struct {
	line        int
	model, file string
}

// indenter translates the model's indentation into the file's.
type indenter struct {
	anchors   []anchor
	fileUnit  string // one level in the file
	modelUnit int    // one level in the model's text, in columns
}

const usualUnit = 4

// reindent rewrites the changed lines of a loose match in the file's style.
// It returns false if their depth would be a guess.
func reindent(lines []line, oldLines []string, text string, at span) bool {
	fileLines := strings.Split(text[at.start:at.end], "\n")
	startsLine := at.start == 0 || text[at.start-1] == '\n'
	var in indenter
	differs := false
	for i, old := range oldLines {
		if trim(old) != "" && (i > 0 || startsLine) {
			a := anchor{i, indentOf(old), indentOf(fileLines[i])}
			in.anchors, differs = append(in.anchors, a), differs || a.model != a.file
		}
	}
	if !differs {
		return true
	}
	in.fileUnit = fileUnit(text, in.anchors)

	// Models often start quoting after the first line's indentation. That line
	// then says little about the others.
	all, first := in.anchors, in.anchors[0]
	modelLines := xslices.Map(lines, func(l line) string { return l.text })
	bareStart := first.line == 0 && first.model == "" && first.file != "" && len(all) > 1
	if bareStart {
		in.anchors, modelLines = all[1:], modelLines[1:]
	}
	in.modelUnit = in.findModelUnit(all, modelLines)
	if !inPlace(lines, oldLines) && (in.contradicts(first) || len(all) == 1 && readsBothWays(first, modelLines)) {
		return false
	}

	for j, l := range lines {
		indent := indentOf(l.text)
		switch {
		case l.kept, j == 0 && !startsLine:
		case l.text == indent && (indent == "" || j < len(lines)-1 || at.end == len(text) || text[at.end] == '\n'):
			lines[j].text = "" // a blank line, and not the indentation of what follows the match
		case j == 0 && bareStart && indent == "":
			lines[j].text = first.file + l.text
		default:
			translated, ok := in.translate(indent, l.old)
			if !ok {
				return false
			}
			lines[j].text = translated + l.text[len(indent):]
		}
	}
	return true
}

// fileUnit goes by the matched lines, and by the whole file if they aren't indented.
func fileUnit(text string, anchors []anchor) string {
	tabs := strings.Count(text, "\n\t") > strings.Count(text, "\n  ")
	for _, a := range anchors {
		if a.file != "" {
			tabs = a.file[0] == '\t'
			break
		}
	}
	if tabs {
		return "\t"
	}
	return strings.Repeat(" ", cmp.Or(commonStep(strings.Split(text, "\n")), usualUnit))
}

// commonStep returns the most frequent change of indentation from line to
// line, in spaces, among those that can be a level. It is 0 if there is none.
func commonStep(lines []string) int {
	var count [9]int
	previous := -1
	for _, l := range lines {
		if indent := indentOf(l); trim(l) != "" && !strings.Contains(indent, "\t") {
			if step := abs(len(indent) - previous); previous >= 0 && step < len(count) {
				count[step]++
			}
			previous = len(indent)
		}
	}
	best, most := 0, 0
	for _, step := range []int{2, 4, 3, 8} {
		if count[step] > most {
			best, most = step, count[step]
		}
	}
	return best
}

// findModelUnit takes the best evidence there is: two anchors, the steps in the
// new text, and then a single anchor, as if the model had shifted nothing.
func (in *indenter) findModelUnit(all []anchor, modelLines []string) int {
	if unit := cmp.Or(in.unitBetween(in.anchors), commonStep(modelLines)); unit > 0 {
		return unit
	}
	if unit := in.unitBetween(append(slices.Clip(all), anchor{})); unit > 1 {
		return unit
	}
	return usualUnit
}

func (in *indenter) unitBetween(anchors []anchor) int {
	a := anchors[0]
	for _, b := range anchors[1:] {
		if strings.Contains(a.model+b.model, "\t") {
			return usualUnit
		}
		levels := strings.Count(b.file, in.fileUnit) - strings.Count(a.file, in.fileUnit)
		if spaces := len(b.model) - len(a.model); levels*spaces > 0 && spaces%levels == 0 {
			return spaces / levels
		}
	}
	return 0
}

// translate starts from the anchor nearest in depth, and then in place. It
// fails for a line that would lie left of the margin.
func (in *indenter) translate(indent string, near int) (string, bool) {
	depth := columns(indent, in.modelUnit)
	best, gap := anchor{}, 0
	for i, a := range in.anchors {
		g := depth - columns(a.model, in.modelUnit)
		if i == 0 || abs(g) < abs(gap) || abs(g) == abs(gap) && abs(a.line-near) < abs(best.line-near) {
			best, gap = a, g
		}
	}
	if gap == 0 {
		return best.file, true
	}
	levels, spaces := gap/in.modelUnit, gap%in.modelUnit
	if spaces < 0 {
		levels, spaces = levels-1, spaces+in.modelUnit
	}
	if in.fileUnit != "\t" {
		unit := len(in.fileUnit)
		width := columns(best.file, unit) + levels*unit + spaces
		return strings.Repeat(" ", max(0, width)), width >= 0
	}
	width := columns(best.file, in.modelUnit) + gap
	if width < 0 {
		return "", false
	}
	return strings.Repeat("\t", width/in.modelUnit) + strings.Repeat(" ", width%in.modelUnit), true
}

func columns(indent string, tab int) int {
	return len(indent) + strings.Count(indent, "\t")*(tab-1)
}

func abs(n int) int { return max(n, -n) }

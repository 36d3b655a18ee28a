package edit

import "slices"

// line is a line of the new text.
type line struct {
	text string
	old  int  // the line of the old text that it repeats, replaces or follows
	kept bool // it repeats that line, so the file's own bytes stay
}

// maxAlignCells bounds the table of the longest common subsequence. Past it,
// the changed middle of an edit counts as rewritten.
const maxAlignCells = 4 << 20

// align finds the lines that an edit only quotes as context.
func align(oldLines, newLines []string) []line {
	lines := make([]line, len(newLines))
	keep := func(i, j int) { lines[j].old, lines[j].kept = i, true }

	start, oldEnd, newEnd := 0, len(oldLines), len(newLines)
	for ; start < min(oldEnd, newEnd) && oldLines[start] == newLines[start]; start++ {
		keep(start, start)
	}
	for start < min(oldEnd, newEnd) && oldLines[oldEnd-1] == newLines[newEnd-1] {
		oldEnd, newEnd = oldEnd-1, newEnd-1
		keep(oldEnd, newEnd)
	}
	commonLines(oldLines[start:oldEnd], newLines[start:newEnd], func(i, j int) { keep(start+i, start+j) })

	// A changed line takes the place of the next old line that nothing repeats.
	repeated := make([]bool, len(oldLines))
	for _, l := range lines {
		repeated[l.old] = repeated[l.old] || l.kept
	}
	previous := -1
	for j := range lines {
		lines[j].text = newLines[j]
		switch {
		case lines[j].kept:
			previous = lines[j].old
		case previous+1 < len(oldLines) && !repeated[previous+1]:
			previous++
		}
		lines[j].old = max(previous, 0)
	}
	return lines
}

// commonLines reports the pairs of a longest common subsequence.
func commonLines(a, b []string, pair func(i, j int)) {
	width := len(b) + 1
	if len(a)*width > maxAlignCells {
		return
	}
	longest := make([]int32, (len(a)+1)*width)
	for i := range slices.Backward(a) {
		for j := range slices.Backward(b) {
			if a[i] == b[j] {
				longest[i*width+j] = longest[(i+1)*width+j+1] + 1
			} else {
				longest[i*width+j] = max(longest[(i+1)*width+j], longest[i*width+j+1])
			}
		}
	}
	for i, j := 0, 0; i < len(a) && j < len(b); {
		switch {
		case a[i] == b[j]:
			pair(i, j)
			i, j = i+1, j+1
		case longest[(i+1)*width+j] >= longest[i*width+j+1]:
			i++
		default:
			j++
		}
	}
}

package edit

import (
	"strings"

	"agentrun/internal/patch"
)

// line is a line of the new text.
type line struct {
	text string
	old  int  // the line of the old text that it repeats, replaces or follows
	kept bool // it repeats that line, so the file's own bytes stay
}

// align finds the lines that an edit only quotes as context.
func align(oldText, newText string) []line {
	newLines := strings.Split(newText, "\n")
	lines, repeated := make([]line, len(newLines)), make([]bool, strings.Count(oldText, "\n")+1)
	patch.Shared([]byte(oldText+"\n"), []byte(newText+"\n"), func(i, j int) {
		lines[j].old, lines[j].kept, repeated[i] = i, true, true
	})

	// A changed line takes the place of the next old line that nothing repeats.
	previous := -1
	for j := range lines {
		lines[j].text = newLines[j]
		switch {
		case lines[j].kept:
			previous = lines[j].old
		case previous+1 < len(repeated) && !repeated[previous+1]:
			previous++
		}
		lines[j].old = max(previous, 0)
	}
	return lines
}

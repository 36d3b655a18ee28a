package edit

import "strings"

// span is a range of a document's text. A match has as many lines as the old text.
type span struct{ start, end int }

// maxMatches is where counting stops.
const maxMatches = 1000

// findExact counts overlapping matches too: choosing among them would be a guess.
func findExact(text, old string) []span {
	var spans []span
	for from := 0; from <= len(text) && len(spans) < maxMatches; {
		i := strings.Index(text[from:], old)
		if i < 0 {
			break
		}
		spans = append(spans, span{from + i, from + i + len(old)})
		from += i + 1
	}
	return spans
}

const blanks = " \t\r"

func trim(s string) string { return strings.Trim(s, blanks) }

func indentOf(s string) string { return s[:len(s)-len(strings.TrimLeft(s, " \t"))] }

// findLoose ignores the white space at both ends of each line. It looks for
// whole lines first, and then lets the old text start and end within a line.
func findLoose(text, old string) []span {
	if strings.TrimSpace(old) == "" {
		return nil
	}
	lines, want := strings.Split(text, "\n"), strings.Split(old, "\n")
	for _, partial := range []bool{false, true} {
		var spans []span
		offset := 0
		for i := 0; i+len(want) <= len(lines) && len(spans) < maxMatches; i++ {
			if at, ok := matchLines(lines[i:i+len(want)], want, partial); ok {
				spans = append(spans, span{offset + at.start, offset + at.end})
			}
			offset += len(lines[i]) + 1
		}
		if len(spans) > 0 {
			return spans
		}
	}
	return nil
}

// matchLines returns the match within lines, counted from the first one's start.
func matchLines(lines, want []string, partial bool) (span, bool) {
	var at span
	last := len(want) - 1
	for i, have := range lines {
		w, end := trim(want[i]), len(have)
		switch {
		case i == 0 && want[i] == "": // the old text starts with a line break
			at.start = len(have)
		case i == last && want[i] == "": // or ends with one
			end = 0
		case trim(have) == w:
		case i == last && w == "":
			end = len(indentOf(have))
		case partial && i == last && strings.HasPrefix(have[len(indentOf(have)):], w):
			rest := have[len(indentOf(have))+len(w):]
			if !strings.HasSuffix(want[i], w) {
				rest = strings.TrimLeft(rest, blanks)
			}
			end -= len(rest)
		case partial && i == 0 && last > 0 && indentOf(want[0]) == "" && strings.HasSuffix(trim(have), w):
			at.start = len(strings.TrimRight(have, blanks)) - len(w)
		default:
			return span{}, false
		}
		at.end += end
		if i < last {
			at.end++
		}
	}
	return at, true
}

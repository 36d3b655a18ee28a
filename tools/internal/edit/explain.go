package edit

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"agentrun/internal/excerpt"
)

const (
	maxListed      = 20   // matches shown
	maxQuoted      = 30   // lines of the nearest text
	maxQuotedBytes = 400  // of each line
	maxShownWhole  = 1500 // bytes of a file
)

func manyMatches(text string, spans []span) error {
	var b strings.Builder
	if len(spans) == maxMatches {
		fmt.Fprintf(&b, "old_text matches at least %d places", maxMatches)
	} else {
		fmt.Fprintf(&b, "old_text matches %d places", len(spans))
	}
	b.WriteString(". Add neighbouring lines to old_text and new_text until it matches only one:")
	previous := 0
	for _, at := range spans[:min(len(spans), maxListed)] {
		start := at.end - len(strings.TrimLeft(text[at.start:at.end], blanks+"\n"))
		if n := lineAt(text, start); n != previous {
			fmt.Fprintf(&b, "\nline %d: %s", n, quote(lineOf(text, start)))
			previous = n
		}
	}
	return errors.New(b.String())
}

func noMatch(text, oldText, newText string) error {
	var b strings.Builder
	b.WriteString("old_text is not in the file.")
	spans := findExact(text, newText)
	if len(spans) == 1 && len(trim(newText)) >= 8 && !strings.Contains(oldText, newText) {
		fmt.Fprintf(&b, " new_text is, at line %d: the edit may have been made already.", lineAt(text, spans[0].start))
	}
	lines, want := strings.Split(strings.TrimSuffix(text, "\n"), "\n"), strings.Split(strings.Trim(oldText, "\n"), "\n")
	want = want[:min(len(want), maxQuoted)]
	start, ok := nearest(lines, want)
	decomposed := norm.NFD.String(oldText)
	if !ok && !strings.Contains(text, decomposed) {
		start, ok = lookalike(lines, want[0])
	}
	if !ok {
		b.WriteString(" Nothing in it is similar. Read the file, and copy old_text from it exactly.")
		if strings.Contains(text, decomposed) {
			fmt.Fprintf(&b, " The file has it with separate accents or letter parts: %+q.", quote(decomposed))
		}
		return errors.New(b.String() + wholeIfShort(text))
	}
	end := min(start+len(want), len(lines))
	fmt.Fprintf(&b, " Copy it exactly. The nearest text starts at line %d:", start+1)
	for _, line := range lines[start:end] {
		b.WriteString("\n" + quote(line))
	}
	for i, line := range lines[start:end] {
		if mismatch := unseenMismatch(line, want[i]); mismatch != "" {
			fmt.Fprintf(&b, "\nThe difference is hard to see: line %d %s.", start+i+1, mismatch)
			return errors.New(b.String())
		}
	}
	if end-start < len(lines) {
		b.WriteString(wholeIfShort(text))
	}
	return errors.New(b.String())
}

// wholeIfShort shows a short file. A small model edits without reading, and goes on guessing until it sees the text.
func wholeIfShort(text string) string {
	if text == "" || len(text) > maxShownWhole {
		return ""
	}
	return "\n\nThe whole file is:\n" + strings.TrimSuffix(text, "\n")
}

// lookalike returns the first line that seems to the eye to hold the text. A few words of a long line are not near it.
func lookalike(lines []string, text string) (int, bool) {
	lookalikes := strings.NewReplacer("‘", "'", "’", "'", "“", `"`, "”", `"`, "–", "-", "\u200b", "", "\u00ad", "")
	seen := func(s string) string { return lookalikes.Replace(norm.NFKC.String(s)) }
	exact, alike := trim(text), seen(trim(text))
	i := slices.IndexFunc(lines, func(line string) bool {
		return !strings.Contains(line, exact) && strings.Contains(seen(line), alike)
	})
	return i, i >= 0
}

// unseenMismatch spells out where a line and its quote part, if that is at a
// character which looks like another, or like nothing: a no-break space, a
// curly quote, a combining accent. The quote may be only a part of the line.
func unseenMismatch(line, quoted string) string {
	const shown = 4 // characters on each side
	have, want := []rune(quote(trim(line))), []rune(quote(trim(quoted)))
	from, common := 0, 0
	for start := range have {
		n := 0
		for start+n < len(have) && n < len(want) && have[start+n] == want[n] {
			n++
		}
		if n > common {
			from, common = start, n
		}
	}
	at := from + common
	odd := func(text []rune, i int) bool { return i < len(text) && (text[i] < ' ' || text[i] > '~') }
	if common == len(want) && (at == len(have) || unicode.IsGraphic(have[at]) && !unicode.IsMark(have[at])) {
		return "" // the quote is whole
	}
	if !odd(have, at) && !odd(want, common) {
		return ""
	}
	around := func(text []rune, i int) string { return string(text[i-min(common, shown) : min(i+shown, len(text))]) }
	return fmt.Sprintf("has %+q where old_text has %+q", around(have, at), around(want, common))
}

func quote(line string) string { return excerpt.Head(line, maxQuotedBytes) }

// nearest returns where the lines most like want start, by shared pairs of bytes.
func nearest(lines, want []string) (start int, ok bool) {
	scores, perfect := make([]float64, len(lines)), 0.0
	for i, w := range want {
		w = trim(w)
		if len(w) < 2 {
			continue
		}
		var pairs [1 << 16]bool
		for k := 1; k < len(w); k++ {
			pairs[int(w[k-1])<<8|int(w[k])] = true
		}
		size := float64(len(w) - 1)
		perfect += size
		for j := i; j < len(lines); j++ {
			l, shared := trim(lines[j]), 0.0
			for k := 1; k < len(l); k++ {
				if pairs[int(l[k-1])<<8|int(l[k])] {
					shared++
				}
			}
			scores[j-i] += size * 2 * min(shared, size) / (size + float64(max(len(l)-1, 0)))
		}
	}
	start = slices.Index(scores, slices.Max(scores))
	return start, scores[start] > perfect/4
}

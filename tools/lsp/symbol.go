package lsp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"agentrun/internal/excerpt"
	"agentrun/internal/secret"
	"agentrun/internal/spelling"
)

// maxCompared bounds the requests that one crowded line can cause.
const maxCompared = 16

// symbolInput names a place as a model can: it counts lines well, and columns badly.
type symbolInput struct {
	Path       string `json:"path"`
	Line       int    `json:"line" jsonschema:"counted from 1"`
	Symbol     string `json:"symbol" jsonschema:"the name as written on that line"`
	Occurrence int    `json:"occurrence,omitempty" jsonschema:"which one, from 1, if the line has the name more than once"`
}

// locate finds the symbol. Several of the name on the line need no choice if
// they are all the same thing, as in n = n + 1.
func (s *session) locate(ctx context.Context, doc *document, in symbolInput) (position, error) {
	symbol := strings.TrimSpace(in.Symbol)
	if symbol == "" {
		return position{}, errors.New("symbol is empty; give the name as it is written on the line")
	}
	if in.Line < 1 || in.Line > doc.lines() {
		return position{}, fmt.Errorf("%s has no line %d: it has %s%s",
			doc.name, in.Line, spelling.Count(doc.lines(), "line"), nearestLineHint(doc.text, symbol, in.Line))
	}
	found := occurrences(doc.line(in.Line-1), symbol)
	shown := shownLine(s.w.Masker(), doc.text, in.Line-1)
	switch {
	case len(found) == 0:
		return position{}, fmt.Errorf("%q is not on line %d of %s, which reads %q%s",
			symbol, in.Line, doc.name, shown, nearestLineHint(doc.text, symbol, in.Line))
	case in.Occurrence < 0 || in.Occurrence > len(found):
		return position{}, fmt.Errorf("there is no occurrence %d: line %d of %s has %q %s",
			in.Occurrence, in.Line, doc.name, symbol, spelling.Count(len(found), "time"))
	case in.Occurrence > 0 || len(found) == 1:
		return doc.position(in.Line-1, found[max(in.Occurrence, 1)-1]), nil
	}

	ambiguous := fmt.Errorf("line %d of %s has %q %d times, and they may be different things: %q. "+
		"Call again with occurrence set to 1 for the first, 2 for the second, and so on",
		in.Line, doc.name, symbol, len(found), shown)
	if len(found) > maxCompared {
		return position{}, ambiguous
	}
	var chosen position
	var meaning locations
	for _, index := range found {
		at := doc.position(in.Line-1, index)
		var defined locations
		err := s.call(ctx, "textDocument/definition", documentParams{Document: doc.id(), Position: &at}, &defined)
		if _, refused := errors.AsType[*serverError](err); err != nil && !refused {
			return position{}, err
		}
		switch {
		case len(defined) == 0: // a word in a comment or a string
		case meaning == nil:
			chosen, meaning = at, defined
		case !slices.Equal(meaning, defined):
			return position{}, ambiguous
		}
	}
	if meaning == nil {
		return position{}, ambiguous
	}
	return chosen, nil
}

// occurrences returns where symbol stands in line as a whole word. For a
// qualified name such as fmt.Println, each index is that of the last part.
func occurrences(line, symbol string) []int {
	lastPart, end := lastWord(symbol)
	first, _ := utf8.DecodeRuneInString(symbol)
	var found []int
	for from := 0; ; {
		i := strings.Index(line[from:], symbol)
		if i < 0 {
			return found
		}
		i += from
		before, _ := utf8.DecodeLastRuneInString(line[:i])
		after, _ := utf8.DecodeRuneInString(line[i+len(symbol):])
		if inWord(before) && inWord(first) || inWord(after) && end == len(symbol) {
			from = i + 1
			continue
		}
		found, from = append(found, i+lastPart), i+len(symbol)
	}
}

func lastWord(symbol string) (from, to int) {
	to = len(strings.TrimRightFunc(symbol, func(r rune) bool { return !inWord(r) }))
	return len(strings.TrimRightFunc(symbol[:to], inWord)), to
}

func inWord(r rune) bool {
	return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}

// nearestLineHint names the line with the symbol that is nearest to the one given.
func nearestLineHint(t *text, symbol string, near int) string {
	near = min(max(near, 1), t.lines())
	for distance := range t.lines() {
		for _, n := range [...]int{near - distance, near + distance} {
			if len(occurrences(t.line(n-1), symbol)) > 0 {
				return fmt.Sprintf(". The nearest line with %q is %d", symbol, n)
			}
		}
	}
	return fmt.Sprintf(". No line of the file has %q", symbol)
}

// shownLine returns line n, counted from 0, fit to show. It masks before it cuts,
// since the masker would not know half a secret.
func shownLine(mask *secret.Masker, t *text, n int) string {
	const limit = 240
	line := strings.TrimSpace(mask.String(t.line(n)))
	if reach := mask.MaxLen(); line != "" && reach > 0 {
		around := t.body[max(t.starts[n]-reach, 0):min(t.starts[n]+len(t.line(n))+reach, len(t.body))]
		if !strings.Contains(mask.String(around), line) {
			return "…" // a secret of several lines begins or ends here
		}
	}
	return strings.ToValidUTF8(excerpt.Head(line, limit), "\uFFFD")
}

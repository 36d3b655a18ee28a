// Package edit replaces text in a file's content. It forgives line endings and
// indentation, never chooses between matches, and keeps every untouched byte.
package edit

import (
	"errors"
	"strings"
)

// Applied says where and how an edit went in.
type Applied struct {
	Line  int  // where the match starts, from 1
	Loose bool // it matched only with the white space around lines ignored
}

// Apply replaces the one occurrence of oldText in content. Its errors are
// written for the model.
func Apply(content []byte, oldText, newText string) ([]byte, Applied, error) {
	doc, err := parse(content)
	if err != nil {
		return nil, Applied{}, err
	}
	oldText, newText = doc.normalise(oldText), doc.normalise(newText)
	if oldText == "" && doc.text != "" {
		return nil, Applied{}, errors.New("old_text is empty. " +
			"To insert, put a neighbouring line in old_text, and that line with the addition in new_text")
	}

	spans, loose := findExact(doc.text, oldText), false
	if len(spans) == 0 {
		spans, loose = findLoose(doc.text, oldText), true
	}
	if len(spans) == 0 && strings.HasSuffix(oldText, "\n") {
		// The file's last line may lack the newline that the model gave it.
		last := strings.TrimSuffix(oldText, "\n")
		if ends := findLoose(doc.text, last); len(ends) > 0 && ends[len(ends)-1].end == len(doc.text) {
			spans, oldText, newText = ends[len(ends)-1:], last, strings.TrimSuffix(newText, "\n")
		}
	}
	switch {
	case len(spans) == 0:
		return nil, Applied{}, noMatch(doc.text, oldText, newText)
	case len(spans) > 1:
		return nil, Applied{}, manyMatches(doc.text, spans)
	}

	at := spans[0]
	oldLines, newLines := strings.Split(oldText, "\n"), strings.Split(newText, "\n")
	lines := align(oldText, newText)
	if loose && !reindent(lines, oldLines, doc.text, at) || !loose && misjudgesDepth(oldText, newLines, doc.text, at) {
		return nil, Applied{}, unclearDepth(doc.text, at)
	}
	edited, err := doc.replace(at, lines)
	return edited, Applied{Line: lineAt(doc.text, at.start), Loose: loose}, err
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

package shell

import "strings"

// Word is one argument.
type Word struct {
	Text   string
	splits bool
}

// Known reports whether the word has no holes.
func (w Word) Known() bool { return !strings.Contains(w.Text, hole) }

// MayVanish reports whether the word may turn out to be no argument at all.
func (w Word) MayVanish() bool { return w.splits && strings.Trim(w.Text, hole) == "" }

// Parse resolves plain words only.
func Parse(text, _, _ string) Line {
	if strings.ContainsAny(text, "|&;<>`$(){}\\'\"*?[~=\n") {
		return Line{Unresolved: []Unresolved{{Text: text, Reason: "not plain words"}}}
	}
	c := Command{Text: text}
	for field := range strings.FieldsSeq(text) {
		c.Args = append(c.Args, Word{Text: field})
	}
	return Line{Commands: []Command{c}}
}

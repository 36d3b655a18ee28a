// Package search finds the lines that match a regular expression, in many files at once.
//
// A lazily built DFA decides each line, because package regexp is too slow for a tree:
// BenchmarkMatch compares the two.
package search

import (
	"bytes"
	"errors"
	"fmt"
	"regexp/syntax"
)

const (
	maxPatternBytes = 8 << 10
	maxInstructions = 20_000
)

// Pattern is a compiled regular expression, in the syntax of package regexp.
type Pattern struct{ prog *syntax.Prog }

// Compile parses expr, which is matched against one line at a time.
func Compile(expr string, caseSensitive bool) (*Pattern, error) {
	if len(expr) > maxPatternBytes {
		return nil, fmt.Errorf("it is over %d bytes long", maxPatternBytes)
	}
	flags := syntax.Perl
	if !caseSensitive {
		flags |= syntax.FoldCase
	}
	re, err := syntax.Parse(expr, flags)
	if err != nil {
		return nil, err
	}
	prog, err := syntax.Compile(re.Simplify())
	if err != nil {
		return nil, err
	}
	if len(prog.Inst) > maxInstructions {
		return nil, errors.New("it repeats too much")
	}
	return &Pattern{prog: prog}, nil
}

// scan returns the first limit lines that match, without their Path.
func (d *dfa) scan(data []byte, limit int) (matches []Match) {
	number := 0
	for line := range bytes.Lines(data) {
		number++
		line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
		if end := d.match(line); end >= 0 {
			matches = append(matches, Match{Line: number, Text: cutLine(line, end)})
		}
		if len(matches) == limit {
			break
		}
	}
	return matches
}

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

// scan calls found, until it returns false, with each matching line less its
// ending, and the offset in it at which the earliest match ends.
func (d *dfa) scan(data []byte, found func(number int, line []byte, end int) bool) {
	number := 0
	for line := range bytes.Lines(data) {
		number++
		line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
		if end := d.match(line); end >= 0 && !found(number, line, end) {
			return
		}
	}
}

// Package search finds the lines that match a regular expression, in many
// files at once. Literals that every match must hold rule out most lines, and
// a lazily built DFA decides the rest: package regexp is too slow for a tree.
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
type Pattern struct {
	prog   *syntax.Prog
	filter *filter // nil if no literals are required
}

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
	re = re.Simplify()
	prog, err := syntax.Compile(re)
	if err != nil {
		return nil, err
	}
	if len(prog.Inst) > maxInstructions {
		return nil, errors.New("it repeats too much")
	}
	return &Pattern{prog: prog, filter: newFilter(re)}, nil
}

// scanner holds what one goroutine reuses from file to file.
type scanner struct {
	dfa    *dfa
	finder *finder
}

func (p *Pattern) newScanner() *scanner {
	s := &scanner{dfa: newDFA(p.prog)}
	if p.filter != nil {
		s.finder = &finder{filter: p.filter, next: make([]int, len(p.filter.literals))}
	}
	return s
}

// scan calls found, until it returns false, with each matching line less its
// ending, and the offset in it at which the earliest match ends.
func (s *scanner) scan(data []byte, found func(number int, line []byte, end int) bool) {
	if s.finder != nil {
		s.finder.reset(data)
	}
	number, counted := 1, 0
	for start := 0; start < len(data); {
		if s.finder != nil {
			hit := s.finder.find(start)
			if hit < 0 {
				return
			}
			start += bytes.LastIndexByte(data[start:hit], '\n') + 1
		}
		line := data[start:]
		if i := bytes.IndexByte(line, '\n'); i >= 0 {
			line = line[:i]
		}
		next := start + len(line) + 1
		if n := len(line); n > 0 && line[n-1] == '\r' {
			line = line[:n-1]
		}
		if end := s.dfa.match(line); end >= 0 {
			number, counted = number+bytes.Count(data[counted:start], []byte{'\n'}), start
			if !found(number, line, end) {
				return
			}
		}
		start = next
	}
}

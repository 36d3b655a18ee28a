package search

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"

	"agentrun/internal/chars"
)

// maxStates and maxEdges bound a DFA to a few megabytes. Past them it starts afresh.
const (
	maxStates = 2000
	maxEdges  = 100_000
)

// edge stands for the start or the end of a line, as in syntax.EmptyOpContext.
const edge rune = -1

// state is the set of instructions that wait for the next character.
type state struct {
	// ascii is the hot path. It is nil beyond ASCII, for a step not yet taken,
	// and for one that decides the line, so the loop makes one test a byte.
	ascii    [256]*state
	others   map[rune]*state
	atEnd    *state
	waiting  []uint32
	previous rune // edge, or a stand-in for the last character's class: assertions need no more
}

// dfa says whether a line matches. It belongs to one goroutine.
type dfa struct {
	prog            *syntax.Prog
	anchored        bool
	states          map[string]*state
	edges           int
	start           *state
	matched, failed *state
	seen            []bool
}

func newDFA(prog *syntax.Prog) *dfa {
	d := &dfa{
		prog:     prog,
		anchored: prog.StartCond()&(syntax.EmptyBeginText|syntax.EmptyBeginLine) != 0,
		matched:  new(state),
		failed:   new(state),
		seen:     make([]bool, len(prog.Inst)),
	}
	d.forget()
	return d
}

func (d *dfa) forget() {
	d.states, d.edges, d.start = map[string]*state{}, 0, &state{previous: edge}
}

// match returns the offset at which the earliest match ends, or -1.
func (d *dfa) match(line []byte) int {
	s := d.start
	for i := 0; i < len(line); {
		if next := s.ascii[line[i]]; next != nil {
			s = next
			i++
			continue
		}
		r, size := chars.Bytes.DecodeRune(line[i:])
		switch s = d.follow(s, r); s {
		case d.matched:
			return i
		case d.failed:
			return -1
		}
		i += size
	}
	if s.atEnd == nil {
		s.atEnd = d.step(s, edge)
	}
	if s.atEnd == d.matched {
		return len(line)
	}
	return -1
}

func (d *dfa) follow(s *state, r rune) *state {
	if next := s.others[r]; next != nil {
		return next
	}
	if len(d.states) > maxStates || d.edges > maxEdges {
		d.forget()
	}
	next := d.step(s, r)
	if r < utf8.RuneSelf && next != d.matched && next != d.failed {
		s.ascii[r] = next
		return next
	}
	if s.others == nil {
		s.others = map[rune]*state{}
	}
	s.others[r] = next
	d.edges++
	return next
}

// step runs the program from s, and from its start, over the character r.
func (d *dfa) step(s *state, r rune) *state {
	holds := syntax.EmptyOpContext(s.previous, r)
	clear(d.seen)
	var waiting []uint32
	for stack := append(slices.Clone(s.waiting), uint32(d.prog.Start)); len(stack) > 0; {
		pc := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if d.seen[pc] {
			continue
		}
		d.seen[pc] = true
		switch inst := &d.prog.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return d.matched
		case syntax.InstAlt, syntax.InstAltMatch:
			stack = append(stack, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			stack = append(stack, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^holds == 0 {
				stack = append(stack, inst.Out)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if r != edge && inst.MatchRune(r) {
				waiting = append(waiting, inst.Out)
			}
		}
	}
	if r == edge || d.anchored && len(waiting) == 0 {
		return d.failed
	}
	return d.intern(waiting, syntax.IsWordChar(r))
}

func (d *dfa) intern(waiting []uint32, afterWord bool) *state {
	slices.Sort(waiting)
	waiting = slices.Compact(waiting)
	key := []byte{' '}
	if afterWord {
		key[0] = 'a'
	}
	for _, pc := range waiting {
		key = binary.LittleEndian.AppendUint32(key, pc)
	}
	s := d.states[string(key)]
	if s == nil {
		s = &state{waiting: waiting, previous: rune(key[0])}
		d.states[string(key)] = s
	}
	return s
}

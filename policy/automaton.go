package policy

import (
	"regexp/syntax"
	"slices"
	"unicode/utf8"

	"agentrun/policy/internal/shell"
)

// Gaps are the places in a command's text that are only known at run time.
const (
	gap      = rune(shell.Hole) // any text
	wordsGap = '\uE001'         // nothing, or a space and any text
	edge     = -1               // before the start or after the end
)

// An automaton is a regular expression that matches whole texts with gaps, which package regexp can't do.
type automaton struct{ prog *syntax.Prog }

func newAutomaton(expr string) (automaton, error) {
	re, err := syntax.Parse(expr, syntax.Perl|syntax.DotNL)
	if err != nil {
		return automaton{}, err
	}
	prog, err := syntax.Compile(re.Simplify())
	return automaton{prog}, err
}

// mayMatch reports whether the text matches for some filling of its gaps.
func (a automaton) mayMatch(text string) bool { return a.run(text, true) }

// mustMatch reports whether the text matches with each gap falling within a ".*".
func (a automaton) mustMatch(text string) bool { return a.run(text, false) }

// run steps through the text with every state that the expression can be in. With anyFilling a gap may stand for
// whatever helps the match. Without it, only a ".*" gets past a gap.
func (a automaton) run(text string, anyFilling bool) bool {
	seen := make([]bool, len(a.prog.Inst))
	states, waiting := []uint32{uint32(a.prog.Start)}, []uint32(nil)
	for before := rune(edge); len(states) > 0; {
		r, size := utf8.DecodeRuneInString(text)
		if size == 0 {
			r = edge
		}
		flags := assertions(before, r, anyFilling)
		waiting = a.follow(waiting[:0], states, flags, false, seen)
		switch {
		case r == edge:
			return slices.ContainsFunc(waiting, func(pc uint32) bool { return a.prog.Inst[pc].Op == syntax.InstMatch })
		case r == gap && anyFilling:
			states = a.follow(nil, waiting, flags, true, seen)
		case r == wordsGap && anyFilling:
			states = append(a.follow(nil, a.step(nil, waiting, ' '), flags, true, seen), waiting...)
		case r == gap:
			states = slices.DeleteFunc(append(states[:0], waiting...), func(pc uint32) bool { return !a.isStar(pc, seen) })
			states = a.step(states[:0], states, ' ')
		default:
			states = a.step(states[:0], waiting, r)
		}
		before, text = r, text[size:]
	}
	return false
}

// assertions returns which of ^, $ and \b hold between two characters.
func assertions(before, after rune, anyFilling bool) syntax.EmptyOp {
	flags := syntax.EmptyOpContext(before, after)
	if before != gap && before != wordsGap && after != gap && after != wordsGap {
		return flags
	}
	const inner = syntax.EmptyWordBoundary | syntax.EmptyNoWordBoundary
	if anyFilling {
		return flags | inner | syntax.EmptyBeginLine | syntax.EmptyEndLine
	}
	return flags &^ inner
}

// follow appends the states that can be reached without reading a character, or with skip, by reading any.
// They include the assertions on the way, which may yet hold after a gap.
func (a automaton) follow(out, from []uint32, flags syntax.EmptyOp, skip bool, seen []bool) []uint32 {
	clear(seen)
	for _, pc := range from {
		out = a.visit(out, pc, flags, skip, seen)
	}
	return out
}

func (a automaton) visit(out []uint32, pc uint32, flags syntax.EmptyOp, skip bool, seen []bool) []uint32 {
	for !seen[pc] {
		seen[pc] = true
		inst := &a.prog.Inst[pc]
		switch inst.Op {
		case syntax.InstAlt, syntax.InstAltMatch:
			out = a.visit(out, inst.Arg, flags, skip, seen)
		case syntax.InstCapture, syntax.InstNop:
		case syntax.InstEmptyWidth:
			out = append(out, pc)
			if syntax.EmptyOp(inst.Arg)&^flags != 0 {
				return out
			}
		case syntax.InstMatch, syntax.InstFail:
			return append(out, pc)
		default:
			out = append(out, pc)
			if !skip {
				return out
			}
		}
		pc = inst.Out
	}
	return out
}

// step appends the states that reading r leads to.
func (a automaton) step(out, from []uint32, r rune) []uint32 {
	for _, pc := range from {
		switch inst := &a.prog.Inst[pc]; inst.Op {
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if inst.MatchRune(r) {
				out = append(out, inst.Out)
			}
		}
	}
	return out
}

// isStar reports whether the state reads any character and can then do so again.
func (a automaton) isStar(pc uint32, seen []bool) bool {
	inst := &a.prog.Inst[pc]
	return inst.Op == syntax.InstRuneAny && slices.Contains(a.follow(nil, []uint32{inst.Out}, 0, false, seen), pc)
}

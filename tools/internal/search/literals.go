package search

import (
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// Each literal costs a pass over the file; past this many, the DFA alone is faster.
const maxLiterals = 8

// The only characters beyond ASCII that fold to it. Spelling them out in each
// literal would double the set for every k and s, so they are sought alone.
const kelvin, longS = '\u212a', '\u017f'

// filter is a set of literals, one of which every matching line holds.
type filter struct {
	literals []literal
	lower    bool // they are to be sought in text with ASCII in lower case
}

func newFilter(re *syntax.Regexp) *filter {
	f := &filter{lower: foldsCase(re)}
	set, _ := f.analyse(re)
	if worth(set) <= 0 {
		return nil
	}
	for _, text := range set {
		f.literals = append(f.literals, newLiteral(text))
	}
	for letter, r := range map[string]rune{"k": kelvin, "s": longS} {
		if f.lower && strings.Contains(strings.Join(set, ""), letter) {
			f.literals = append(f.literals, newLiteral(string(r)))
		}
	}
	return f
}

func foldsCase(re *syntax.Regexp) bool {
	return re.Op == syntax.OpLiteral && re.Flags&syntax.FoldCase != 0 || slices.ContainsFunc(re.Sub, foldsCase)
}

// analyse returns strings of which every match of re holds one, or nil. If
// exact, every match is one of them.
func (f *filter) analyse(re *syntax.Regexp) (set []string, exact bool) {
	switch re.Op {
	case syntax.OpEmptyMatch, syntax.OpBeginLine, syntax.OpEndLine, syntax.OpBeginText, syntax.OpEndText,
		syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		return []string{""}, true
	case syntax.OpLiteral:
		return sequence(len(re.Rune), func(i int) ([]string, bool) {
			runes := []rune{re.Rune[i]}
			for r := unicode.SimpleFold(runes[0]); re.Flags&syntax.FoldCase != 0 && r != runes[0]; r = unicode.SimpleFold(r) {
				runes = append(runes, r)
			}
			return f.spellings(runes)
		})
	case syntax.OpCharClass:
		var runes []rune
		for i := 0; i < len(re.Rune); i += 2 {
			for r := re.Rune[i]; r <= re.Rune[i+1]; r++ {
				if runes = append(runes, r); len(runes) > maxLiterals {
					return nil, false
				}
			}
		}
		return f.spellings(runes)
	case syntax.OpCapture:
		return f.analyse(re.Sub[0])
	case syntax.OpPlus:
		set, _ = f.analyse(re.Sub[0])
		return set, false
	case syntax.OpConcat:
		return sequence(len(re.Sub), func(i int) ([]string, bool) { return f.analyse(re.Sub[i]) })
	case syntax.OpAlternate:
		exact = true
		for _, sub := range re.Sub {
			part, partExact := f.analyse(sub)
			if set, exact = append(set, part...), exact && partExact; part == nil || len(set) > maxLiterals {
				return nil, false
			}
		}
		return set, exact
	}
	return nil, false
}

// spellings returns the bytes that may stand for any of runes in the searched text.
func (f *filter) spellings(runes []rune) (set []string, exact bool) {
	for _, r := range runes {
		switch {
		case r == utf8.RuneError: // it stands for many byte sequences
			return nil, false
		case f.lower && r == kelvin:
			r = 'k'
		case f.lower && r == longS:
			r = 's'
		case f.lower && r < utf8.RuneSelf:
			r = unicode.ToLower(r)
		}
		set = append(set, string(r))
		if b, ok := charmap.Windows1252.EncodeRune(r); ok {
			set = append(set, string([]byte{b}))
		}
	}
	slices.Sort(set)
	if set = slices.Compact(set); len(set) == 0 || len(set) > maxLiterals {
		return nil, false
	}
	return set, true
}

// sequence joins runs of exact parts, and returns the best run or part.
func sequence(n int, part func(i int) ([]string, bool)) (best []string, exact bool) {
	run := []string{""}
	exact = true
	consider := func(set []string) {
		if exact = false; worth(set) > worth(best) {
			best = set
		}
	}
	for i := range n {
		switch set, partExact := part(i); {
		case !partExact:
			consider(run)
			consider(set)
			run = []string{""}
		case len(run)*len(set) > maxLiterals:
			consider(run)
			run = set
		default:
			var product []string
			for _, head := range run {
				for _, tail := range set {
					product = append(product, head+tail)
				}
			}
			run = product
		}
	}
	if exact {
		return run, true
	}
	consider(run)
	return best, false
}

// worth rates a set by its weakest literal, and then by how few it has.
func worth(set []string) int {
	if len(set) == 0 {
		return 0
	}
	weakest := 400
	for _, text := range set {
		sum := 0
		for i := range len(text) {
			sum += 10 + rarity(text[i])
		}
		weakest = min(weakest, sum)
	}
	return weakest - 15 - 2*len(set)
}

// rarity guesses how seldom source code holds a byte: 0 for the most common.
func rarity(b byte) int {
	const common = " e\tt\xd0\xd1\xc3rnaiosl0cdu,p.f()m_/=hg\"1b"
	if i := strings.IndexByte(common, b); i >= 0 {
		return i
	}
	if 'a' <= b && b <= 'y' && b != 'j' && b != 'q' {
		return len(common)
	}
	return len(common) + 5
}

package secret

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// A gap is text between two characters of a secret that a terminal, a browser or one of agentrun's own reports
// leaves out: a colour code, an invisible character, a backslash that quotes. The reader would see the secret
// whole, so it is masked with its gaps. Reports can then tidy a stored log without knowing the secrets.

// maxGap bounds one gap, and so how much of a stream is held back.
const maxGap = 4 << 10

const (
	escape     = '\x1b'
	jsonEscape = `\u001b`
)

// mayStartGap is true of the first byte of every gap, and of every kind of space but the plain one.
func mayStartGap(c byte) bool { return c < ' ' || c == '\\' || c == '\x7f' || c >= 0xc2 }

// gapLen measures the gap that s starts with, if any. rest is the part of the secret that is still to be matched.
// ended says that more text could change the answer.
func gapLen[T text](s T, rest string) (length int, ended bool) {
	if s[0] == escape {
		return sequenceLen(s, 1, rest[0])
	}
	if s[0] == '\\' {
		return backslashLen(s, rest)
	}
	r, size, whole := firstRune(s)
	if !whole {
		return 0, true
	}
	if invisible(r) && !strings.HasPrefix(rest, string(r)) {
		return size, false
	}
	return 0, false
}

// backslashLen measures a colour code as JSON spells it, or a backslash that quotes punctuation.
func backslashLen[T text](s T, rest string) (length int, ended bool) {
	head := string(s[:min(len(s), len(jsonEscape))])
	switch {
	case rest[0] == '\\':
		return 0, false
	case strings.EqualFold(head, jsonEscape):
		return sequenceLen(s, len(jsonEscape), rest[0])
	case strings.EqualFold(head, jsonEscape[:len(head)]):
		return 0, true
	case s[1] == '\\' || s[1] == rest[0] && !unicode.IsLetter(rune(s[1])):
		return 1, false
	}
	return 0, false
}

// sequenceLen measures an escape sequence, whose escape character ends at start. Programs disagree on
// whether an unusual sequence takes the next byte along, so that byte stays if it is the one that is wanted.
// Of an unfinished sequence only the escape character counts.
func sequenceLen[T text](s T, start int, wanted byte) (length int, ended bool) {
	if start == len(s) {
		return start, true
	}
	end := start + 1
	skip := func(goesOn func(c byte) bool) bool {
		for end < len(s) && end <= maxGap && goesOn(s[end]) {
			end++
		}
		return end < len(s)
	}
	switch kind := s[start]; {
	case kind == '[': // a colour, or a move of the cursor
		if !skip(func(c byte) bool { return c >= '0' && c <= '?' }) {
			return start, true
		}
		if s[end] >= '@' && s[end] <= '~' {
			return end + 1, false
		}
	case kind == ']': // a link or a title, up to a bell or the next sequence
		if !skip(func(c byte) bool { return c != '\a' && c != escape && c != '\n' }) {
			return start, true
		}
		if s[end] == '\a' {
			return end + 1, false
		}
		if s[end] == escape && end+1 == len(s) {
			return start, true
		}
		if s[end] == escape && s[end+1] == '\\' {
			return end + 2, false
		}
	case kind == wanted || kind <= ' ' || kind > '~':
	case kind < '0': // a character set, as in the "ESC ( B" of tput
		if end == len(s) {
			return start, true
		}
		return end + 1, false
	default:
		return end, false
	}
	return start, false
}

// spaceLen measures the white space character that s starts with, if any.
func spaceLen[T text](s T) (length int, ended bool) {
	r, size, whole := firstRune(s)
	if whole && unicode.IsSpace(r) {
		return size, false
	}
	return 0, !whole
}

func firstRune[T text](s T) (r rune, size int, whole bool) {
	head := string(s[:min(len(s), utf8.UTFMax)])
	r, size = utf8.DecodeRuneInString(head)
	return r, size, utf8.FullRuneInString(head)
}

func invisible(r rune) bool {
	return r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector)
}

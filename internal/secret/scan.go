package secret

type text interface{ string | []byte }

// pairSet holds the first two bytes of every form, so that one pass over a text serves them all.
type pairSet [1 << 16 / 64]uint64

func (s *pairSet) add(a, b byte) {
	pair := uint(a)<<8 | uint(b)
	s[pair/64] |= 1 << (pair % 64)
}

func (s *pairSet) addStart(f form) {
	s.add(f.text[0], f.text[1])
	for c := range 256 {
		if mayStartGap(byte(c)) {
			s.add(f.text[0], byte(c))
		}
	}
}

// nextStart returns the offset of the first pair in the set, or else of the last byte.
func nextStart[T text](starts *pairSet, s T) int {
	pair := uint16(s[0])
	for i := 1; i < len(s); i++ {
		pair = pair<<8 | uint16(s[i])
		if starts[pair/64]&(1<<(pair%64)) != 0 {
			return i - 1
		}
	}
	return len(s) - 1
}

// A cursor is what a scan remembers of the text before: overlapping secrets must both go whole.
type cursor struct {
	covered int    // so many bytes at the start of the text are already behind a mask
	mask    string // that mask
}

// scan passes emit each stretch of plain text with the form that follows it, or nil at the end.
// Unless the text is final, it stops where a secret might be starting, and returns that offset.
func scan[T text](t *table, c *cursor, s T, final bool, emit func(plain T, f *form)) int {
	i := 0
	for ; i < len(s); i++ {
		i += nextStart(&t.starts, s[i:])
		f, length, cut := longest(t.forms, s[i:], final)
		if cut && !final {
			break
		}
		if f == nil || i+length <= c.covered {
			continue
		}
		if i >= c.covered || f.mask != c.mask {
			emit(s[min(c.covered, i):i], f)
		}
		c.covered, c.mask = i+length, f.mask
	}
	emit(s[min(c.covered, i):i], nil)
	c.covered = max(c.covered-i, 0)
	return i
}

// longest returns the longest form that s starts with, and whether s ends in the middle of one.
func longest[T text](forms []form, s T, final bool) (best *form, length int, cut bool) {
	for i := range forms {
		f := &forms[i]
		if f.text[0] != s[0] {
			continue
		}
		n, ended := match(f, s, final)
		cut = cut || ended
		if n > length {
			best, length = f, n
		}
	}
	return best, length, cut
}

// match returns how many bytes of s the form takes up, or 0 and whether s ended too early to tell.
// In a final text, what is cut short is no gap.
func match[T text](f *form, s T, final bool) (length int, ended bool) {
	at, gap := 1, 0
	for i := 1; i < len(f.text); {
		if at >= len(s) {
			return 0, true
		}
		n, taken, ended := 0, false, false
		if c := s[at]; mayStartGap(c) || c == ' ' {
			n, taken, ended = matchLoosely(f, i, s[at:])
		}
		switch {
		case ended && !final:
			return 0, true
		case n > 0 && !taken && gap+n <= maxGap:
			at, gap = at+n, gap+n
		case taken:
			at, gap, i = at+n, 0, i+1
		case s[at] == f.text[i]:
			at, gap, i = at+1, 0, i+1
		default:
			return 0, false
		}
	}
	return at, false
}

// matchLoosely measures a gap or a space at the start of s. taken says that it stands for the form's byte i, and is not
// just skipped. Reports put text on one line, so a space in a secret stands for any amount of white space.
func matchLoosely[T text](f *form, i int, s T) (length int, taken, ended bool) {
	space, ended := spaceLen(s)
	switch {
	case space > 0 && f.text[i] == ' ':
		return space, true, false
	case s[0] == f.text[i] && (space > 0 || s[0] == escape):
		return 0, false, false
	case space > 0 && f.text[i-1] == ' ', s[0] == '\n' && f.wrapped:
		return space, false, false
	case ended:
		return 0, false, true
	}
	length, ended = gapLen(s, f.text[i:])
	return length, false, ended
}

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
	if f.wrapped {
		s.add(f.text[0], '\r')
		s.add(f.text[0], '\n')
	}
}

// nextStart returns the offset of the first pair in the set, or else of the last byte.
func nextStart[T text](starts *pairSet, s T) int {
	pair := uint16(s[0])
	for i := 1; i < len(s); i++ {
		if pair = pair<<8 | uint16(s[i]); starts[pair/64]&(1<<(pair%64)) != 0 {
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
func scan[T text](m *Masker, c *cursor, s T, final bool, emit func(plain T, f *form)) int {
	i := 0
	for ; i < len(s); i++ {
		i += nextStart(&m.starts, s[i:])
		f, length, cut := longest(m.forms, s[i:])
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
func longest[T text](forms []form, s T) (best *form, length int, cut bool) {
	for i := range forms {
		f := &forms[i]
		if f.text[0] != s[0] {
			continue
		}
		n, ended := match(f, s)
		cut = cut || ended
		if n > length {
			best, length = f, n
		}
	}
	return best, length, cut
}

// match returns how many bytes of s the form takes up, or 0 and whether s ended too early to tell.
func match[T text](f *form, s T) (length int, ended bool) {
	at := 1
	for i := 1; i < len(f.text); i++ {
		if f.wrapped {
			if at < len(s) && s[at] == '\r' {
				at++
			}
			if at < len(s) && s[at] == '\n' {
				at++
			}
		}
		if at == len(s) {
			return 0, true
		}
		if s[at] != f.text[i] {
			return 0, false
		}
		at++
	}
	return at, false
}

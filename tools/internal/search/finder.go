package search

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// literal is a string to seek by its rarest byte, which IndexByte finds with SIMD.
type literal struct {
	text []byte
	rare int
}

func newLiteral(text string) literal {
	l := literal{text: []byte(text)}
	for i, b := range l.text {
		if rarity(b) > rarity(l.text[l.rare]) {
			l.rare = i
		}
	}
	return l
}

// index returns the first occurrence at or after from, or len(data).
func (l literal) index(data []byte, from int) int {
	for at, misses := from, 0; at+len(l.text) <= len(data); at++ {
		if misses++; misses > 8+(at-from)/16 { // the byte is not rare here
			if i := bytes.Index(data[at:], l.text); i >= 0 {
				return at + i
			}
			break
		}
		i := bytes.IndexByte(data[at+l.rare:], l.text[l.rare])
		if i < 0 {
			break
		}
		if at += i; data[at] == l.text[0] && bytes.HasPrefix(data[at:], l.text) {
			return at
		}
	}
	return len(data)
}

// finder finds a filter's literals in one file after another.
type finder struct {
	*filter
	data    []byte
	lowered []byte
	next    []int // each literal's next occurrence, so that it is sought only once
}

func (f *finder) reset(data []byte) {
	if f.data = data; f.lower {
		f.lowered = slices.Grow(f.lowered[:0], len(data))[:len(data)]
		lowerASCII(f.lowered, data)
		f.data = f.lowered
	}
	for i := range f.next {
		f.next[i] = -1
	}
}

// find returns the first occurrence of any literal at or after from, or -1.
func (f *finder) find(from int) int {
	first := len(f.data)
	for i, l := range f.literals {
		if f.next[i] < from {
			f.next[i] = l.index(f.data, from)
		}
		first = min(first, f.next[i])
	}
	if first == len(f.data) {
		return -1
	}
	return first
}

// lowerASCII copies src to dst with A to Z in lower case, eight bytes at a time.
func lowerASCII(dst, src []byte) {
	const ones, high = 0x0101010101010101, 0x8080808080808080
	i := 0
	for ; i+8 <= len(src); i += 8 {
		word := binary.LittleEndian.Uint64(src[i : i+8])
		low := word &^ high
		// The high bit of a byte is set from 'A' on in the first sum, and past 'Z' in the second.
		upper := (low + (0x80-'A')*ones) &^ (low + (0x7f-'Z')*ones) &^ word & high
		binary.LittleEndian.PutUint64(dst[i:i+8], word|upper>>2)
	}
	for ; i < len(src); i++ {
		if dst[i] = src[i]; 'A' <= src[i] && src[i] <= 'Z' {
			dst[i] += 'a' - 'A'
		}
	}
}

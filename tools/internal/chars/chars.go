// Package chars reads text as people save it, so that every tool shows the
// model the same characters for the same bytes.
package chars

import (
	"bytes"
	"encoding/binary"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// SniffLen is how much of a file Detect looks at. Git looks at as much.
const SniffLen = 8000

// Encoding is how a file stores characters.
type Encoding int

const (
	// Bytes is UTF-8, in which a stray byte counts as Latin-1 (Windows-1252).
	Bytes Encoding = iota
	UTF16LE
	UTF16BE
	Binary
)

// Detect returns the encoding of the file that starts with head, and the length of its BOM.
func Detect(head []byte) (enc Encoding, bom int) {
	head = head[:min(len(head), SniffLen)]
	switch {
	case bytes.HasPrefix(head, []byte("\xff\xfe")):
		enc = UTF16LE
	case bytes.HasPrefix(head, []byte("\xfe\xff")):
		enc = UTF16BE
	case bytes.IndexByte(head, 0) >= 0:
		return Binary, 0
	case bytes.HasPrefix(head, []byte("\xef\xbb\xbf")):
		return Bytes, 3
	default:
		return Bytes, 0
	}
	for i := 2; i+1 < len(head); i += 2 {
		if head[i] == 0 && head[i+1] == 0 {
			return Binary, 0
		}
	}
	return enc, 2
}

// Reader turns UTF-16 into UTF-8, and passes anything else on.
func (e Encoding) Reader(r io.Reader) io.Reader {
	switch e {
	case UTF16LE:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder().Reader(r)
	case UTF16BE:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder().Reader(r)
	}
	return r
}

// DecodeRune returns the first character of b, which is not empty, and its size.
func (e Encoding) DecodeRune(b []byte) (rune, int) {
	if e == Bytes {
		r, size := utf8.DecodeRune(b)
		if r == utf8.RuneError && size == 1 {
			r = charmap.Windows1252.DecodeByte(b[0])
		}
		return r, size
	}
	if len(b) < 2 {
		return utf8.RuneError, 1
	}
	r := e.unit(b)
	if !utf16.IsSurrogate(r) {
		return r, 2
	}
	if len(b) >= 4 {
		if r = utf16.DecodeRune(r, e.unit(b[2:])); r != utf8.RuneError {
			return r, 4
		}
	}
	return utf8.RuneError, 2
}

func (e Encoding) unit(b []byte) rune {
	if e == UTF16LE {
		return rune(binary.LittleEndian.Uint16(b))
	}
	return rune(binary.BigEndian.Uint16(b))
}

// AppendRune appends r as UTF-16 or UTF-8.
func (e Encoding) AppendRune(b []byte, r rune) []byte {
	if e == Bytes {
		return utf8.AppendRune(b, r)
	}
	for _, unit := range utf16.AppendRune(nil, r) {
		if e == UTF16LE {
			b = binary.LittleEndian.AppendUint16(b, unit)
		} else {
			b = binary.BigEndian.AppendUint16(b, unit)
		}
	}
	return b
}

// Latin1 returns the stray byte that stands for r, if there is one.
func Latin1(r rune) (byte, bool) { return charmap.Windows1252.EncodeRune(r) }

// String returns b, in the encoding Bytes, as valid UTF-8.
func String(b []byte) string {
	if utf8.Valid(b) {
		return string(b)
	}
	var s strings.Builder
	for len(b) > 0 {
		r, size := Bytes.DecodeRune(b)
		s.WriteRune(r)
		b = b[size:]
	}
	return s.String()
}

// Head returns at most the first n bytes of s, without splitting a character.
func Head(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}

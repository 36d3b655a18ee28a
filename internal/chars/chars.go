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

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// Encoding is how a file stores characters.
type Encoding struct {
	Name string
	// Unsure means that another encoding fits the file nearly as well.
	Unsure bool

	codec encoding.Encoding // nil for Bytes and Binary
	order binary.ByteOrder  // set for UTF-16
}

var (
	// Bytes is UTF-8, in which a stray byte counts as Latin-1 (Windows-1252).
	Bytes = Encoding{Name: "UTF-8"}
	// Latin1 reads as Bytes does, and writes one byte for each character.
	Latin1 = Encoding{Name: "Latin-1 (Windows-1252)"}
	Binary = Encoding{Name: "binary"}

	utf16LE = Encoding{"UTF-16", false, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), binary.LittleEndian}
	utf16BE = Encoding{"UTF-16", false, unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), binary.BigEndian}
)

// Reader turns r into the encoding Bytes.
func (e Encoding) Reader(r io.Reader) io.Reader {
	if e.codec == nil {
		return r
	}
	return e.codec.NewDecoder().Reader(r)
}

// Decode turns b into the encoding Bytes. It copies only if it must.
func (e Encoding) Decode(b []byte) []byte {
	if e.codec == nil {
		return b
	}
	decoded, _ := io.ReadAll(e.Reader(bytes.NewReader(b))) // the decoder replaces what is invalid
	return decoded
}

// DecodeRune returns the first character of b, which is not empty, and its size.
func (e Encoding) DecodeRune(b []byte) (rune, int) {
	switch {
	case e.order != nil:
		return e.decodeUTF16(b)
	case b[0] < utf8.RuneSelf:
		return rune(b[0]), 1
	case e.codec == nil:
		r, size := utf8.DecodeRune(b)
		if size == 1 {
			r = charmap.Windows1252.DecodeByte(b[0])
		}
		return r, size
	}
	// A decoder stops when its output is full, so the least room that works holds one character.
	var out [utf8.UTFMax]byte
	decoder := e.codec.NewDecoder()
	for room := 2; room <= len(out); room++ {
		if n, size, _ := decoder.Transform(out[:room], b, true); n > 0 {
			r, _ := utf8.DecodeRune(out[:n])
			return r, size
		}
	}
	return utf8.RuneError, 1
}

func (e Encoding) decodeUTF16(b []byte) (rune, int) {
	if len(b) < 2 {
		return utf8.RuneError, 1
	}
	r := rune(e.order.Uint16(b))
	if !utf16.IsSurrogate(r) {
		return r, 2
	}
	if len(b) >= 4 {
		if pair := utf16.DecodeRune(r, rune(e.order.Uint16(b[2:]))); pair != utf8.RuneError {
			return pair, 4
		}
	}
	return utf8.RuneError, 2
}

// AppendRune appends r, or reports that the encoding has no such character.
func (e Encoding) AppendRune(b []byte, r rune) ([]byte, bool) {
	switch {
	case e == Bytes, r < utf8.RuneSelf && e.order == nil:
		return utf8.AppendRune(b, r), true
	case e.codec == nil:
		single, ok := charmap.Windows1252.EncodeRune(r)
		return append(b, single), ok
	}
	encoded, err := e.codec.NewEncoder().String(string(r))
	return append(b, encoded...), err == nil
}

// String returns b, in the encoding Bytes, as valid UTF-8.
func String(b []byte) string { return Bytes.Text(b) }

// Text returns the characters that DecodeRune finds in b.
func (e Encoding) Text(b []byte) string {
	if e.codec == nil && utf8.Valid(b) {
		return string(b)
	}
	var s strings.Builder
	for len(b) > 0 {
		r, size := e.DecodeRune(b)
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

package chars

import (
	"bytes"
	"encoding/binary"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"agentrun/internal/lazy"
)

const (
	// SniffLen is how much of a file's start tells text from binary. Git looks at as much.
	SniffLen = 8000
	// sampleLen is how much text tells one encoding from another.
	sampleLen = 2048
	// declaredWithin is how far into a file its declaration may stand.
	declaredWithin = 512
)

// Detect returns a file's encoding, and the length of its BOM. It goes by the
// BOM, then by valid UTF-8, then by a declaration, and last by a guess.
func Detect(content []byte) (enc Encoding, bom int) {
	enc, bom, known := detectStart(content)
	if known {
		return enc, bom
	}
	at := firstHighByte(content)
	return detectSample(content, content[max(0, at-1):min(len(content), at+sampleLen)]), 0
}

// DetectAt is Detect, in flat memory, for the first size bytes of a file.
// An error counts as the file's end: whoever reads the text meets it again.
func DetectAt(file io.ReaderAt, size int64) (enc Encoding, bom int) {
	read := func(buf []byte, offset int64) []byte {
		n, _ := file.ReadAt(buf, offset)
		return buf[:n]
	}
	head := read(make([]byte, SniffLen), 0)
	enc, bom, known := detectStart(head)
	if known {
		return enc, bom
	}
	buf := make([]byte, 32<<10)
	for offset := int64(0); offset < size; offset += int64(len(buf)) {
		block := read(buf, offset)
		if at := firstHighByte(block); at < len(block) {
			start := offset + int64(at)
			from := max(0, start-1)
			return detectSample(head, read(buf[:start-from+sampleLen], from)), 0
		}
	}
	return detectSample(head, nil), 0
}

// detectStart knows binary files, and those with a BOM.
func detectStart(head []byte) (enc Encoding, bom int, known bool) {
	head = head[:min(len(head), SniffLen)]
	switch {
	case bytes.HasPrefix(head, []byte("\xff\xfe")):
		enc = utf16LE
	case bytes.HasPrefix(head, []byte("\xfe\xff")):
		enc = utf16BE
	case bytes.IndexByte(head, 0) >= 0:
		return Binary, 0, true
	case bytes.HasPrefix(head, []byte("\xef\xbb\xbf")):
		return Bytes, 3, true
	default:
		return Bytes, 0, false
	}
	for i := 2; i+1 < len(head); i += 2 {
		if head[i] == 0 && head[i+1] == 0 {
			return Binary, 0, true
		}
	}
	return enc, 2, true
}

// detectSample judges the text that begins just before the first byte beyond ASCII.
func detectSample(head, sample []byte) Encoding {
	if len(sample) >= sampleLen { // its last character may be cut
		sample = bytes.TrimRightFunc(sample, func(r rune) bool { return r == utf8.RuneError })
	}
	ascii := firstHighByte(sample) == len(sample)
	if !ascii && utf8.Valid(sample) {
		return Bytes
	}
	if enc, ok := Declared(head); ok && (ascii || enc != Bytes) {
		return enc
	}
	if ascii {
		return Bytes
	}
	return guess(sample)
}

// firstHighByte returns the index of the first byte that is not ASCII, or len(b).
func firstHighByte(b []byte) int {
	const highBits = 0x8080808080808080
	word, rest := binary.LittleEndian.Uint64, b
	for len(rest) >= 32 && (word(rest)|word(rest[8:])|word(rest[16:])|word(rest[24:]))&highBits == 0 {
		rest = rest[32:]
	}
	for len(rest) > 0 && rest[0] < utf8.RuneSelf {
		rest = rest[1:]
	}
	return len(b) - len(rest)
}

const (
	inComment = `\A(?:.*\n)?[ \t]*(?:#|(?://|/\*|;|%|--).*-\*-).*?coding[:=][ \t]*`
	inMarkup  = `\A<\?xml[^>]*encoding=["']|\A@charset "|(?i:\A\s*<(?s:.*)<meta[^>]*charset=["']?)`
)

// declaration matches the forms of Python, Ruby and Emacs, and of XML, CSS and HTML.
var declaration = lazy.Regexp(`(?:` + inComment + `|` + inMarkup + `)([\w.-]+)`)

// aliases are the names that languages have for an encoding, and the web has not.
var aliases = map[string]string{
	"latin-1": "latin1", "cp932": "sjis", "eucjp": "euc-jp", "cp936": "gbk",
	"cp949": "euc-kr", "euckr": "euc-kr", "cp950": "big5", "latin-2": "latin2",
}

// Declared returns the encoding that a file's first lines name.
func Declared(content []byte) (Encoding, bool) {
	head := content[:min(len(content), declaredWithin)]
	if !bytes.Contains(head, []byte("coding")) && !bytes.Contains(head, []byte("charset")) {
		return Encoding{}, false // a search opens every file, and few get as far as the pattern
	}
	match := declaration().FindSubmatch(head)
	if match == nil {
		return Encoding{}, false
	}
	label := strings.ReplaceAll(strings.ToLower(string(match[1])), "_", "-")
	if alias, ok := aliases[label]; ok {
		label = alias
	}
	codec, err := htmlindex.Get(label)
	if err != nil {
		return Encoding{}, false
	}
	switch name, _ := htmlindex.Name(codec); name {
	case "utf-8":
		return Bytes, true
	case "windows-1252":
		return Latin1, true
	case "utf-16le", "utf-16be", "iso-2022-jp", "replacement": // these can't be read a character at a time, as ASCII is
		return Encoding{}, false
	}
	return Encoding{Name: string(match[1]), codec: codec}, true
}

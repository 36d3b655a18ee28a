package testreport

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"agentrun/internal/lazy"
)

// maxOutput bounds a Test's Output, in bytes.
const maxOutput = 8 << 10

var (
	escapeSequence = lazy.Regexp(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\)|\([0-B])`)
	// XML forbids these references to control characters, but runners write them for coloured messages.
	escapeReference  = lazy.Regexp(`&#(0*27|x0*1[bB]);`)
	controlReference = lazy.Regexp(`&#(0*([0-8]|1[124-9]|2\d|3[01])|x0*([0-8bcefBCEF]|1[[:xdigit:]]));`)
)

// hasPrefix spares most lines the regular expressions, which are slow on megabytes of noise.
func hasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// decode returns data as UTF-8. Bytes that aren't are taken for Latin-1, so that names stay distinct.
func decode(data []byte) string {
	if bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff}) {
		// The decoder replaces what is invalid, so it doesn't fail.
		data, _ = unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Bytes(data)
	}
	if !utf8.Valid(data) {
		valid := make([]byte, 0, len(data))
		for len(data) > 0 {
			r, size := utf8.DecodeRune(data)
			if size == 1 {
				r = rune(data[0])
			}
			valid, data = utf8.AppendRune(valid, r), data[size:]
		}
		data = valid
	}
	if bytes.Contains(data, []byte("<testsuite")) {
		data = controlReference().ReplaceAll(escapeReference().ReplaceAll(data, []byte("\x1b")), nil)
	}
	return string(data)
}

// plain drops colours, byte order marks and control characters, and ends every line with \n alone.
func plain(text string) string {
	if strings.Contains(text, "\x1b") {
		text = escapeSequence().ReplaceAllString(text, "")
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return '\n'
		case r < ' ' && r != '\n' && r != '\t', r == '\ufeff', r == '\ufffe', r == '\uffff':
			return -1
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// tidy drops blank lines at either end, and closes the gaps that dropped output leaves.
func tidy(text string) string {
	var b strings.Builder
	gap := false
	for line := range strings.Lines(plain(text)) {
		line = strings.TrimRight(line, " \t\n")
		if line == "" {
			gap = b.Len() > 0
			continue
		}
		if gap {
			b.WriteByte('\n')
		}
		gap = false
		b.WriteString(line)
		b.WriteByte('\n')
	}
	return b.String()
}

// excerpt keeps the start and the end of a long text, and cuts between words.
func (s *scanner) excerpt(text string) string {
	const gap = "\n[…]\n"
	text = strings.TrimSuffix(tidy(s.mask.String(text)), "\n")
	if len(text) <= maxOutput {
		return text
	}
	half := (maxOutput - len(gap)) / 2
	head, tail := text[:half], text[len(text)-half:]
	head = head[:max(0, strings.LastIndexAny(head, " \t\n"))]
	start := strings.IndexAny(tail, " \t\n")
	if start < 0 {
		return head + gap
	}
	return head + gap + tail[start+1:]
}

package edit

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"agentrun/tools/internal/chars"
)

// document is a file's bytes, and the text that the model sees in them.
type document struct {
	raw    []byte
	enc    chars.Encoding
	bom    int
	text   string // UTF-8, with no BOM, and "\n" for every line ending
	latin1 bool   // there are stray bytes, and no UTF-8 beyond ASCII
	crlf   bool   // most lines end so
}

func parse(raw []byte) (*document, error) {
	d := &document{raw: raw}
	if d.enc, d.bom = chars.Detect(raw); d.enc == chars.Binary {
		return nil, errors.New("the file is binary, and only text can be edited")
	}
	body := raw[d.bom:]
	if d.enc == chars.Bytes && utf8.Valid(body) {
		d.text = string(body)
	} else {
		var text strings.Builder
		d.latin1 = d.bom == 0
		for len(body) > 0 {
			r, size := d.enc.DecodeRune(body)
			text.WriteRune(r)
			body, d.latin1 = body[size:], d.latin1 && size == 1
		}
		d.text = text.String()
	}
	d.crlf = 2*strings.Count(d.text, "\r\n") > strings.Count(d.text, "\n")
	d.text = strings.ReplaceAll(d.text, "\r\n", "\n")
	return d, nil
}

// normalise brings the model's text into the form of d.text.
func (d *document) normalise(s string) string {
	if d.bom > 0 {
		s = strings.TrimPrefix(s, "\ufeff")
	}
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\ufffd"), "\r\n", "\n")
}

// next returns the character of d.text that starts at raw[at], and where it ends.
func (d *document) next(at int) (rune, int) {
	r, size := d.enc.DecodeRune(d.raw[at:])
	if at += size; r == '\r' && at < len(d.raw) {
		if following, size := d.enc.DecodeRune(d.raw[at:]); following == '\n' {
			return '\n', at + size
		}
	}
	return r, at
}

// rawLine is a line of the match as the file stores it.
type rawLine struct{ body, ending []byte }

// region is a match as the file stores it.
type region struct {
	start, end int
	lines      []rawLine
	spelling   map[rune][]byte // of its characters beyond ASCII: a file may mix encodings
}

func (d *document) region(at span) region {
	pos, offset := d.bom, 0
	for offset < at.start {
		r, end := d.next(pos)
		pos, offset = end, offset+utf8.RuneLen(r)
	}
	reg, lineStart := region{start: pos, spelling: map[rune][]byte{}}, pos
	for offset < at.end {
		r, end := d.next(pos)
		if r == '\n' {
			reg.lines, lineStart = append(reg.lines, rawLine{d.raw[lineStart:pos], d.raw[pos:end]}), end
		} else if r >= utf8.RuneSelf {
			reg.spelling[r] = d.raw[pos:end]
		}
		pos, offset = end, offset+utf8.RuneLen(r)
	}
	reg.end, reg.lines = pos, append(reg.lines, rawLine{d.raw[lineStart:pos], d.endingAfter(pos)})
	return reg
}

// endingAfter returns the ending of the line at pos, or else the file's usual one.
func (d *document) endingAfter(pos int) []byte {
	for pos < len(d.raw) {
		r, end := d.next(pos)
		if r == '\n' {
			return d.raw[pos:end]
		}
		pos = end
	}
	if d.crlf {
		return d.enc.AppendRune(d.enc.AppendRune(nil, '\r'), '\n')
	}
	return d.enc.AppendRune(nil, '\n')
}

// replace returns the file with lines in place of the match.
func (d *document) replace(at span, lines []line) ([]byte, error) {
	reg := d.region(at)
	out := append(make([]byte, 0, len(d.raw)+1024), d.raw[:reg.start]...)
	for i, l := range lines {
		if l.kept {
			out = append(out, reg.lines[l.old].body...)
		} else {
			var err error
			if out, err = d.encode(out, l.text, reg.spelling); err != nil {
				return nil, err
			}
		}
		if i < len(lines)-1 {
			out = append(out, reg.lines[l.old].ending...)
		}
	}
	return append(out, d.raw[reg.end:]...), nil
}

func (d *document) encode(out []byte, text string, spelling map[rune][]byte) ([]byte, error) {
	for _, r := range text {
		if spelled, ok := spelling[r]; ok {
			out = append(out, spelled...)
		} else if !d.latin1 {
			out = d.enc.AppendRune(out, r)
		} else if b, ok := chars.Latin1(r); ok {
			out = append(out, b)
		} else {
			return nil, fmt.Errorf("the file is in Latin-1, which has no %q. Use an escape or another character in new_text", r)
		}
	}
	return out, nil
}

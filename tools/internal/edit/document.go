package edit

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"agentrun/internal/chars"
)

// document is a file's bytes, and the text that the model sees in them.
type document struct {
	raw    []byte
	enc    chars.Encoding
	bom    int
	text   string // UTF-8, with no BOM, and "\n" for every line ending
	ending string // that of most lines
}

func parse(raw []byte) (*document, error) {
	d := &document{raw: raw, ending: "\n"}
	d.enc, d.bom = chars.Detect(raw)
	if d.enc == chars.Binary {
		return nil, errors.New("the file is binary, and only text can be edited")
	}
	d.text = d.enc.Text(raw[d.bom:])
	if d.enc == chars.Bytes && strings.Contains(d.text, "\x1b$B") { // it is all ASCII, yet no UTF-8 may join it
		d.enc = chars.Encoding{Name: "ISO-2022-JP", Unsure: true}
	}
	switch lines := strings.Count(d.text, "\n"); {
	case 2*strings.Count(d.text, "\r\n") > lines:
		d.ending = "\r\n"
	case lines == 0 && strings.Contains(d.text, "\r"):
		d.ending = "\r"
	}
	d.text = d.unify(d.text)
	return d, nil
}

// unify makes every line ending "\n".
func (d *document) unify(s string) string {
	s = strings.ReplaceAll(s, "\r\n", "\n")
	if d.ending == "\r" {
		s = strings.ReplaceAll(s, "\r", "\n")
	}
	return s
}

// normalise brings the model's text into the form of d.text.
func (d *document) normalise(s string) string {
	if d.bom > 0 {
		s = strings.TrimPrefix(s, "\ufeff")
	}
	return d.unify(strings.ToValidUTF8(s, "\ufffd"))
}

// next returns the character of d.text that starts at raw[at], and where it ends.
func (d *document) next(at int) (rune, int) {
	r, size := d.enc.DecodeRune(d.raw[at:])
	at += size
	switch {
	case r == '\r' && d.ending == "\r":
		return '\n', at
	case r == '\r' && at < len(d.raw):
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
	ending, _ := d.encode(nil, d.ending, nil) // every encoding has these
	return ending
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
			out, err = d.encode(out, l.text, reg.spelling)
			if err != nil {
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
		spelled, ok := spelling[r]
		if ok {
			out = append(out, spelled...)
			continue
		}
		if d.enc.Unsure && r >= utf8.RuneSelf {
			return nil, fmt.Errorf("the file is not UTF-8, and %s is only a guess at its encoding, so %q can't be added. "+
				"Keep the new text to ASCII, with escapes if need be", d.enc.Name, r)
		}
		out, ok = d.enc.AppendRune(out, r)
		if !ok {
			return nil, fmt.Errorf("the file is in %s, which has no %q. Use an escape or another character", d.enc.Name, r)
		}
	}
	return out, nil
}

package gitdir

import (
	"bytes"
	"cmp"
	"io"
)

// ToGit returns the content as git would store it, filters aside.
func (c Conversion) ToGit(data []byte) []byte {
	if !c.Text || !HasCRLF(data) || !c.DropsCR(statsOf(data)) {
		return data
	}
	return bytes.ReplaceAll(data, crlf, crlf[1:])
}

// DropsCR reports whether git would store such content with other line endings.
func (c Conversion) DropsCR(content *TextStats) bool {
	return c.Text && content.HasCRLF() && (!c.Auto || content.looksLikeText())
}

// ToWorktree returns the content as git would check it out, filters aside.
func (c Conversion) ToWorktree(data []byte) []byte {
	if !c.Text || !c.CRLF || !c.AddsCR(statsOf(data)) {
		return data
	}
	var converted bytes.Buffer
	_, _ = WithCRLF(&converted).Write(data) // memory can't fail
	return converted.Bytes()
}

// AddsCR reports whether git would check out such content with CRLF.
func (c Conversion) AddsCR(content *TextStats) bool {
	return c.Text && c.CRLF && (!c.Auto || !content.HasCRLF() && content.looksLikeText())
}

// WithCRLF returns a writer that puts a CR before each LF that has none.
func WithCRLF(w io.ByteWriter) io.Writer { return &crlfWriter{w: w} }

type crlfWriter struct {
	w    io.ByteWriter
	last byte
}

var crlf = []byte("\r\n")

func (c *crlfWriter) Write(p []byte) (n int, err error) {
	for _, b := range p {
		if b == '\n' && c.last != '\r' {
			err = c.w.WriteByte('\r')
		}
		if err := cmp.Or(err, c.w.WriteByte(b)); err != nil {
			return 0, err
		}
		c.last = b
	}
	return len(p), nil
}

// HasCRLF reports whether some line ends in CRLF.
func HasCRLF(data []byte) bool { return bytes.Contains(data, crlf) }

// TextStats gathers what text=auto goes by, from content that is written to it.
type TextStats struct {
	printable, control, nul, cr, crlf int
	last                              byte
}

func statsOf(data []byte) *TextStats {
	stats := &TextStats{}
	_, _ = stats.Write(data)
	return stats
}

func (s *TextStats) Write(p []byte) (int, error) {
	for _, b := range p {
		switch {
		case b == 0:
			s.nul++
		case b == '\r':
			s.cr++
		case b == '\n' && s.last == '\r':
			s.crlf++
		case b == '\n':
		case b == 0x7f || b < ' ' && b != '\b' && b != '\t' && b != 0x1b && b != '\f':
			s.control++
		default:
			s.printable++
		}
		s.last = b
	}
	return len(p), nil
}

// HasCRLF reports whether some line ends in CRLF.
func (s *TextStats) HasCRLF() bool { return s.crlf > 0 }

// looksLikeText is the test behind text=auto: no NUL, no lone CR, and few control characters.
func (s *TextStats) looksLikeText() bool {
	control := s.control
	if s.last == 0x1a { // the end of a file, to DOS
		control--
	}
	return s.nul == 0 && s.cr == s.crlf && s.printable>>7 >= control
}

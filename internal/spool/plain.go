package spool

import (
	"bytes"
	"io"
	"sync"
	"unicode/utf8"
)

const (
	escape = 0x1b
	bell   = 0x07
	// maxLine is how much of a line is held back in case it is overwritten.
	maxLine = 4 << 10
)

// A plainState says what the next byte belongs to.
type plainState int

const (
	inText    plainState = iota
	inEscape             // after ESC
	inControl            // after ESC [, up to a letter
	inString             // after ESC ] and its like: a title or a link, up to BEL or ESC
)

// A PlainWriter passes on what a terminal would leave to read: no colour or cursor
// codes, and of a line that is redrawn, such as a progress bar, the last state.
type PlainWriter struct {
	mu       sync.Mutex
	to       io.Writer
	state    plainState
	skipped  int // bytes of the current code
	done     []byte
	line     []byte
	returned bool // the cursor is back at the line's start
	keepsAll bool // no text is overwritten, or taken for a title
}

// Plain returns a PlainWriter that writes to w. It must be closed.
func Plain(w io.Writer) *PlainWriter { return &PlainWriter{to: w} }

// Uncoloured is like Plain, but drops only the codes. It is for output that must be read
// whole, such as a diff, in which a carriage return would hide the code before it.
func Uncoloured(w io.Writer) *PlainWriter { return &PlainWriter{to: w, keepsAll: true} }

func (p *PlainWriter) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done = p.done[:0]
	var ordinary []byte // passed on as it is, which keeps a flood of output cheap
	if p.state == inText && !p.returned && !hasCodes(data) {
		end := bytes.LastIndexByte(data, '\n') + 1
		if len(data)-end >= maxLine {
			end = len(data)
		}
		if end > 0 {
			p.done, p.line, ordinary = append(p.done, p.line...), p.line[:0], data[:end]
		}
	}
	for _, c := range data[len(ordinary):] {
		if !p.skipCode(c) {
			p.text(c)
		}
	}
	for _, part := range [][]byte{p.done, ordinary} {
		if _, err := p.to.Write(part); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

// hasCodes searches three times, which is faster than bytes.ContainsAny.
func hasCodes(data []byte) bool {
	return bytes.IndexByte(data, escape) >= 0 || bytes.IndexByte(data, '\r') >= 0 || bytes.IndexByte(data, '\b') >= 0
}

// skipCode reports whether c is part of a code. None runs past a line's end, so binary output can't hide the rest.
func (p *PlainWriter) skipCode(c byte) bool {
	p.skipped++
	switch {
	case c == escape:
		p.state, p.skipped = inEscape, 0
	case p.state == inText, c == '\n', p.skipped > maxLine, p.state != inString && (c < ' ' || c > '~'):
		p.state = inText
		return false
	case p.state == inEscape && p.skipped == 1 && c == '[':
		p.state = inControl
	case p.state == inEscape && p.skipped == 1 && !p.keepsAll && bytes.IndexByte([]byte("]PX^_"), c) >= 0:
		p.state = inString
	case p.state == inControl && c >= '@':
		p.state = inText
		p.returned = p.returned || c == 'G' // to a column, which is how Node's spinners return
	case p.state == inEscape && c >= '0', p.state == inString && c == bell:
		p.state = inText
	}
	return true
}

func (p *PlainWriter) text(c byte) {
	switch {
	case p.keepsAll:
	case c == '\r':
		p.returned = true
		return
	case c == '\b':
		_, size := utf8.DecodeLastRune(p.line)
		p.line = p.line[:len(p.line)-size]
		return
	case p.returned && c == '\n':
		p.line = append(p.line, '\r') // a file's CRLF stays visible
	case p.returned:
		p.line = p.line[:0]
	}
	p.returned = false
	p.line = append(p.line, c)
	if c == '\n' || len(p.line) >= maxLine {
		p.done, p.line = append(p.done, p.line...), p.line[:0]
	}
}

// Close passes on the last line.
func (p *PlainWriter) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, err := p.to.Write(p.line)
	p.line = nil
	return err
}

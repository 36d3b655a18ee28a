package wire

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
)

// MaxEventBytes bounds one event of a stream.
const MaxEventBytes = 16 << 20

// ErrEventTooLarge is the failure of a stream that goes past it.
var ErrEventTooLarge = fmt.Errorf("the stream holds an event over the limit of %d MiB", MaxEventBytes>>20)

// ReadEvents parses server-sent events. It keeps only their data, on one line:
// all three formats repeat an event's name inside it.
func ReadEvents(r io.Reader) Events {
	s := &eventScanner{reader: bufio.NewReader(r)}
	return s.next
}

type eventScanner struct {
	reader     *bufio.Reader
	line, data []byte
	previous   byte
}

func (s *eventScanner) next() ([]byte, error) {
	s.data = s.data[:0]
	for {
		line, err := s.readLine()
		line = bytes.TrimPrefix(line, []byte("\ufeff"))
		value, isData := bytes.CutPrefix(line, []byte("data:"))
		if !isData {
			value, isData = bytes.CutPrefix(line, []byte("error:")) // older llama.cpp
			if isData {
				value = fmt.Appendf(nil, `{"error":%s}`, value)
			}
		}
		value = bytes.TrimSpace(value)
		if isData && len(value) > 0 {
			if len(s.data)+len(value) > MaxEventBytes {
				return nil, ErrEventTooLarge
			}
			if len(s.data) > 0 {
				s.data = append(s.data, ' ')
			}
			s.data = append(s.data, value...)
		}
		// Some servers leave out the blank line between events, or after the last one.
		if len(s.data) > 0 && (len(line) == 0 && err == nil || len(s.data) == len(value) && isWhole(s.data)) {
			return s.data, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// isWhole reports whether a first line of data needs no second.
func isWhole(data []byte) bool { return string(data) == "[DONE]" || IsObject(data) }

// readLine ends a line at LF, CRLF or CR. With an error it returns the unfinished line.
func (s *eventScanner) readLine() ([]byte, error) {
	s.line = s.line[:0]
	for len(s.line) <= MaxEventBytes {
		c, err := s.reader.ReadByte()
		if err != nil {
			return s.line, err
		}
		endsCRLF := c == '\n' && s.previous == '\r'
		s.previous = c
		switch {
		case endsCRLF:
		case c == '\n', c == '\r':
			return s.line, nil
		default:
			s.line = append(s.line, c)
		}
	}
	return nil, ErrEventTooLarge
}

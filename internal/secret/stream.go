package secret

import (
	"errors"
	"io"
	"sync"
)

// A stream scans a text that is written to it in pieces. Close ends the text.
type stream struct {
	masker *Masker
	emit   func(plain []byte, f *form) error // as for scan, until it fails

	mu     sync.Mutex
	cursor cursor
	held   []byte // the end of the text so far, which may be the start of a secret
	err    error
}

func (s *stream) Write(piece []byte) (int, error) {
	if err := s.feed(piece, false); err != nil {
		return 0, err
	}
	return len(piece), nil
}

func (s *stream) Close() error { return s.feed(nil, true) }

func (s *stream) feed(piece []byte, final bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.held) > 0 {
		s.held = append(s.held, piece...)
		piece = s.held
	}
	done := scan(s.masker.current(), &s.cursor, piece, final, func(plain []byte, f *form) {
		if s.err == nil {
			s.err = s.emit(plain, f)
		}
	})
	s.held = append(s.held[:0], piece[done:]...)
	return s.err
}

// Writer masks what is written to it, however that is split, and passes it on to w. It holds back
// only what may be the start of a secret. Close flushes that, and does not close w.
func (m *Masker) Writer(w io.Writer) io.WriteCloser {
	if m.empty() {
		return plainWriter{w}
	}
	return &stream{masker: m, emit: func(plain []byte, f *form) (err error) {
		if len(plain) > 0 {
			_, err = w.Write(plain)
		}
		if f != nil && err == nil {
			_, err = io.WriteString(w, f.mask)
		}
		return err
	}}
}

type plainWriter struct{ io.Writer }

func (plainWriter) Close() error { return nil }

// Find returns the name of the first secret in r, or "" if it holds none.
func (m *Masker) Find(r io.Reader) (name string, err error) {
	if m.empty() {
		return "", nil
	}
	s := &stream{masker: m, emit: func(_ []byte, f *form) error {
		if f == nil || f.name == "" {
			return nil
		}
		name = f.name
		return errors.New("there is no need to read on")
	}}
	_, err = io.Copy(s, r)
	_ = s.Close() // it fails only by finding one
	if name != "" {
		return name, nil
	}
	return "", err
}

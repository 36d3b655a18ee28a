package secret

import (
	"errors"
	"io"
	"strings"
	"sync"
)

// A stream scans a text that arrives in pieces.
type stream struct {
	masker *Masker
	cursor cursor
	held   []byte // the end of the text so far, which may be the start of a secret
}

func (s *stream) feed(piece []byte, final bool, emit func(plain []byte, f *form)) {
	if len(s.held) > 0 {
		s.held = append(s.held, piece...)
		piece = s.held
	}
	done := scan(s.masker.current(), &s.cursor, piece, final, emit)
	s.held = append(s.held[:0], piece[done:]...)
}

// Writer masks what is written to it, however that is split, and passes it on to w. It holds back
// only what may be the start of a secret. Close flushes that, and does not close w.
func (m *Masker) Writer(w io.Writer) io.WriteCloser {
	if m.empty() {
		return plainWriter{w}
	}
	return &maskWriter{stream: stream{masker: m}, out: w}
}

type plainWriter struct{ io.Writer }

func (plainWriter) Close() error { return nil }

type maskWriter struct {
	mu     sync.Mutex
	stream stream
	out    io.Writer
	err    error
}

func (w *maskWriter) Write(p []byte) (int, error) {
	if err := w.feed(p, false); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (w *maskWriter) Close() error { return w.feed(nil, true) }

func (w *maskWriter) feed(p []byte, final bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stream.feed(p, final, func(plain []byte, f *form) {
		if len(plain) > 0 && w.err == nil {
			_, w.err = w.out.Write(plain)
		}
		if f != nil && w.err == nil {
			_, w.err = io.WriteString(w.out, f.mask)
		}
	})
	return w.err
}

// Pieces masks a text that is passed on piece by piece, such as a reply that is still streaming.
type Pieces struct {
	masked strings.Builder
	writer io.WriteCloser
}

// Pieces starts such a text.
func (m *Masker) Pieces() *Pieces {
	p := &Pieces{}
	p.writer = m.Writer(&p.masked)
	return p
}

// Next returns what can be passed on now, which leaves out what may be the start of a secret.
func (p *Pieces) Next(piece string) string {
	p.masked.Reset()
	_, _ = io.WriteString(p.writer, piece) // a Builder takes everything
	return p.masked.String()
}

// Rest ends the text, and returns what was held back.
func (p *Pieces) Rest() string {
	p.masked.Reset()
	_ = p.writer.Close()
	return p.masked.String()
}

// Find returns the name of the first secret in r, or "" if it holds none.
func (m *Masker) Find(r io.Reader) (name string, err error) {
	if m.empty() {
		return "", nil
	}
	s := stream{masker: m}
	buf := make([]byte, 32<<10)
	for name == "" && err == nil {
		var n int
		n, err = r.Read(buf)
		s.feed(buf[:n], err != nil, func(_ []byte, f *form) {
			if f != nil && name == "" {
				name = f.name
			}
		})
	}
	if name != "" || errors.Is(err, io.EOF) {
		return name, nil
	}
	return "", err
}

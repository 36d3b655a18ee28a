// Package spool turns output of any length into text fit for a model: masked,
// and cut to its head and tail, with the whole kept in a file. Memory stays flat.
package spool

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"agentrun/internal/secret"
)

const (
	// Limit is the longest text that a model gets from one call.
	Limit = 16 << 10
	// maxUncut is the longest output that a Spool leaves uncut. The rest of Limit
	// is room for what a tool says around it.
	maxUncut = 14 << 10
	headSize = 5 << 10
	tailSize = 8 << 10
	fileCap  = 16 << 20  // kept of one output
	storeCap = 512 << 20 // kept of all of a run's outputs
)

// Store is a folder of outputs.
type Store struct {
	Dir  string
	Mask *secret.Masker

	files, size atomic.Int64
}

// Output is finished text.
type Output struct {
	Text string // valid UTF-8
	File string // if Text is cut: the whole, relative to the parent of Store.Dir
}

// Fit masks text, and cuts it if it is over Limit.
func (s *Store) Fit(text string) (Output, error) {
	text = s.Clean(text)
	if len(text) <= Limit {
		return Output{Text: text}, nil
	}
	spool := s.New()
	_, _ = spool.Write([]byte(text))
	return spool.Close()
}

// Clean masks text and makes it valid UTF-8, so that it is the same after a trip through the log.
func (s *Store) Clean(text string) string {
	return strings.ToValidUTF8(s.Mask.String(text), "\uFFFD")
}

// New returns an empty Spool.
func (s *Store) New() *Spool { return &Spool{store: s} }

func (s *Store) create() (*os.File, error) {
	if err := os.MkdirAll(s.Dir, 0o755); err != nil {
		return nil, err
	}
	for {
		name := filepath.Join(s.Dir, fmt.Sprintf("%04d.txt", s.files.Add(1)))
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if !errors.Is(err, fs.ErrExist) { // a resumed run finds its earlier files
			return file, err
		}
	}
}

// Spool collects one output. It is safe for concurrent writes.
type Spool struct {
	store *Store

	mu     sync.Mutex
	total  int64
	tail   []byte         // the latest bytes, unmasked; all of them while masked is nil
	masked io.WriteCloser // feeds kept, once the output is too long to show whole
	kept   keeper
}

// Write never fails, so that a full disk can't block the writer; Close reports that.
func (p *Spool) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.total += int64(len(data))
	if p.masked == nil && p.total > maxUncut {
		p.kept.open(p.store)
		p.masked = p.store.Mask.Writer(&p.kept)
		_, _ = p.masked.Write(p.tail)
	}
	if p.masked == nil {
		p.tail = append(p.tail, data...)
		return len(data), nil
	}
	if !p.kept.full() { // past the cap, masking would be work for nothing
		_, _ = p.masked.Write(data)
	}
	window := tailSize + p.store.Mask.MaxLen()
	p.tail = append(p.tail, data[max(0, len(data)-window):]...)
	if extra := len(p.tail) - window; extra > 0 {
		p.tail = p.tail[:copy(p.tail, p.tail[extra:])]
	}
	return len(data), nil
}

// Close returns the output.
func (p *Spool) Close() (Output, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.masked == nil {
		return Output{Text: p.store.Clean(string(p.tail))}, nil
	}
	_ = p.masked.Close()

	tail := []byte(p.store.Mask.String(string(p.tail)))
	if p.total > int64(len(p.tail)) { // it may begin inside a secret, where the masker can't know it
		tail = tail[min(len(tail), p.store.Mask.MaxLen()):]
	}
	tail = trimStart(tail[max(0, len(tail)-tailSize):])
	head := trimEnd(p.kept.head)
	note := fmt.Sprintf("%d of %d bytes left out", max(0, p.total-int64(len(head)+len(tail))), p.total)

	var out Output
	if file := p.kept.file; file != nil {
		p.kept.err = errors.Join(p.kept.err, file.Close())
		out.File = filepath.Base(p.store.Dir) + "/" + filepath.Base(file.Name())
		if p.kept.full() {
			note += fmt.Sprintf("; the first %d MiB are in %s", fileCap>>20, file.Name())
		} else {
			note += "; all of it is in " + file.Name()
		}
	}
	out.Text = strings.ToValidUTF8(fmt.Sprintf("%s\n[… %s …]\n%s", head, note, tail), "?")
	return out, p.kept.err
}

// keeper takes masked text: its start for the model, and up to fileCap for the file.
type keeper struct {
	store *Store
	head  []byte
	file  *os.File
	room  int
	err   error
}

func (k *keeper) open(store *Store) {
	k.store = store
	if store.size.Load() < storeCap {
		k.file, k.err = store.create()
		if k.err == nil {
			k.room = fileCap
		}
	}
}

func (k *keeper) full() bool { return k.room == 0 && len(k.head) == headSize }

func (k *keeper) Write(data []byte) (int, error) {
	k.head = append(k.head, data[:min(len(data), headSize-len(k.head))]...)
	if n := min(len(data), k.room); n > 0 {
		k.room -= n
		k.store.size.Add(int64(n))
		_, k.err = k.file.Write(data[:n])
		if k.err != nil {
			k.room = 0
		}
	}
	return len(data), nil
}

// trimEnd ends text at a line's end if one is near, else at a character's.
func trimEnd(text []byte) []byte {
	if i := bytes.LastIndexByte(text, '\n'); i > len(text)*3/4 {
		return text[:i]
	}
	return bytes.TrimRightFunc(text, isBroken)
}

// trimStart is trimEnd for the start of text.
func trimStart(text []byte) []byte {
	if i := bytes.IndexByte(text, '\n'); i >= 0 && i < len(text)/4 {
		return text[i+1:]
	}
	return bytes.TrimLeftFunc(text, isBroken)
}

func isBroken(r rune) bool { return r == utf8.RuneError }

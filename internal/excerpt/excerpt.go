// Package excerpt keeps the start and the end of a text of any length, in flat memory.
package excerpt

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
)

// Head returns s, or if that is longer than limit bytes its start and an ellipsis. It splits no character.
func Head(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "") + "…"
}

// Tail keeps the last Limit bytes of a text. It is safe for concurrent use.
type Tail struct {
	Limit int

	mu   sync.Mutex
	text []byte
	cut  bool
}

// Write never fails.
func (t *Tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, data...)
	if extra := len(t.text) - t.Limit; extra > 0 {
		t.text, t.cut = t.text[extra:], true
	}
	return len(data), nil
}

// Text returns what is kept, as valid UTF-8, and whether there was more before it.
func (t *Tail) Text() (text string, cut bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.ToValidUTF8(string(t.text), ""), t.cut
}

// Buffer collects a text. Mask it on the way in: a cut could leave half of a secret.
type Buffer struct {
	keep       int
	head, tail []byte // the first keep bytes, and at least the last keep of the others
	size       int64
	newlines   int
}

// New returns a Buffer that can give an excerpt of up to most bytes.
func New(most int) *Buffer { return &Buffer{keep: most} }

// Write never fails.
func (b *Buffer) Write(data []byte) (int, error) {
	b.size += int64(len(data))
	b.newlines += bytes.Count(data, []byte("\n"))
	n := min(len(data), b.keep-len(b.head))
	b.head = append(b.head, data[:n]...)
	b.tail = append(b.tail, data[max(n, len(data)-b.keep):]...)
	if len(b.tail) > 2*b.keep {
		b.tail = b.tail[:copy(b.tail, b.tail[len(b.tail)-b.keep:])]
	}
	return len(data), nil
}

// Size is that of the whole text.
func (b *Buffer) Size() int64 { return b.size }

// Gap is what an excerpt leaves out. Its zero value is nothing.
type Gap struct {
	Bytes, Of           int64
	FirstLine, LastLine int // from 1; a part of each may be shown
}

func (g Gap) String() string {
	return fmt.Sprintf("%d of %d bytes left out, in lines %d-%d", g.Bytes, g.Of, g.FirstLine, g.LastLine)
}

// Cut returns the text, or about room bytes of it with a remark between them that ends in where to find the rest.
// The end gets more than the start, since a log tells last what went wrong.
func (b *Buffer) Cut(room int, where string) (string, Gap) {
	room = min(room, b.keep)
	if b.size <= int64(room) {
		return string(b.head), Gap{}
	}
	head := b.head[:room*2/5]
	if i := bytes.LastIndexByte(head, '\n'); i >= len(head)/2 {
		head = head[:i+1]
	}
	tail := b.tail
	if want := room - len(head); len(tail) < want { // nothing was dropped between the two
		tail = append(bytes.Clone(b.head[len(b.head)-(want-len(tail)):]), tail...)
	} else {
		tail = tail[len(tail)-want:]
	}
	lastLine := b.newlines - bytes.Count(tail, []byte("\n")) + 1
	if i := bytes.IndexByte(tail, '\n'); i >= 0 && i < len(tail)/2 {
		tail = tail[i+1:]
	}
	gap := Gap{
		Bytes: b.size - int64(len(head)+len(tail)), Of: b.size,
		FirstLine: bytes.Count(head, []byte("\n")) + 1, LastLine: lastLine,
	}
	return fmt.Sprintf("%s\n[… %s; %s …]\n%s", strings.TrimSuffix(string(head), "\n"), gap, where, tail), gap
}

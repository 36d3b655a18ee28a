package patch

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"io"

	"github.com/go-git/go-git/v5/plumbing"

	"agentrun/internal/gitdir"
)

const windowSize = 64 << 10

// Source is the content that a patch applies to. It is read through a few windows, so that a small patch to
// a large file takes little memory.
type Source struct {
	file    io.ReaderAt
	size    int
	windows [4]window // the latest first; a search for a hunk reads in two places at once
	err     error
}

type window struct {
	start int
	data  []byte
}

// NewSource returns the first size bytes of file.
func NewSource(file io.ReaderAt, size int) *Source { return &Source{file: file, size: size} }

// SourceOf returns content that is in memory already.
func SourceOf(data []byte) *Source { return &Source{size: len(data), windows: [4]window{{0, data}}} }

// Err returns the first error in reading. Nothing that was worked out from the source holds after one.
func (s *Source) Err() error { return s.err }

// around returns a window that holds the offset.
func (s *Source) around(offset int) window {
	holds := func(w window) bool { return w.start <= offset && offset < w.start+len(w.data) }
	i := 0
	for i < len(s.windows)-1 && !holds(s.windows[i]) {
		i++
	}
	w := s.windows[i]
	if !holds(w) {
		if w.data == nil {
			w.data = make([]byte, min(windowSize, s.size))
		}
		w.start = offset - offset%windowSize
		w.data = w.data[:min(windowSize, s.size-w.start)]
		if n, err := s.file.ReadAt(w.data, int64(w.start)); n < len(w.data) {
			s.err = cmp.Or(s.err, err)
		}
	}
	copy(s.windows[1:i+1], s.windows[:i])
	s.windows[0] = w
	return w
}

// each passes a range to use in pieces, until that returns false.
func (s *Source) each(from, to int, use func([]byte) bool) bool {
	for from < to {
		w := s.around(from)
		piece := w.data[from-w.start : min(to-w.start, len(w.data))]
		if !use(piece) {
			return false
		}
		from += len(piece)
	}
	return true
}

// Copy writes all of the content.
func (s *Source) Copy(w io.Writer) error { return cmp.Or(s.copyRange(w, 0, s.size), s.err) }

func (s *Source) copyRange(w io.Writer, from, to int) (err error) {
	s.each(from, to, func(piece []byte) bool {
		_, err = w.Write(piece)
		return err == nil
	})
	return err
}

// named reports whether id is the content's full id as a blob.
func (s *Source) named(id string) bool {
	sum := gitdir.NewObjectHash(plumbing.BlobObject, int64(s.size), len(id) > 40)
	return s.Copy(sum) == nil && hex.EncodeToString(sum.Sum(nil)) == id
}

// cursor is the start of a line, or the end of the content.
type cursor struct{ line, offset int }

func (s *Source) next(c cursor) cursor {
	s.each(c.offset, s.size, func(piece []byte) bool {
		line, _ := cutLine(piece)
		c.offset += len(line)
		return unterminated(line)
	})
	return cursor{c.line + 1, c.offset}
}

func (s *Source) previous(c cursor) cursor {
	for end := c.offset - 1; end > 0; {
		w := s.around(end - 1)
		if i := bytes.LastIndexByte(w.data[:end-w.start], '\n'); i >= 0 {
			return cursor{c.line - 1, w.start + i + 1}
		}
		end = w.start
	}
	return cursor{c.line - 1, 0}
}

// hasLine reports whether this very line begins at the offset.
func (s *Source) hasLine(offset int, line []byte) bool {
	end := offset + len(line)
	if len(line) == 0 || end > s.size || unterminated(line) && end < s.size {
		return false
	}
	return s.each(offset, end, func(piece []byte) (same bool) {
		line, same = bytes.CutPrefix(line, piece)
		return same
	})
}

package patch

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/go-git/go-git/v5/plumbing"

	"agentrun/internal/gitdir"
)

// maxCompared bounds the lines compared in looking for one file's hunks.
const maxCompared = 50_000_000

// ErrMisfit means that a sound patch was made for other content.
var ErrMisfit = errors.New("the file differs from the one that the patch was made for")

var errTooLarge = errors.New("the result is too large")

// Applied describes what Apply wrote.
type Applied struct {
	Size           int
	Added, Deleted int  // lines
	Binary         bool // before or after; no lines are counted then
}

// hunks yields the hunks, which Read has checked.
func (f File) hunks() iter.Seq[hunk] {
	return func(yield func(hunk) bool) {
		for rest := f.body; !f.binary && len(rest) > 0; {
			var h hunk
			h, rest, _ = cutHunk(rest)
			if !yield(h) {
				return
			}
		}
	}
}

// side yields the hunk's lines, less those with the sign.
func (h hunk) side(without byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := h.lines; len(rest) > 0; {
			var op byte
			var line []byte
			op, line, rest = cutHunkLine(rest)
			if op != without && !yield(line) {
				return
			}
		}
	}
}

// ExpectsCRLF reports whether the patch was made for content with CRLF, which must then stay as it is.
func (f File) ExpectsCRLF(old *Source) bool {
	if len(f.body) == 0 || old.named(f.oldID) {
		return true
	}
	for h := range f.hunks() {
		for line := range h.side('+') {
			if bytes.HasSuffix(line, []byte("\r\n")) {
				return true
			}
		}
	}
	return false
}

// Apply writes the new content, which may not exceed limit bytes, in many small pieces. After an error, what
// it wrote is worthless.
func (f File) Apply(w io.Writer, old *Source, limit int) (result Applied, err error) {
	before, out := &output{w: io.Discard, limit: old.size}, &output{w: w, limit: limit}
	_ = old.Copy(before) // it has room, and the caller asks old for its error
	if f.binary {
		err = f.applyBinary(out, old)
		// Text in this form must not get past a limit on changed lines.
		result.Added, result.Deleted = out.lines(), before.lines()
	} else {
		result, err = f.applyHunks(out, old, before.lines())
	}
	if err == nil && f.NewPath == "" && out.size > 0 {
		err = ErrMisfit
	}
	if out.binary || before.binary {
		result = Applied{Binary: true}
	}
	result.Size = out.size
	return result, err
}

// output bounds and describes what passes through it.
type output struct {
	w           io.Writer
	size, limit int
	newlines    int
	open        bool // the last line has no newline yet
	binary      bool
}

func (o *output) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	} else if len(p) > o.limit-o.size {
		return 0, errTooLarge
	}
	if o.size < binaryWindow {
		o.binary = o.binary || IsBinary(p[:min(len(p), binaryWindow-o.size)])
	}
	o.size, o.newlines, o.open = o.size+len(p), o.newlines+bytes.Count(p, []byte("\n")), unterminated(p)
	return o.w.Write(p)
}

func (o *output) lines() int {
	if o.open {
		return o.newlines + 1
	}
	return o.newlines
}

func (f File) applyBinary(out *output, old *Source) error {
	if f.OldPath != "" && !old.named(f.oldID) {
		return ErrMisfit
	}
	content, err := openBinary(f.body)
	if err != nil {
		return err
	} else if content.size > int64(out.limit) {
		return errTooLarge
	}
	sum := gitdir.NewObjectHash(plumbing.BlobObject, content.size, len(f.newID) > 40)
	out.w = io.MultiWriter(out.w, sum)
	if err := content.writeTo(out, old); err != nil {
		return err
	}
	if f.NewPath != "" && hex.EncodeToString(sum.Sum(nil)) != f.newID {
		return errors.New("the binary content does not match its hash")
	}
	return nil
}

// applyHunks needs each hunk's lines to match exactly. Like git apply, it finds a hunk that has moved.
func (f File) applyHunks(out *output, old *Source, lines int) (result Applied, err error) {
	var done cursor
	shift, budget := 0, maxCompared
	for h := range f.hunks() {
		first, last := done.line, lines-h.oldLines
		if !h.endsInContext {
			first = max(first, last)
		}
		if h.position <= 1 {
			last = min(last, 0)
		}
		stated := min(h.position, lines) - 1
		start := done
		for start.line < max(first, min(stated+shift, last)) {
			start = old.next(start)
		}
		at, end, found := h.nearest(old, start, first, last, &budget)
		if !found {
			return result, fmt.Errorf("line %d: %w", h.position, ErrMisfit)
		}
		if err := old.copyRange(out, done.offset, at.offset); err != nil {
			return result, err
		}
		for line := range h.side('-') {
			if _, err := out.Write(line); err != nil {
				return result, err
			}
		}
		done, shift = end, at.line-stated
		result.Added, result.Deleted = result.Added+h.added, result.Deleted+h.deleted
	}
	return result, old.copyRange(out, done.offset, old.size)
}

// nearest returns where the hunk's old lines begin and end: as near to start as can be, from line first to last.
func (h hunk) nearest(old *Source, start cursor, first, last int, budget *int) (at, end cursor, found bool) {
	fits := func(at cursor) bool {
		end = at
		for rest := h.lines; len(rest) > 0; {
			var op byte
			var line []byte
			op, line, rest = cutHunkLine(rest)
			*budget -= 1 + len(line)/256
			if op == '+' {
				continue
			}
			if !old.hasLine(end.offset, line) {
				return false
			}
			end = cursor{end.line + 1, end.offset + len(line)}
		}
		return true
	}
	ahead, behind := start, old.previous(start)
	for first <= last && (ahead.line <= last || behind.line >= first) && *budget > 0 {
		if ahead.line <= last && fits(ahead) {
			return ahead, end, true
		}
		if ahead.line > start.line {
			if behind.line >= first && fits(behind) {
				return behind, end, true
			}
			behind = old.previous(behind)
		}
		ahead = old.next(ahead)
	}
	return at, end, false
}

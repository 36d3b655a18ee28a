package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"agentrun/internal/chars"
	"agentrun/internal/secret"
	"agentrun/tools/workspace"
)

// longLineHead is how much is shown of a line that no page could hold.
const longLineHead = 2000

// lineWindow keeps a range of the lines written to it, up to
// pageBytes, and only counts the others.
type lineWindow struct {
	first, last int

	text  strings.Builder
	lines int               // how many have ended
	shown int               // the last one in text
	full  bool              // the next one didn't fit
	cut   []workspace.Lines // those of which text has only the start

	line     []byte // the start of the current line
	lineSize int
	endless  bool // its end is too far to look for
}

// fill masks r into the window. Unless toEnd is set it stops once the window
// is closed. It returns whether it reached the end.
func (l *lineWindow) fill(ctx context.Context, r io.Reader, mask *secret.Masker, toEnd bool) (bool, error) {
	masked, buf := mask.Writer(l), make([]byte, 32<<10)
	for toEnd || !l.closed() {
		if err := ctx.Err(); err != nil {
			return false, err
		}
		l.endless = l.open() && l.lineSize > maxCounted && !toEnd
		if l.endless {
			l.endLine()
			break
		}
		n, err := r.Read(buf)
		_, _ = masked.Write(buf[:n]) // l takes everything
		if errors.Is(err, io.EOF) {
			err = masked.Close()
			if l.lineSize > 0 {
				l.endLine()
			}
			return true, err
		} else if err != nil {
			return false, err
		}
	}
	return false, nil
}

// unread returns the lines that text lacks, once all are counted.
func (l *lineWindow) unread() []workspace.Lines {
	before, after := workspace.Lines{First: 1, Last: l.first - 1}, workspace.Lines{First: l.shown + 1, Last: l.lines}
	all := append(append([]workspace.Lines{before}, l.cut...), after)
	return slices.DeleteFunc(all, func(lines workspace.Lines) bool { return lines.First > lines.Last })
}

func (l *lineWindow) closed() bool { return l.full || l.lines >= l.last }

func (l *lineWindow) open() bool { return l.lines+1 >= l.first && !l.closed() }

func (l *lineWindow) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		l.lineSize += len(piece)
		if l.open() {
			l.line = append(l.line, piece[:min(len(piece), pageBytes+1-len(l.line))]...)
		}
		if piece[len(piece)-1] == '\n' {
			l.endLine()
		}
	}
	return len(p), nil
}

func (l *lineWindow) endLine() {
	if l.open() {
		line := chars.String(l.line)
		if len(line) > pageBytes {
			l.cut = append(l.cut, workspace.Lines{First: l.lines + 1, Last: l.lines + 1})
			size := showSize(int64(l.lineSize))
			if l.endless {
				size = "more than " + showSize(maxCounted)
			}
			line = fmt.Sprintf("%s… [line %d is cut here: it has %s. Use grep to look into it]\n",
				chars.Head(line, longLineHead), l.lines+1, size)
		}
		l.full = l.text.Len()+len(line) > pageBytes
		if !l.full {
			l.text.WriteString(line)
			l.shown = l.lines + 1
		}
	}
	l.lines, l.line, l.lineSize = l.lines+1, l.line[:0], 0
}

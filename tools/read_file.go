package tools

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"

	"agentrun/internal/chars"
	"agentrun/internal/event"
	"agentrun/internal/spelling"
	"agentrun/tools/workspace"
)

const (
	maxImageBytes = 3584 << 10 // under 5 MB in base64, the lowest limit among providers
	maxImageSide  = 8000
	// maxCounted is the largest file that is read to its end, to count its lines
	// and to hash it. The workspace overwrites no larger one.
	maxCounted = 64 << 20
)

type readFileInput struct {
	Path      string `json:"path"`
	StartLine int    `json:"start_line,omitempty" jsonschema:"From 1"`
	EndLine   int    `json:"end_line,omitempty" jsonschema:"Inclusive"`
}

// ReadFile returns the tool read_file. It doesn't number lines: that costs
// tokens, and small models copy the numbers into their edits.
func ReadFile(w *workspace.Workspace) Tool {
	const description = "Read a text file or an image. Paths are relative to the workspace. A long file comes in parts."
	return New("read_file", description, Reads, func(ctx context.Context, in readFileInput) (Result, error) {
		window := lineWindow{first: max(in.StartLine, 1), last: math.MaxInt}
		if in.EndLine > 0 { // models write 0 and -1 for "to the end"
			window.last = in.EndLine
		}
		if in.StartLine < 0 || window.last < window.first {
			return Result{}, fmt.Errorf(`lines count from 1, and end_line can't come before start_line. `+
				`A right call is {"path": %q, "start_line": 10, "end_line": 40}`, in.Path)
		}
		return read(ctx, w, in.Path, window)
	})
}

// content is a file that is about to be shown.
type content struct {
	*workspace.File
	size      int64
	head      []byte // valid until the first read
	mediaType string
	enc       chars.Encoding
	bom       int
	bytes     *bufio.Reader
	sum       hash.Hash // of what bytes has read
}

func openContent(ctx context.Context, w *workspace.Workspace, path string) (*content, error) {
	file, err := w.Open(ctx, path)
	if err != nil {
		return nil, explainPath(ctx, w, path, err)
	}
	c := &content{File: file, sum: sha256.New()}
	c.bytes = bufio.NewReaderSize(io.TeeReader(file.File, c.sum), 32<<10)
	info, err := file.Stat()
	if err == nil {
		c.size = info.Size()
		c.head, err = c.bytes.Peek(chars.SniffLen)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.Join(err, file.Close())
	}
	c.enc, c.bom = chars.DetectAt(file, min(c.size, maxCounted))
	c.mediaType, _, _ = strings.Cut(http.DetectContentType(c.head), ";")
	return c, nil
}

func (c *content) isImage() bool {
	return c.enc == chars.Binary &&
		slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, c.mediaType)
}

func (c *content) isText() bool { return c.enc != chars.Binary && c.mediaType != "application/pdf" }

// text reads the file in the encoding chars.Bytes.
func (c *content) text() io.Reader {
	_, _ = c.bytes.Discard(c.bom) // it was peeked
	return c.enc.Reader(c.bytes)
}

// describe is the answer for a file that is not text.
func (c *content) describe() (Result, error) {
	if c.isImage() {
		return c.image()
	}
	return Result{Text: fmt.Sprintf("%s is a binary file (%s, %s), so it is not shown.",
		c.Path, c.mediaType, showSize(c.size))}, nil
}

func read(ctx context.Context, w *workspace.Workspace, path string, window lineWindow) (Result, error) {
	file, err := openContent(ctx, w, path)
	if err != nil {
		return Result{}, err
	}
	defer file.Close()
	if !file.isText() {
		return file.describe()
	}
	whole, err := window.fill(ctx, file.text(), w.Masker(), file.size <= maxCounted)
	if err != nil {
		return Result{}, err
	}
	result, err := describeWindow(file.Path, &window, whole, file.size)
	if err != nil {
		return Result{}, err
	}
	if whole {
		w.Showed(ctx, file.Path, [sha256.Size]byte(file.sum.Sum(nil)), window.unread())
	}
	if file.enc.Unsure {
		result.Text = fmt.Sprintf("%s\n[The file is not UTF-8. It is shown as %s, which is a guess.]",
			strings.TrimSuffix(result.Text, "\n"), file.enc.Name)
	}
	return result, nil
}

func describeWindow(path string, window *lineWindow, whole bool, size int64) (Result, error) {
	total := fmt.Sprint(window.lines)
	switch {
	case !whole:
		total = "a file of " + showSize(size)
	case window.lines == 0:
		return Result{Text: "[" + path + " is empty]"}, nil
	case window.shown == 0:
		return Result{}, fmt.Errorf("start_line is %d, but %s has only %s",
			window.first, path, spelling.Count(window.lines, "line"))
	case window.first == 1 && window.shown == window.lines:
		return Result{Text: window.text.String()}, nil
	}
	note := fmt.Sprintf("[Lines %d-%d of %s.", window.first, window.shown, total)
	if window.full {
		note += fmt.Sprintf(` For more, call read_file with "start_line": %d.`, window.shown+1)
	}
	return Result{Text: strings.TrimSuffix(window.text.String(), "\n") + "\n" + note + "]"}, nil
}

func (c *content) image() (Result, error) {
	data, err := io.ReadAll(io.LimitReader(c.bytes, maxImageBytes+1))
	if err != nil {
		return Result{}, err
	}
	if len(data) > maxImageBytes {
		return Result{}, fmt.Errorf("%s is an image of %s, over the limit of %s",
			c.Path, showSize(c.size), showSize(maxImageBytes))
	}
	// A screenshot of a whole page is small in bytes, and a provider's refusal would end the run.
	if _, header, ok := bytes.Cut(data[:min(len(data), 24)], []byte("IHDR")); ok && len(header) == 8 {
		width, height := binary.BigEndian.Uint32(header), binary.BigEndian.Uint32(header[4:])
		if max(width, height) > maxImageSide {
			return Result{}, fmt.Errorf("%s is an image of %d by %d pixels, over the limit of %d a side",
				c.Path, width, height, maxImageSide)
		}
	}
	return Result{
		Text:   fmt.Sprintf("%s is an image (%s, %s).", c.Path, c.mediaType, showSize(c.size)),
		Images: []event.Image{{MediaType: c.mediaType, Data: data}},
	}, nil
}

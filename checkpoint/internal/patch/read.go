package patch

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

// maxCompared bounds the lines compared in looking for one file's hunks.
const maxCompared = 50_000_000

// ErrMisfit means that a sound patch was made for other content.
var ErrMisfit = errors.New("the file differs from the one that the patch was made for")

// File is one file's part of a patch. A path is empty, and a mode 0, where the patch gives none.
type File struct {
	OldPath, NewPath string
	OldMode, NewMode uint32
	parsed           *gitdiff.File
}

// Read parses a git patch. It does not judge the paths.
func Read(patch []byte) ([]File, error) {
	if len(patch) == 0 {
		return nil, nil
	}
	if !bytes.HasPrefix(patch, []byte("diff --git ")) {
		return nil, errors.New(`it does not begin with "diff --git"`)
	}
	parsed, _, err := gitdiff.Parse(bytes.NewReader(respell(patch)))
	if err != nil {
		return nil, err
	}
	if len(parsed) != bytes.Count(patch, []byte("\ndiff --git "))+1 || patch[len(patch)-1] != '\n' {
		return nil, errors.New("it is cut short, or holds parts that are not git's")
	}
	files := make([]File, len(parsed))
	for i, p := range parsed {
		files[i] = File{p.OldName, p.NewName, uint32(p.OldMode), uint32(p.NewMode), p}
		if err := files[i].check(); err != nil {
			return nil, fmt.Errorf("%q: %w", cmp.Or(p.NewName, p.OldName), err)
		}
	}
	return files, nil
}

// respell writes the backslashes of quoted names in octal. The parser takes
// the last one of a name for an escape of the closing quote.
func respell(patch []byte) []byte {
	if !bytes.Contains(patch, []byte(`\\"`)) {
		return patch
	}
	out, inHeader := make([]byte, 0, len(patch)), false
	for line := range bytes.Lines(patch) {
		inHeader = bytes.HasPrefix(line, []byte("diff --git ")) || inHeader && !bytes.HasPrefix(line, []byte("@@ "))
		if inHeader && bytes.ContainsRune(line, '"') {
			line = bytes.ReplaceAll(line, []byte(`\\`), []byte(`\134`))
		}
		out = append(out, line...)
	}
	return out
}

func (f File) check() error {
	p, modes := f.parsed, []uint32{0, 0o100644, 0o100755, modeLink}
	switch {
	case !slices.Contains(modes, f.OldMode) || !slices.Contains(modes, f.NewMode):
		return errors.New("it is neither a file nor a link")
	case p.IsCopy:
		return errors.New("copies are not supported")
	case p.IsNew != (f.OldPath == "") || p.IsDelete != (f.NewPath == "") || p.IsNew && (p.IsDelete || f.NewMode == 0),
		p.IsRename != (!p.IsNew && !p.IsDelete && f.OldPath != f.NewPath),
		f.OldMode != 0 && f.NewMode != 0 && f.OldMode&modeType != f.NewMode&modeType:
		return errors.New("its header contradicts itself")
	case p.IsBinary && (p.BinaryFragment == nil || len(p.OldOIDPrefix) < 40):
		return errors.New("the binary content is missing")
	case !p.IsBinary && len(p.TextFragments) == 0 && !p.IsRename && f.NewMode == 0 && !p.IsDelete:
		return errors.New("it changes nothing")
	}
	return nil
}

// ExpectsCRLF reports whether the patch was made for content with CRLF, which must then stay as it is.
func (f File) ExpectsCRLF(old []byte) bool {
	if f.parsed.IsBinary {
		return named(old, f.parsed.OldOIDPrefix)
	}
	return len(f.parsed.TextFragments) == 0 || named(old, f.parsed.OldOIDPrefix) ||
		slices.ContainsFunc(f.parsed.TextFragments, func(h *gitdiff.TextFragment) bool {
			return slices.ContainsFunc(h.Lines, func(l gitdiff.Line) bool { return l.Old() && strings.HasSuffix(l.Line, "\r\n") })
		})
}

func named(data []byte, id string) bool { return Side{Mode: 1, Data: data}.id(len(id) > 40) == id }

// Apply returns the new content, which may not exceed limit bytes.
func (f File) Apply(old []byte, limit int) (result []byte, err error) {
	if p := f.parsed; p.IsBinary {
		if !p.IsNew && !named(old, p.OldOIDPrefix) {
			return nil, ErrMisfit
		}
		out := &boundedBuffer{room: limit}
		if p.BinaryFragment.Method != gitdiff.BinaryPatchLiteral {
			return nil, errors.New("binary deltas are not supported")
		}
		if _, err := io.Copy(out, p.BinaryFragment.Data()); err != nil {
			return nil, err
		}
		if result = out.data; !p.IsDelete && !named(result, p.NewOIDPrefix) {
			return nil, errors.New("the binary content does not match its hash")
		}
	} else if result, err = applyHunks(splitLines(old), p.TextFragments); err != nil {
		return nil, err
	}
	if len(result) > limit {
		return nil, errTooLarge
	}
	if f.parsed.IsDelete && len(result) > 0 {
		return nil, ErrMisfit
	}
	return result, nil
}

var errTooLarge = errors.New("the result is too large")

type boundedBuffer struct {
	data []byte
	room int
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > b.room {
		return 0, errTooLarge
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

// applyHunks needs each hunk's lines to match exactly. Like git apply, and unlike go-gitdiff, it
// finds a hunk that has moved.
func applyHunks(lines []string, hunks []*gitdiff.TextFragment) ([]byte, error) {
	var result []byte
	keep := func(lines []string) {
		for _, line := range lines {
			result = append(result, line...)
		}
	}
	done, shift, budget := 0, 0, maxCompared
	for _, h := range hunks {
		var old, replacement []string
		for _, line := range h.Lines {
			if line.Old() {
				old = append(old, line.Line)
			}
			if line.New() {
				replacement = append(replacement, line.Line)
			}
		}
		first, last := done, len(lines)-len(old)
		if h.TrailingContext == 0 {
			first = max(first, last)
		}
		if h.OldPosition <= 1 {
			last = min(last, 0)
		}
		stated := int(min(h.OldPosition, int64(len(lines)))) - 1
		at := nearest(stated+shift, first, last, &budget, func(at int) bool {
			n := 0
			for n < len(old) && lines[at+n] == old[n] {
				n++
			}
			budget -= n + 1
			return n == len(old)
		})
		if at < 0 {
			return nil, fmt.Errorf("line %d: %w", h.OldPosition, ErrMisfit)
		}
		keep(lines[done:at])
		keep(replacement)
		done, shift = at+len(old), at-stated
	}
	keep(lines[done:])
	return result, nil
}

// nearest returns the number from first to last that fits and is nearest to start, or -1.
func nearest(start, first, last int, budget *int, fits func(int) bool) int {
	start = max(first, min(start, last))
	for step := 0; first <= last && (start+step <= last || start-step >= first) && *budget > 0; step++ {
		if start+step <= last && fits(start+step) {
			return start + step
		}
		if step > 0 && start-step >= first && fits(start-step) {
			return start - step
		}
	}
	return -1
}

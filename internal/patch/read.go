package patch

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

const (
	fileMarker = "diff --git "
	hunkMarker = "@@ -"
	maxHeader  = 256 << 10 // far more than the longest paths take
)

// headerLines begin the lines that may follow a file's first.
var headerLines = []string{
	"--- ", "+++ ", "index ", "old mode ", "new mode ", "deleted file mode ", "new file mode ", "similarity index ",
	"dissimilarity index ", "rename from ", "rename to ", "rename old ", "rename new ", "copy from ", "copy to ",
}

var errForeign = errors.New("it is cut short, or holds parts that are not git's")

// File is one file's part of a patch. A path is empty, and a mode 0, where the patch gives none.
type File struct {
	OldPath, NewPath string
	OldMode, NewMode uint32

	oldID, newID string
	binary       bool
	body         []byte // the hunks or the binary section, within the patch
}

// Read parses a git patch. It does not judge the paths. The files share the patch's memory.
func Read(patch []byte) ([]File, error) {
	switch {
	case len(patch) == 0:
		return nil, nil
	case !hasPrefix(patch, fileMarker):
		return nil, errors.New(`it does not begin with "diff --git"`)
	case unterminated(patch):
		return nil, errForeign
	}
	next := []byte("\n" + fileMarker) // no line of a hunk can begin so
	var files []File
	for len(patch) > 0 {
		end := cmp.Or(bytes.Index(patch, next)+1, len(patch))
		file, err := readFile(patch[:end])
		if err != nil {
			return nil, err
		}
		files, patch = append(files, file), patch[end:]
	}
	return files, nil
}

func hasPrefix(data []byte, prefix string) bool {
	return len(data) >= len(prefix) && string(data[:len(prefix)]) == prefix
}

// cutLine keeps the newline with the line.
func cutLine(data []byte) (line, rest []byte) {
	end := cmp.Or(bytes.IndexByte(data, '\n')+1, len(data))
	return data[:end], data[end:]
}

// readFile leaves the header to go-gitdiff, but not the rest, of which that would copy each line.
func readFile(section []byte) (File, error) {
	_, rest := cutLine(section)
	for slices.ContainsFunc(headerLines, func(start string) bool { return hasPrefix(rest, start) }) {
		_, rest = cutLine(rest)
	}
	header := section[:len(section)-len(rest)]
	if len(header) > maxHeader {
		return File{}, errors.New("a file's header is too long")
	}
	parsed, _, err := gitdiff.Parse(bytes.NewBuffer(escapeBackslashes(header)))
	if err != nil || len(parsed) != 1 {
		return File{}, cmp.Or(err, errForeign)
	}
	p := parsed[0]
	f := File{
		OldPath: p.OldName, NewPath: p.NewName, OldMode: uint32(p.OldMode), NewMode: uint32(p.NewMode),
		oldID: p.OldOIDPrefix, newID: p.NewOIDPrefix,
	}
	err = f.readBody(rest)
	if err == nil {
		err = f.check(p)
	}
	if err != nil {
		return f, fmt.Errorf("%q: %w", cmp.Or(p.NewName, p.OldName), err)
	}
	return f, nil
}

// escapeBackslashes writes the backslashes of quoted names in octal. The parser takes
// the last one of a name for an escape of the closing quote.
func escapeBackslashes(header []byte) []byte {
	if !bytes.Contains(header, []byte(`\\"`)) {
		return header
	}
	var out []byte
	for line := range bytes.Lines(header) {
		if bytes.ContainsRune(line, '"') {
			line = bytes.ReplaceAll(line, []byte(`\\`), []byte(`\134`))
		}
		out = append(out, line...)
	}
	return out
}

// readBody passes over text after the last hunk, such as a mail's signature, unless git would apply it.
func (f *File) readBody(body []byte) (err error) {
	rest := body
	switch {
	case hasPrefix(body, "Binary files "), hasPrefix(body, "Files "), hasPrefix(body, binaryMarker) && len(f.oldID) < 40:
		return errors.New("the binary content is missing")
	case hasPrefix(body, binaryMarker):
		f.binary, f.body = true, body[len(binaryMarker):]
	default:
		for hasPrefix(rest, hunkMarker) {
			var h hunk
			h, rest, err = cutHunk(rest)
			if err != nil {
				return err
			}
			if f.OldPath == "" && h.oldLines > 0 || f.NewPath == "" && h.newLines > 0 {
				return errors.New("its header contradicts its hunks")
			}
		}
		f.body = body[:len(body)-len(rest)]
	}
	if bytes.Contains(rest, []byte("\n"+hunkMarker)) {
		return errForeign
	}
	return nil
}

func (f *File) check(p *gitdiff.File) error {
	modes := []uint32{0, 0o100644, 0o100755, modeLink}
	switch {
	case !slices.Contains(modes, f.OldMode) || !slices.Contains(modes, f.NewMode):
		return errors.New("it is neither a file nor a link")
	case p.IsCopy:
		return errors.New("copies are not supported")
	case p.IsNew != (f.OldPath == "") || p.IsDelete != (f.NewPath == "") || p.IsNew && (p.IsDelete || f.NewMode == 0),
		p.IsRename != (!p.IsNew && !p.IsDelete && f.OldPath != f.NewPath),
		f.OldMode != 0 && f.NewMode != 0 && f.OldMode&modeType != f.NewMode&modeType:
		return errors.New("its header contradicts itself")
	case !f.binary && len(f.body) == 0 && !p.IsRename && f.NewMode == 0 && !p.IsDelete:
		return errors.New("it changes nothing")
	}
	return nil
}

// hunk is a stretch of a patch that has been checked.
type hunk struct {
	position           int // of its first old line, from 1
	oldLines, newLines int
	added, deleted     int
	endsInContext      bool
	lines              []byte
}

// cutHunk reads the hunk that text begins with.
func cutHunk(text []byte) (h hunk, rest []byte, err error) {
	header, body := cutLine(text)
	ranges, _, closed := bytes.Cut(header[len(hunkMarker):], []byte(" @@"))
	oldRange, newRange, _ := bytes.Cut(ranges, []byte(" +"))
	var oldOK, newOK bool
	h.position, h.oldLines, oldOK = parseRange(oldRange)
	_, h.newLines, newOK = parseRange(newRange)
	if !closed || !oldOK || !newOK {
		return h, nil, fmt.Errorf("bad hunk header %.40q", header)
	}
	rest = body
	olds, news := h.oldLines, h.newLines
	for (olds > 0 || news > 0) && len(rest) > 0 {
		var op byte
		op, _, rest = cutHunkLine(rest)
		h.endsInContext = op == ' '
		switch op {
		case ' ':
			olds, news = olds-1, news-1
		case '-':
			olds, h.deleted = olds-1, h.deleted+1
		case '+':
			news, h.added = news-1, h.added+1
		default:
			return h, nil, fmt.Errorf("the hunk at line %d has a line that begins with %q", h.position, op)
		}
	}
	if olds != 0 || news != 0 || h.added+h.deleted == 0 {
		return h, nil, fmt.Errorf("the hunk at line %d is cut short, miscounted or empty", h.position)
	}
	h.lines = body[:len(body)-len(rest)]
	return h, rest, nil
}

func parseRange(text []byte) (position, lines int, ok bool) {
	first, count, counted := strings.Cut(string(text[:min(len(text), 40)]), ",")
	position, err := strconv.Atoi(first)
	lines = 1
	if err == nil && counted {
		lines, err = strconv.Atoi(count)
	}
	return position, lines, err == nil && position >= 0 && lines >= 0
}

// cutHunkLine returns a line's sign, and the line as the file has it.
func cutHunkLine(text []byte) (op byte, line, rest []byte) {
	line, rest = cutLine(text)
	op = ' ' // an editor may have dropped it from an empty line
	if line[0] != '\n' {
		op, line = line[0], line[1:]
	}
	if hasPrefix(rest, `\ `) { // "No newline at end of file", in any language
		line = line[:len(line)-1]
		_, rest = cutLine(rest)
	}
	return op, line, rest
}

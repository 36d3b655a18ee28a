package patch

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"encoding/hex"
	"io"
	"os"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"agentrun/checkpoint/internal/gitdir"
)

const (
	contextLines = 3
	modeType     = 0o170000
	modeLink     = 0o120000
)

// Side is a file before or after. The zero Side is an absent file.
type Side struct {
	Path string
	Mode uint32 // as git records it
	Data []byte
}

// Write writes the patch that turns before into after. Their paths may differ only if their data don't.
func Write(w io.Writer, before, after Side, useSHA256 bool) error {
	if before.Mode != 0 && after.Mode != 0 && before.Mode&modeType != after.Mode&modeType {
		if err := Write(w, before, Side{}, useSHA256); err != nil {
			return err
		}
		before = Side{}
	}
	file := &gitdiff.File{
		OldName: before.Path, OldMode: os.FileMode(before.Mode), IsNew: before.Mode == 0,
		NewName: after.Path, IsDelete: after.Mode == 0,
	}
	if after.Mode != before.Mode {
		file.NewMode = os.FileMode(after.Mode)
	}
	differs := !bytes.Equal(before.Data, after.Data)
	// The index line also tells git apply that a renamed path is a link, and so out of the way of new files.
	if differs || file.IsNew || file.IsDelete || before.Mode == modeLink {
		file.OldOIDPrefix, file.NewOIDPrefix = before.id(useSHA256), after.id(useSHA256)
	}
	if !file.IsNew && !file.IsDelete && before.Path != after.Path {
		file.IsRename, file.Score = true, 100
	}
	switch {
	case differs && (IsBinary(before.Data) || IsBinary(after.Data)):
		file.IsBinary, file.BinaryFragment, file.ReverseBinaryFragment = true, literal(after.Data), literal(before.Data)
	case differs:
		file.TextFragments = hunks(splitLines(before.Data), splitLines(after.Data))
	}
	text := endNames(file.String(), len(file.TextFragments) > 0)
	if header, rest, _ := strings.Cut(text, "\n"); strings.Contains(header, " /") && !strings.Contains(header, `"`) {
		// git can't tell where such a name ends, unless it is quoted.
		text = `diff --git "a/` + cmp.Or(before.Path, after.Path) + `" "b/` + cmp.Or(after.Path, before.Path) + "\"\n" + rest
	}
	_, err := io.WriteString(w, text)
	return err
}

// endNames puts a tab after a name with a space, as git does, so that it isn't read as holding a date.
func endNames(text string, hasHunks bool) string {
	if !hasHunks {
		return text
	}
	end := strings.Index(text, "\n@@ ")
	lines := strings.Split(text[:end], "\n")
	for i := len(lines) - 2; i < len(lines); i++ {
		if strings.Contains(lines[i][len("--- "):], " ") {
			lines[i] += "\t"
		}
	}
	return strings.Join(lines, "\n") + text[end:]
}

// id is the blob's full name in the repository's own hash, which git demands of a binary patch.
func (s Side) id(useSHA256 bool) string {
	id := hex.EncodeToString([]byte(gitdir.BlobID(s.Data, useSHA256)))
	if s.Mode == 0 {
		return strings.Repeat("0", len(id))
	}
	return id
}

func literal(data []byte) *gitdiff.BinaryFragment {
	var packed bytes.Buffer
	w, _ := zlib.NewWriterLevel(&packed, zlib.BestSpeed) // a valid level, and memory can't fail
	_, _ = w.Write(data)
	_ = w.Close()
	return &gitdiff.BinaryFragment{Method: gitdiff.BinaryPatchLiteral, Size: int64(len(data)), RawData: packed.Bytes()}
}

func hunks(a, b []string) (fragments []*gitdiff.TextFragment) {
	for edits := compare(a, b); len(edits) > 0; {
		n := 1
		for n < len(edits) && edits[n].oldStart-edits[n-1].oldEnd <= 2*contextLines {
			n++
		}
		fragments, edits = append(fragments, hunk(a, b, edits[:n])), edits[n:]
	}
	return fragments
}

func hunk(a, b []string, edits []edit) *gitdiff.TextFragment {
	first, last := edits[0], edits[len(edits)-1]
	lead, trail := min(contextLines, first.oldStart), min(contextLines, len(a)-last.oldEnd)
	f := &gitdiff.TextFragment{}
	f.OldPosition, f.OldLines = span(first.oldStart-lead, last.oldEnd+trail)
	f.NewPosition, f.NewLines = span(first.newStart-lead, last.newEnd+trail)
	add := func(op gitdiff.LineOp, lines []string) {
		for _, line := range lines {
			f.Lines = append(f.Lines, gitdiff.Line{Op: op, Line: line})
		}
	}
	at := first.oldStart - lead
	for _, e := range edits {
		add(gitdiff.OpContext, a[at:e.oldStart])
		add(gitdiff.OpDelete, a[e.oldStart:e.oldEnd])
		add(gitdiff.OpAdd, b[e.newStart:e.newEnd])
		at = e.oldEnd
	}
	add(gitdiff.OpContext, a[at:at+trail])
	return f
}

func span(start, end int) (position, lines int64) {
	if start == end {
		return int64(start), 0
	}
	return int64(start + 1), int64(end - start)
}

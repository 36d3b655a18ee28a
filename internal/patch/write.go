package patch

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
	"github.com/go-git/go-git/v5/plumbing"

	"agentrun/internal/gitdir"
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
	binary := IsBinary(before.Data) || IsBinary(after.Data)
	out := bufio.NewWriter(w) // Flush reports the first error
	_, _ = out.WriteString(header(file, differs && !binary))
	switch {
	case differs && binary:
		_, _ = out.WriteString(binaryMarker)
		writeLiteral(out, after.Data)
		writeLiteral(out, before.Data)
	case differs:
		writeHunks(out, newText(before.Data), newText(after.Data))
	}
	return out.Flush()
}

// header returns the lines that come before a file's content.
func header(file *gitdiff.File, hasHunks bool) string {
	if hasHunks {
		file.TextFragments = []*gitdiff.TextFragment{{}} // only then does go-gitdiff write both names
	}
	text := file.String()
	if hasHunks {
		names, _, _ := strings.Cut(text, "\n"+hunkMarker)
		text = endNames(names) + "\n"
	}
	if first, rest, _ := strings.Cut(text, "\n"); strings.Contains(first, " /") && !strings.Contains(first, `"`) {
		// git can't tell where such a name ends, unless it is quoted.
		from, to := cmp.Or(file.OldName, file.NewName), cmp.Or(file.NewName, file.OldName)
		text = `diff --git "a/` + from + `" "b/` + to + "\"\n" + rest
	}
	return text
}

// endNames puts a tab after a name with a space, as git does, so that it isn't read as holding a date.
func endNames(header string) string {
	lines := strings.Split(header, "\n")
	for i := len(lines) - 2; i < len(lines); i++ {
		if strings.Contains(lines[i][len("--- "):], " ") {
			lines[i] += "\t"
		}
	}
	return strings.Join(lines, "\n")
}

// id is the blob's full name in the repository's own hash, which git demands of a binary patch.
func (s Side) id(useSHA256 bool) string {
	id := hex.EncodeToString(gitdir.ObjectID(plumbing.BlobObject, s.Data, useSHA256))
	if s.Mode == 0 {
		return strings.Repeat("0", len(id))
	}
	return id
}

func writeHunks(w *bufio.Writer, a, b text) {
	for edits := compare(a, b); len(edits) > 0; {
		n := 1
		for n < len(edits) && edits[n].oldStart-edits[n-1].oldEnd <= 2*contextLines {
			n++
		}
		writeHunk(w, a, b, edits[:n])
		edits = edits[n:]
	}
}

func writeHunk(w *bufio.Writer, a, b text, edits []edit) {
	first, last := edits[0], edits[len(edits)-1]
	lead, trail := min(contextLines, first.oldStart), min(contextLines, a.len()-last.oldEnd)
	fmt.Fprintf(w, "@@ -%s +%s @@\n",
		span(first.oldStart-lead, last.oldEnd+trail), span(first.newStart-lead, last.newEnd+trail))
	add := func(op byte, lines []byte) {
		for line := range bytes.Lines(lines) {
			_ = w.WriteByte(op)
			_, _ = w.Write(line)
		}
		if unterminated(lines) {
			_, _ = w.WriteString("\n\\ No newline at end of file\n")
		}
	}
	at := first.oldStart - lead
	for _, e := range edits {
		add(' ', a.lines(at, e.oldStart))
		add('-', a.lines(e.oldStart, e.oldEnd))
		add('+', b.lines(e.newStart, e.newEnd))
		at = e.oldEnd
	}
	add(' ', a.lines(at, at+trail))
}

func span(start, end int32) string {
	if start == end {
		return fmt.Sprintf("%d,0", start)
	}
	return fmt.Sprintf("%d,%d", start+1, end-start)
}

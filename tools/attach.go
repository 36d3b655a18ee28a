package tools

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"strings"

	"agentrun/internal/chars"
	"agentrun/internal/excerpt"
	"agentrun/internal/textfile"
	"agentrun/tools/workspace"
)

const attachBytes = 256 << 10

// Attach is AttachWithin 256 KiB.
func Attach(ctx context.Context, w *workspace.Workspace, path string) (Result, error) {
	result, _, err := AttachWithin(ctx, w, path, attachBytes)
	return result, err
}

// AttachWithin reads a file for the task's context. Of text that is longer than room it keeps
// the start and the end. lack says what the model doesn't get, if anything.
func AttachWithin(
	ctx context.Context, w *workspace.Workspace, path string, room int,
) (result Result, lack string, err error) {
	file, err := openContent(ctx, w, path)
	if err != nil {
		return Result{}, "", err
	}
	defer file.Close()
	if file.enc == chars.Binary && !file.isImage() && textfile.MostlyText(file.head) {
		file.enc = chars.Bytes // a log with a stray NUL
	}
	if !file.isText() {
		result, err = file.describe()
		if len(result.Images) == 0 {
			lack = "it is binary, so the model got none of it"
		}
		return result, lack, err
	}

	text := excerpt.New(room)
	masked := w.Masker().Writer(text)
	for source := file.text(); err == nil; {
		if ctx.Err() != nil {
			return Result{}, "", ctx.Err()
		}
		_, err = io.CopyN(masked, source, 1<<20)
	}
	if !errors.Is(err, io.EOF) {
		return Result{}, "", err
	}
	_ = masked.Close() // a Buffer takes everything

	shown, gap := text.Cut(room, "read_file shows them")
	var unread []workspace.Lines
	if gap.Bytes > 0 {
		lack, unread = gap.String(), []workspace.Lines{{First: gap.FirstLine, Last: gap.LastLine}}
	}
	w.Showed(ctx, file.Path, [sha256.Size]byte(file.sum.Sum(nil)), unread)
	if shown == "" {
		shown = "[" + file.Path + " is empty]"
	}
	return Result{Text: strings.ReplaceAll(chars.String([]byte(shown)), "\x00", "\ufffd")}, lack, nil
}

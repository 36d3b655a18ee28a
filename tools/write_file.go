package tools

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"agentrun/internal/lazy"
	"agentrun/internal/spelling"
	"agentrun/tools/internal/edit"
	"agentrun/tools/workspace"
)

type writeFileInput struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

// WriteFile returns the tool write_file.
func WriteFile(w *workspace.Workspace) Tool {
	const description = "Create a file and its folders, or replace all of its content."
	return New("write_file", description, Changes, func(ctx context.Context, in writeFileInput) (Result, error) {
		var old workspace.Existing
		var content []byte
		changes, err := w.Edit(ctx, func(e *workspace.Edit) error {
			return e.Replace(in.Path, func(existing workspace.Existing) (_ []byte, err error) {
				old = existing
				if err := checkWhole(old, in.Content); err != nil {
					return nil, fmt.Errorf("%s was not overwritten: %w", in.Path, err)
				}
				content, err = edit.Rewrite(old.Content, in.Content)
				return content, err
			})
		})
		if err != nil {
			return Result{}, explainPath(ctx, w, in.Path, err)
		}
		text := fmt.Sprintf("Wrote %s (%s).", in.Path, showSize(int64(len(content))))
		if old.Found && bytes.Equal(old.Content, content) {
			text = fmt.Sprintf("Nothing changed: %s already has this content.", in.Path)
		}
		text += formNote(old.Content, content)
		if string(content) != in.Content {
			text += " To store it otherwise, delete it first."
		}
		if note := w.NewFilesNote(changes); note != "" {
			text += " " + note
		}
		return Result{Text: text + ignoredNote(w, in.Path)}, nil
	})
}

// readNote matches the remarks that stand among a file's lines when a model is shown them.
var readNote = lazy.Regexp(`(?m)^\[(Lines \d+-\d+ of .*|… \d+ of \d+ bytes left out.*|` +
	`The file is not UTF-8\..*)\]\r?$|… \[line \d+ is cut here`)

// checkWhole refuses content that is only the part of the file which the model has seen.
func checkWhole(old workspace.Existing, content string) error {
	text, ok := edit.Text(old.Content)
	if !old.Found || !ok {
		return nil
	}
	const remedy = "Change the file with edit_file, or read the rest first. To start it afresh, delete it first"
	lines, kept := slices.Collect(strings.Lines(text)), map[string]int{}
	for line := range strings.Lines(content) {
		kept[strings.TrimSpace(line)]++
	}
	var unread []string
	for i, line := range lines {
		line = strings.TrimSpace(line)
		isRead := !slices.ContainsFunc(old.Unread, func(s workspace.Lines) bool { return s.First <= i+1 && i+1 <= s.Last })
		if isRead { // in a repetitive file, it must not stand in for an unread line too
			kept[line]--
		} else if line != "" {
			unread = append(unread, line)
		}
	}
	lost := 0
	for _, line := range unread {
		kept[line]--
		if kept[line] < 0 {
			lost++
		}
	}
	// The model may know the rest from a command, so losing a few of them is an edit like any other.
	if 2*lost > len(unread) {
		return fmt.Errorf("you have read only a part of its %s, and content lacks %d of the others. %s",
			spelling.Count(len(lines), "line"), lost, remedy)
	}
	if note := readNote().FindString(content); note != "" && !readNote().MatchString(text) {
		return fmt.Errorf("content has %q, which is a remark on what you were shown, and no part of the file. %s",
			note, remedy)
	}
	return nil
}

// formNote says how a file is stored, unless that is plain UTF-8 with LF before and after.
func formNote(before, after []byte) string {
	const plain = "UTF-8 with LF line endings"
	switch was, is := edit.Form(before), edit.Form(after); {
	case len(before) == 0 || len(after) == 0 || was == "" && is == "":
		return ""
	case was == is:
		return fmt.Sprintf(" It stays in %s.", is)
	default:
		return fmt.Sprintf(" It was in %s, and is now in %s.", cmp.Or(was, plain), cmp.Or(is, plain))
	}
}

// ignoredNote warns of work that would be lost.
func ignoredNote(w *workspace.Workspace, path string) string {
	if w.Ignored(path) {
		return " It is an ignored file, so the change won't be in the patch."
	}
	return ""
}

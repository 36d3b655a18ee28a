package tools

import (
	"context"
	"fmt"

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
		if _, err := w.Edit(ctx, func(e *workspace.Edit) error { return e.Write(in.Path, []byte(in.Content)) }); err != nil {
			return Result{}, explainPath(ctx, w, in.Path, err)
		}
		return Result{Text: fmt.Sprintf("Wrote %s (%s).%s", in.Path, showSize(int64(len(in.Content))), ignoredNote(w, in.Path))}, nil
	})
}

// ignoredNote warns of work that would be lost.
func ignoredNote(w *workspace.Workspace, path string) string {
	if w.Ignored(path) {
		return " It is an ignored file, so the change won't be in the patch."
	}
	return ""
}

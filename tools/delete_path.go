package tools

import (
	"context"

	"agentrun/tools/workspace"
)

type deletePathInput struct {
	Path string `json:"path"`
}

// DeletePath returns the tool delete_path.
func DeletePath(w *workspace.Workspace) Tool {
	const description = "Delete a file, or a folder with all that it holds."
	return New("delete_path", description, Changes, func(ctx context.Context, in deletePathInput) (Result, error) {
		if _, err := w.Edit(ctx, func(e *workspace.Edit) error { return e.Delete(in.Path) }); err != nil {
			return Result{}, explainPath(ctx, w, in.Path, err)
		}
		return Result{Text: "Deleted " + in.Path + "."}, nil
	})
}

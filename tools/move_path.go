package tools

import (
	"context"
	"fmt"

	"agentrun/tools/workspace"
)

type movePathInput struct {
	Source      string `json:"source"`
	Destination string `json:"destination" jsonschema:"The full new path; must not exist"`
}

// MovePath returns the tool move_path.
func MovePath(w *workspace.Workspace) Tool {
	const description = "Move or rename a file or folder."
	return New("move_path", description, Changes, func(ctx context.Context, in movePathInput) (Result, error) {
		if _, err := w.Edit(ctx, func(e *workspace.Edit) error { return e.Move(in.Source, in.Destination) }); err != nil {
			return Result{}, explainPath(ctx, w, in.Source, err)
		}
		return Result{Text: fmt.Sprintf("Moved %s to %s.%s", in.Source, in.Destination, ignoredNote(w, in.Destination))}, nil
	})
}

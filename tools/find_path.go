package tools

import (
	"context"
	"fmt"

	"agentrun/internal/xslices"
	"agentrun/tools/workspace"
)

const pathsPerPage = 200

type findPathInput struct {
	Glob   string `json:"glob" jsonschema:"Such as *.go (any folder) or src/**/*.ts"`
	Offset int    `json:"offset,omitempty" jsonschema:"Results to skip"`
}

// FindPath returns the tool find_path.
func FindPath(w *workspace.Workspace) Tool {
	return New("find_path", "Find files by name.", Reads, func(ctx context.Context, in findPathInput) (Result, error) {
		if err := checkOffset(in.Offset); err != nil {
			return Result{}, err
		}
		files, err := globFiles(ctx, w, in.Glob)
		switch {
		case err != nil:
			return Result{}, err
		case len(files) == 0:
			return noFileMatches(in.Glob), nil
		case in.Offset >= len(files):
			return Result{Text: fmt.Sprintf("No more files: there are %d in all.", len(files))}, nil
		}
		lines := xslices.Map(files[in.Offset:min(in.Offset+pathsPerPage, len(files))], showPath)
		text, shown := page(lines, pathsPerPage)
		if next := in.Offset + shown; next < len(files) {
			text += fmt.Sprintf("\n[Files %d-%d of %d. For more, call again with \"offset\": %d.]",
				in.Offset+1, next, len(files), next)
		}
		return Result{Text: text}, nil
	})
}

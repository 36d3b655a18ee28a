package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"agentrun/tools/workspace"
)

type listDirectoryInput struct {
	Path string `json:"path"`
}

// ListDirectory returns the tool list_directory.
func ListDirectory(w *workspace.Workspace) Tool {
	const description = "List a folder's files and subfolders. The workspace's root is ."
	return New("list_directory", description, Reads, func(ctx context.Context, in listDirectoryInput) (Result, error) {
		dir := cmp.Or(in.Path, ".")
		entries, err := w.List(ctx, dir)
		switch {
		case errors.Is(err, syscall.ENOTDIR):
			return Result{}, fmt.Errorf("%s is not a folder. read_file shows a file", dir)
		case err != nil:
			return Result{}, explainPath(ctx, w, dir, err)
		case len(entries) == 0:
			return Result{Text: "[" + dir + " is empty]"}, nil
		}
		// Whole paths, so that the model can pass them on as they are.
		prefix := strings.TrimPrefix(strings.TrimRight(dir, "/")+"/", "./")
		lines := make([]string, len(entries))
		for i, entry := range entries {
			lines[i] = showPath(prefix + entry.Name)
			if entry.Dir {
				lines[i] += "/"
			}
			if entry.Link {
				lines[i] += " (link)"
			}
			if entry.Ignored {
				lines[i] += " (ignored)"
			}
		}
		return Result{Text: strings.Join(lines, "\n")}, nil
	})
}

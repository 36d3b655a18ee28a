package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"agentrun/internal/spelling"
	"agentrun/internal/xslices"
	"agentrun/tools/workspace"
)

const maxSuggestions = 3

// explainPath adds the likely fix to an error about the file at name.
func explainPath(ctx context.Context, w *workspace.Workspace, name string, err error) error {
	if errors.Is(err, syscall.EISDIR) {
		return fmt.Errorf("%s is a folder, not a file. list_directory shows what it holds", name)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	files, scanErr := w.Files(ctx)
	if scanErr != nil {
		return scanErr
	}
	if near := nearNames(strings.TrimPrefix(path.Clean(name), w.Root()+"/"), files); len(near) > 0 {
		return fmt.Errorf("%w. Did you mean %s?", err, strings.Join(near, " or "))
	}
	return fmt.Errorf("%w. find_path finds files by name", err)
}

// nearNames returns the files whose base name is like name's, nearest first.
func nearNames(name string, files []string) []string {
	type candidate struct {
		file         string
		edits, place int
	}
	stem := func(base string) string { return strings.TrimSuffix(base, path.Ext(base)) }
	want := strings.ToLower(path.Base(name))
	tolerance := min(2, len(stem(want))/2)
	var near []candidate
	for _, file := range files {
		base, edits := strings.ToLower(path.Base(file)), tolerance+1
		if max(len(base)-len(want), len(want)-len(base)) <= tolerance {
			edits = spelling.Distance(want, base)
		}
		if edits <= tolerance || stem(base) == stem(want) && stem(base) != "" {
			near = append(near, candidate{file, edits, spelling.Distance(path.Dir(name), path.Dir(file))})
		}
	}
	slices.SortStableFunc(near, func(a, b candidate) int { return cmp.Or(a.edits-b.edits, a.place-b.place) })
	return xslices.Map(near[:min(len(near), maxSuggestions)], func(c candidate) string { return showPath(c.file) })
}

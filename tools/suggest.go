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
		file            string
		spelling, place int
	}
	stem := func(base string) string { return strings.TrimSuffix(base, path.Ext(base)) }
	want := strings.ToLower(path.Base(name))
	tolerance := min(2, len(stem(want))/2)
	var near []candidate
	for _, file := range files {
		base, spelling := strings.ToLower(path.Base(file)), tolerance+1
		if max(len(base)-len(want), len(want)-len(base)) <= tolerance {
			spelling = distance(want, base)
		}
		if spelling <= tolerance || stem(base) == stem(want) && stem(base) != "" {
			near = append(near, candidate{file, spelling, distance(path.Dir(name), path.Dir(file))})
		}
	}
	slices.SortStableFunc(near, func(a, b candidate) int { return cmp.Or(a.spelling-b.spelling, a.place-b.place) })
	var names []string
	for _, c := range near[:min(len(near), maxSuggestions)] {
		names = append(names, showPath(c.file))
	}
	return names
}

// distance is Levenshtein's, over bytes.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

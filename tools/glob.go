package tools

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"agentrun/tools/workspace"
)

// Matching tries every combination of a glob's {…} groups, for every file.
const maxGlobBytes, maxGlobGroups = 1000, 6

// globFiles returns the workspace's files that match. A glob with no slash
// matches at any depth, and a folder's name stands for all that it holds.
func globFiles(ctx context.Context, w *workspace.Workspace, glob string) ([]string, error) {
	anyDepth := !strings.Contains(strings.TrimSuffix(glob, "/"), "/")
	glob = path.Clean(glob)
	if glob == "." || glob == w.Root() {
		return w.Files(ctx)
	}
	glob = strings.TrimPrefix(strings.TrimPrefix(glob, w.Root()+"/"), "/")
	if len(glob) > maxGlobBytes || strings.Count(glob, "{") > maxGlobGroups {
		return nil, fmt.Errorf("the glob is too complex: use at most %d bytes and %d {…} groups",
			maxGlobBytes, maxGlobGroups)
	}
	if !doublestar.ValidatePattern(glob) {
		return nil, fmt.Errorf("%q is not a valid glob: a [ or { is not closed. "+
			"Right ones are *.go and src/**/*.{js,ts}", glob)
	}
	files, err := w.Files(ctx)
	if err != nil {
		return nil, err
	}
	// A name such as app/[id] has brackets of its own, and a glob may stand for folders.
	plain := strings.NewReplacer("[", `\[`, "]", `\]`).Replace(glob)
	matches := matchFiles(files, glob, anyDepth)
	if len(matches) == 0 && plain != glob {
		matches = matchFiles(files, plain, anyDepth)
	}
	if len(matches) == 0 && !anyDepth {
		matches = matchFiles(files, plain+"/**", false)
	}
	return matches, nil
}

func matchFiles(files []string, glob string, anyDepth bool) (matches []string) {
	folder, nested := glob+"/", "/"+glob+"/"
	for _, file := range files {
		name := file
		if anyDepth {
			name = path.Base(file)
		}
		if name == glob || strings.HasPrefix(file, folder) || anyDepth && strings.Contains(file, nested) ||
			doublestar.MatchUnvalidated(glob, name) {
			matches = append(matches, file)
		}
	}
	return matches
}

func noFileMatches(glob string) Result {
	return Result{Text: fmt.Sprintf("No file matches %q. * stays within a name and ** crosses folders, "+
		"as in *name* or src/**/*.{js,ts}. Files that git ignores are left out.", glob)}
}

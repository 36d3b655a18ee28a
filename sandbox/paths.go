package sandbox

import (
	"os"
	"path/filepath"
	"slices"

	"agentrun/internal/fspath"
	"agentrun/internal/xslices"
)

const systemTmp = "/tmp"

// without deletes the unwanted ones from the paths.
func without(paths, unwanted []string) []string {
	return slices.DeleteFunc(paths, func(path string) bool { return slices.Contains(unwanted, path) })
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// resolve follows the links in as much of path as exists.
func resolve(path string) string {
	path, _ = fspath.Real(path)
	return path
}

func resolveAll(paths []string) []string { return xslices.Map(paths, resolve) }

// existing returns those of the paths that exist, resolved, sorted and each once.
func existing(paths ...string) []string {
	var found []string
	for _, path := range paths {
		if filepath.IsAbs(path) && exists(path) {
			found = append(found, resolve(path))
		}
	}
	return xslices.SortedSet(found)
}

// display names a path relative to the workspace, if it is in it.
func (s *Sandbox) display(path string) string {
	if rel, ok := fspath.Rel(s.cfg.Workspace, path); ok {
		return rel
	}
	return path
}

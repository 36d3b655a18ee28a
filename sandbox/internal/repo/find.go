// Package repo finds a workspace's git folders, keeps the tokens in their configuration from commands,
// and makes the copies of them that commands may change.
package repo

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/internal/fspath"
	"agentrun/internal/gitdir"
	"agentrun/internal/xslices"
)

// The search for nested repositories stops at these limits, to stay cheap in any tree.
const (
	maxFolders = 100
	maxEntries = 500 // of one folder
)

// Enclosing returns the .git of the repository that dir is in, if any, and then the folders that it points to.
func Enclosing(dir string) []string {
	for ; filepath.IsAbs(dir); dir = filepath.Dir(dir) {
		if found := at(dir); found != nil || dir == "/" {
			return found
		}
	}
	return nil
}

// Find returns what Enclosing does, and the same for every submodule and for
// the other nested repositories that are near the top.
func Find(workspace string) []string {
	found := Enclosing(workspace)
	seen := map[string]bool{workspace: true}
	var visit func(dir string)
	visit = func(dir string) {
		for _, path := range values(filepath.Join(dir, ".gitmodules"), "path") {
			if sub := filepath.Join(dir, path); filepath.IsLocal(path) && !seen[sub] && at(sub) != nil {
				seen[sub], found = true, append(found, at(sub)...)
				visit(sub)
			}
		}
	}
	visit(workspace)
	queue := []string{workspace}
	for i := 0; i < len(queue); i++ {
		for _, entry := range firstEntries(queue[i]) {
			switch name := entry.Name(); {
			case name == ".git" && !seen[queue[i]]:
				found = append(found, at(queue[i])...)
			case entry.IsDir() && name != ".git" && name != "node_modules" && len(queue) < maxFolders:
				queue = append(queue, filepath.Join(queue[i], name))
			}
		}
	}
	return xslices.SortedSet(found)
}

func firstEntries(dir string) []os.DirEntry {
	f, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	entries, _ := f.ReadDir(maxEntries)
	return entries
}

// at returns dir's own .git and, for a link, a linked worktree or a submodule, where it leads.
// A .git that git would refuse counts too, since a command could make it a valid one.
func at(dir string) []string {
	found := []string{filepath.Join(dir, ".git")}
	if !fspath.Exists(found[0]) {
		return nil
	}
	add := func(git string) {
		resolved, err := filepath.EvalSymlinks(git)
		if git != "" && err == nil && gitdir.IsGitFolder(resolved) && !slices.Contains(found, resolved) {
			found = append(found, resolved)
		}
	}
	add(gitdir.Locate(dir))
	add(gitdir.CommonDir(found[len(found)-1]))
	return found
}

func readSmall(path string) (string, error) {
	data, _, err := fspath.ReadRegular(path, 0, 4<<20)
	return string(data), err
}

// values returns every value of a key in a git configuration file, whatever its section.
func values(file, key string) (found []string) {
	config, _ := readSmall(file)
	gitdir.ParseConfig(config, func(name, value string) {
		if strings.HasSuffix(name, "."+key) {
			found = append(found, value)
		}
	})
	return found
}

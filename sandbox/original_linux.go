package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/internal/fspath"
)

// maxLinks keeps the options within bubblewrap's limit. What has no link is missing, so it is never the original's.
const maxLinks = 1000

// linkOptions fills the empty folder at an original's path with links into its copy. Unlike a second
// mount of the copy, they lead to the same protected and hidden paths as the copy's own.
func (s standIn) linkOptions(m mounts, workspace string) (options []string) {
	passedThrough := map[string]bool{}
	for path := range m {
		for dir := filepath.Dir(path); fspath.Inside(s.Dir, dir) && dir != s.Dir; dir = filepath.Dir(dir) {
			passedThrough[dir] = true
		}
	}
	for queue := []string{s.Dir}; len(queue) > 0; queue = queue[1:] {
		for _, name := range s.names(queue[0], workspace) {
			path := filepath.Join(queue[0], name)
			switch _, mounted := m[path]; {
			case mounted:
			case passedThrough[path]:
				queue = append(queue, path)
			case len(options) < 3*maxLinks:
				options = append(options, "--symlink", s.inCopy(path), path)
			}
		}
	}
	return options
}

// names lists what the copy has in the folder that stands for dir.
func (s standIn) names(dir, workspace string) []string {
	folders := []string{s.inCopy(dir)}
	if s.overlaid != "" && fspath.Inside(workspace, folders[0]) {
		folders = append(folders, s.overlaid+strings.TrimPrefix(folders[0], workspace))
	}
	var names []string
	for _, folder := range folders {
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

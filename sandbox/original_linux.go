package sandbox

import (
	"path/filepath"

	"agentrun/internal/fspath"
	"agentrun/internal/xslices"
)

// maxLinks keeps the options within bubblewrap's limit. What has no link is missing, so it is never the original's.
const maxLinks = 1000

// linkOptions fills the empty folder at an original's path with links into its copy. Unlike a second
// mount of the copy, they lead to the same protected and hidden paths as the copy's own.
func (o Original) linkOptions(m mounts, v view) (options []string) {
	passedThrough := map[string]bool{}
	for path := range m {
		for dir := filepath.Dir(path); fspath.Inside(o.Dir, dir) && dir != o.Dir; dir = filepath.Dir(dir) {
			passedThrough[dir] = true
		}
	}
	for queue := []string{o.Dir}; len(queue) > 0; queue = queue[1:] {
		for _, name := range v.namesIn(o.inCopy(queue[0])) {
			path := filepath.Join(queue[0], name)
			switch _, mounted := m[path]; {
			case mounted:
			case passedThrough[path]:
				queue = append(queue, path)
			case len(options) < 3*maxLinks:
				options = append(options, "--symlink", o.inCopy(path), path)
			}
		}
	}
	return options
}

// namesIn lists what the command may find in a folder, also through its overlay.
func (v view) namesIn(dir string) []string {
	names := fspath.Names(dir)
	if rest, inside := fspath.Rel(v.workspace, dir); inside && v.overlay != "" {
		names = append(names, fspath.Names(filepath.Join(v.overlay, rest))...)
	}
	return xslices.SortedSet(names)
}

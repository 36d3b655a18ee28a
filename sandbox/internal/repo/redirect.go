package repo

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/internal/fspath"
	"agentrun/internal/gitdir"
)

// Redirect returns the variables that make git, started in dir with these arguments, use the copy of
// the repository that it would find. copies maps each original to its copy. Setting the variables
// for a whole command would also catch the repositories that its tests make.
func Redirect(copies map[string]string, dir string, args []string) []string {
	dir, discovers := startingFolder(dir, args)
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil || !discovers || os.Getenv("GIT_DIR") != "" {
		return nil
	}
	ceilings := filepath.SplitList(os.Getenv("GIT_CEILING_DIRECTORIES"))
	for at(dir) == nil {
		_, err := os.Stat(filepath.Join(dir, "objects"))
		isBare := err == nil && gitdir.IsGitFolder(dir)
		if isBare || dir == "/" || slices.Contains(ceilings, filepath.Dir(dir)) {
			return nil
		}
		dir = filepath.Dir(dir)
	}
	for _, git := range at(dir) {
		for original, private := range copies {
			rest, ok := fspath.Rel(original, git)
			if !ok || !gitdir.IsGitFolder(git) {
				continue
			}
			env := []string{"GIT_DIR=" + filepath.Join(private, rest)}
			if os.Getenv("GIT_WORK_TREE") == "" {
				env = append(env, "GIT_WORK_TREE="+dir)
			}
			return env
		}
	}
	return nil
}

// startingFolder follows git's global options. It also reports whether git looks for a repository there.
func startingFolder(dir string, args []string) (start string, discovers bool) {
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--bare", strings.HasPrefix(arg, "--git-dir"):
			return dir, false
		case arg == "-C" && i+1 < len(args):
			i++
			if filepath.IsAbs(args[i]) {
				dir = args[i]
			} else {
				dir += "/" + args[i] // not cleaned: ".." after a link leads to the parent of its target
			}
		case slices.Contains([]string{"-c", "--work-tree", "--namespace", "--config-env", "--attr-source"}, arg):
			i++
		case !strings.HasPrefix(arg, "-"):
			return dir, arg != "init" && arg != "clone"
		}
	}
	return dir, false
}

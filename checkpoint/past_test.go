package checkpoint

import (
	"strings"
	"testing"
)

func TestPastListsTheChangesThatGitDoes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	sh(t, dir, `git init -q; mkdir -p same/deep gone/deep to-file edited
		for f in same/deep/a gone/deep/a to-file/a edited/a edited.txt to-folder to-link mode; do echo $f > $f; done
		git add -A; git commit -qm one
		rm -r gone to-file to-folder to-link; mkdir -p to-folder new/deep; ln -s mode to-link; chmod +x mode
		for f in to-file to-folder/a new/deep/a edited/a edited.txt; do echo changed > $f; done
		git add -A; git commit -qm two`)
	past, err := OpenPast(dir)
	check(t, err)
	defer past.Close()
	commits := strings.Fields(sh(t, dir, "git rev-parse HEAD~ HEAD"))
	changes, err := past.Changes(t.Context(), commits[0], commits[1])
	check(t, err)
	var paths []string
	for _, change := range changes {
		paths = append(paths, change.Path)
	}
	same(t, "paths", paths, strings.Fields(sh(t, dir, "git diff --name-only --no-renames HEAD~ HEAD"))...)
}

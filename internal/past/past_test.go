package past

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"agentrun/internal/testenv"
)

// lastChanges opens the repository, and lists what its last commit changed.
func lastChanges(t *testing.T, dir string) (*Repo, []Change) {
	t.Helper()
	past, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(past.Close)
	commits := strings.Fields(testenv.Git(t, dir, "rev-parse", "HEAD~", "HEAD"))
	changes, err := past.Changes(t.Context(), commits[0], commits[1])
	if err != nil {
		t.Fatal(err)
	}
	return past, changes
}

func TestPastListsTheChangesThatGitDoes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	script := exec.Command("sh", "-ec", `git init -q; mkdir -p same/deep gone/deep to-file edited
		for f in same/deep/a gone/deep/a to-file/a edited/a edited.txt to-folder to-link mode; do echo $f > $f; done
		git add -A; git commit -qm one
		rm -r gone to-file to-folder to-link; mkdir -p to-folder new/deep; ln -s mode to-link; chmod +x mode
		for f in to-file to-folder/a new/deep/a edited/a edited.txt; do echo changed > $f; done
		git add -A; git commit -qm two`)
	script.Dir, script.Env = dir, append(script.Environ(), testenv.GitEnv()...)
	if out, err := script.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	_, changes := lastChanges(t, dir)
	var paths []string
	for _, change := range changes {
		paths = append(paths, change.Path)
	}
	want := strings.Fields(testenv.Git(t, dir, "diff", "--name-only", "--no-renames", "HEAD~", "HEAD"))
	if !slices.Equal(paths, want) {
		t.Fatalf("paths:\n got %q\nwant %q", paths, want)
	}
}

func TestContentIsAsCheckedOut(t *testing.T) {
	t.Parallel()
	dir := testenv.Repo(t, map[string]string{".gitattributes": "*.bat eol=crlf\n"})
	testenv.WriteFiles(t, dir, map[string]string{"run.bat": "one\r\n"})
	testenv.Git(t, dir, "add", "run.bat")
	testenv.Git(t, dir, "commit", "-qm", "two")
	past, changes := lastChanges(t, dir)
	if content, err := past.Content(changes[0]); string(content) != "one\r\n" {
		t.Errorf("%q, %v", content, err)
	}
}

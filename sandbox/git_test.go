package sandbox

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentrun/internal/testenv"
)

// model runs a script as the model's. It must succeed, and leave nothing to put back.
func (f fixture) model(script string) string {
	f.t.Helper()
	return f.passes(Command{Script: "set -e; " + script, FromModel: true})
}

// staysTheSame fails the test if, by its end, a file in the folder has changed, come or gone.
func staysTheSame(t *testing.T, dir string) {
	t.Helper()
	list := func() string {
		var files strings.Builder
		must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			data, _ := os.ReadFile(path)
			fmt.Fprintf(&files, "%s %.4x\n", strings.TrimPrefix(path, dir), sha256.Sum256(data))
			return err
		}))
		return files.String()
	}
	before := list()
	t.Cleanup(func() { equal(t, dir, list(), before) })
}

func TestSharedModelCannotPopTheUsersStash(t *testing.T) {
	everywhere(t, func(t *testing.T, backend string) {
		workspace := testenv.Repo(t, map[string]string{"a": "1\n"})
		testenv.WriteFiles(t, workspace, map[string]string{"a": "shelved\n"})
		testenv.Git(t, workspace, "stash", "-q")
		testenv.Git(t, workspace, "pack-refs", "--all")
		f := setUp(t, Config{Backend: backend, Workspace: workspace})
		equal(t, "nothing saved", f.model("git stash -q; git stash pop -q 2>/dev/null || true; cat a"), "1\n")
		equal(t, "its own", f.model("echo 2 > a; git stash -q; git stash pop -q; git stash list; cat a"), "2\n")
	})
}

func TestSharedModelHasItsOwnGit(t *testing.T) {
	everywhere(t, func(t *testing.T, backend string) {
		workspace := testenv.Repo(t, map[string]string{"a": "1\n", "sub/b": "1\n"})
		testenv.WriteFiles(t, workspace, map[string]string{"sub/b": "the user's\n"})
		staysTheSame(t, workspace+"/.git")
		f := setUp(t, Config{Backend: backend, Workspace: workspace})

		equal(t, "stashed", f.model("echo 2 > a; git stash -q; cat a sub/b"), "1\n1\n")
		equal(t, "Stashed", f.Stashed(), true)
		equal(t, "popped", f.model("git -C sub stash pop -q; cat a sub/b"), "2\nthe user's\n")
		equal(t, "Stashed", f.Stashed(), false)
		f.model("git checkout -qb fix; git add a; git commit -qm mine; echo 3 > a; git checkout -q -- a; git gc -q")
		equal(t, "committed", f.model("cd sub; git log --format=%s; cat ../a"), "mine\nbase\n2\n")

		// A check sees none of that, and what it does is gone with it.
		equal(t, "for a check", f.ok("git log --format=%s; git commit -qam theirs"), "base\n")
		equal(t, "for the next", f.ok("git log --format=%s"), "base\n")

		// Tests make repositories of their own, in the workspace too.
		equal(t, "other repositories", f.model(`for dir in made "$TMPDIR/made"; do
			git init -q "$dir"; git -C "$dir" -c user.name=t -c user.email=t@t commit -q --allow-empty -m own
			git clone -q --bare "$dir" "$dir.git"; (cd "$dir.git"; git log --format=%s)
			done; git log -1 --format=%s`), "own\nown\nmine\n")
	})
}

func TestSharedResolvedConflictsStayInTheCopy(t *testing.T) {
	confining(t, func(t *testing.T, backend string) {
		workspace := testenv.Repo(t, map[string]string{"a": "1\n"})
		testenv.WriteFiles(t, workspace, map[string]string{".git/rr-cache/earlier/preimage": ""}) // turns rerere on
		staysTheSame(t, workspace+"/.git")
		f := setUp(t, Config{Backend: backend, Workspace: workspace})
		f.model(`git branch other; echo 2 > a; git commit -qam mine; git checkout -q other; echo 3 > a; git commit -qam theirs
			git merge - || echo 4 > a; git commit -qam resolved`)
	})
}

func TestSharedGitInEachShape(t *testing.T) {
	confining(t, func(t *testing.T, backend string) {
		files := map[string]string{"pkg/a": "1\n"}
		main, super, elsewhere := testenv.Repo(t, files), testenv.Repo(t, files), testenv.Dir(t, nil)
		testenv.Git(t, main, "worktree", "add", "-q", elsewhere+"/linked")
		testenv.Git(t, super, "-c", "protocol.file.allow=always", "submodule", "add", "-q", main, "libs/module")
		// The clone borrows from a folder that bubblewrap replaces, and names it by a relative path.
		testenv.Git(t, elsewhere, "clone", "-q", "--shared", main, "clone")
		objects, err := filepath.Rel(elsewhere+"/clone/.git/objects", main+"/.git/objects")
		must(t, err, os.WriteFile(elsewhere+"/clone/.git/objects/info/alternates", []byte(objects+"\n"), 0o600))
		for _, dir := range []string{main, super, elsewhere + "/clone"} {
			staysTheSame(t, dir+"/.git")
		}
		for workspace, dir := range map[string]string{
			main + "/pkg": ".", elsewhere + "/linked": "pkg", super: "libs/module/pkg", elsewhere + "/clone": "pkg",
		} {
			f := setUp(t, Config{Backend: backend, Workspace: workspace})
			equal(t, workspace, f.model("cd "+dir+"; echo 2 > a; git stash -q; cat a"), "1\n")
			equal(t, workspace, f.model("cd "+dir+"; git stash pop -q; git commit -qam mine; git log --format=%s"), "mine\nbase\n")
		}
	})
}

func TestSharedStashLeavesProtectedFilesAlone(t *testing.T) {
	confining(t, func(t *testing.T, backend string) {
		workspace := testenv.Repo(t, map[string]string{"a": "1\n", "key": dummy, "task.yaml": "old"})
		testenv.WriteFiles(t, workspace, map[string]string{"task.yaml": "edited", "my [1].env": dummy})
		f := setUp(t, Config{Backend: backend, Workspace: workspace, ReadOnly: []string{workspace + "/task.yaml"}})
		out := f.passes(Command{
			Script: "echo 2 > a && git stash -qu && cat a && git stash pop -q && git status --short",
			Hide:   []string{workspace + "/key", workspace + "/my [1].env"}, FromModel: true,
		})
		equal(t, "the output", out, "1\n M a\n")
	})
}

func TestGitLFS(t *testing.T) {
	confining(t, func(t *testing.T, backend string) {
		testenv.Program(t, "git-lfs")
		workspace := testenv.Repo(t, map[string]string{".gitattributes": "*.bin filter=lfs -text\n"})
		testenv.WriteFiles(t, workspace, map[string]string{"a.bin": "large\n"})
		for _, args := range []string{"lfs install --local", "add a.bin", "commit -qm large"} {
			testenv.Git(t, workspace, strings.Fields(args)...)
		}
		staysTheSame(t, workspace+"/.git")
		f := setUp(t, Config{Backend: backend, Workspace: workspace})
		equal(t, "status", f.ok("touch -t 203001010000 a.bin; git status --short"), "")
		equal(t, "checkout", f.model("echo other > a.bin; git checkout -q -- a.bin; cat a.bin"), "large\n")
	})
}

func TestGitInAnotherUsersCheckout(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give files away")
	}
	everywhere(t, func(t *testing.T, backend string) {
		workspace := testenv.Repo(t, map[string]string{"a": "1\n"})
		must(t, filepath.WalkDir(workspace, func(path string, _ fs.DirEntry, _ error) error { return os.Chown(path, 1001, 1001) }))
		f := setUp(t, Config{Backend: backend, Workspace: workspace})
		equal(t, "status", f.model("echo 2 > a; git status --short; git stash -q; cat a"), " M a\n1\n")
	})
}

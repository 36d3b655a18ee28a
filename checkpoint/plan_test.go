package checkpoint

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"agentrun/internal/event"
	"agentrun/internal/testenv"
)

func adds(path, mode, content string) string {
	return fmt.Sprintf("diff --git a/%[1]s b/%[1]s\nnew file mode %s\n--- /dev/null\n+++ b/%[1]s\n@@ -0,0 +1 @@\n+%s\n\\ No newline at end of file\n", path, mode, content)
}

func edits(path, from, to string) string {
	return fmt.Sprintf("diff --git a/%[1]s b/%[1]s\nindex 1111111..2222222 100644\n--- a/%[1]s\n+++ b/%[1]s\n@@ -1 +1 @@\n-%s\n+%s\n", path, from, to)
}

func moves(from, to string) string {
	return fmt.Sprintf("diff --git a/%[1]s b/%[2]s\nsimilarity index 100%%\nrename from %[1]s\nrename to %[2]s\n", from, to)
}

var tampered = map[string]struct {
	patch string
	want  error
}{
	"above the root":        {adds("../x", "100644", "x"), ErrUnsafe},
	"beside the workspace":  {adds("x", "100644", "x"), ErrUnsafe},
	"out and in again":      {adds("w/d/../x", "100644", "x"), ErrUnsafe},
	"absolute":              {moves("w/a", "/w/x"), ErrUnsafe},
	"from outside":          {moves("outside/s", "w/x"), ErrUnsafe},
	"under .git":            {adds("w/.git/hooks/x", "100755", "x"), ErrUnsafe},
	"under .GIT":            {adds("w/d/.GIT/x", "100644", "x"), ErrUnsafe},
	"a short name of .git":  {adds("w/GIT~1/x", "100644", "x"), ErrUnsafe},
	".git and a dot":        {adds("w/.git./x", "100644", "x"), ErrUnsafe},
	".git with a joiner":    {adds("w/.g\u200cit/x", "100644", "x"), ErrUnsafe},
	"a gitfile":             {adds("w/d/.git", "100644", "gitdir: x"), ErrUnsafe},
	"new through a link":    {adds("w/out/x", "100644", "x"), ErrUnsafe},
	"edit through a link":   {edits("w/out/s", "s", "x"), ErrUnsafe},
	"an inner link":         {adds("w/in/x", "100644", "x"), ErrUnsafe},
	"a link as a file":      {edits("w/link", "s", "x"), ErrUnsafe},
	"through its own link":  {adds("w/n/x", "100644", "x") + adds("w/n", "120000", "../outside"), ErrUnsafe},
	"through a moved link":  {moves("w/out", "w/n") + adds("w/n/x", "100644", "x"), ErrUnsafe},
	"a submodule":           {adds("w/x", "160000", "Subproject commit 1"), ErrUnsafe},
	"setuid":                {adds("w/x", "104755", "x"), ErrUnsafe},
	"a long name":           {adds("w/"+strings.Repeat("x", 300), "100644", "x"), ErrUnsafe},
	"one path twice":        {edits("w/a", "a", "b") + edits("w/a", "b", "c"), ErrUnsafe},
	"no patch":              {"hello\n", ErrUnsafe},
	"cut short":             {strings.TrimSuffix(edits("w/a", "a", "b"), "+b\n"), ErrUnsafe},
	"a hidden plain diff":   {edits("w/a", "a", "b") + "--- w/d/b\n+++ w/d/b\n@@ -1 +1 @@\n-b\n+c\n", ErrUnsafe},
	"a diff after junk":     {moves("w/a", "w/x") + "junk\n--- w/d/b\n+++ w/d/b\n@@ -1 +1 @@\n-b\n+c\n", ErrUnsafe},
	"a miscounted hunk":     {strings.Replace(edits("w/a", "a", "b"), "-1 +1", "-1 +1,2", 1), ErrUnsafe},
	"binary without data":   {"diff --git a/w/a b/w/a\nindex 1..2 100644\nBinary files a/w/a and b/w/a differ\n", ErrUnsafe},
	"the second hunk fails": {edits("w/a", "a", "b") + edits("w/d/b", "other", "c"), ErrConflict},
	"a missing file":        {edits("w/x", "a", "b"), ErrConflict},
	"a file that exists":    {adds("w/a", "100644", "x"), ErrConflict},
	"a folder that exists":  {adds("w/d", "100644", "x"), ErrConflict},
	"below a file":          {adds("w/a/x", "100644", "x"), ErrConflict},
}

// target is a repository whose workspace is w.
func target(t testing.TB) string {
	t.Helper()
	root := testenv.Dir(t, files{".git/HEAD": "ref: refs/heads/main", "w/a": "a\n", "w/d/b": "b\n", "outside/s": "s\n"})
	check(t, errors.Join(os.Symlink("../outside", root+"/w/out"), os.Symlink("d", root+"/w/in"), os.Symlink("../outside/s", root+"/w/link")))
	return root
}

func TestTamperedPatches(t *testing.T) {
	t.Parallel()
	root := target(t)
	before := snapshot(t, root, withGit)
	for name, c := range tampered {
		if _, err := ReadPatch([]byte(c.patch), root+"/w"); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
	equal(t, "the tree", snapshot(t, root, withGit), before)
}

func TestApplyIsAllOrNothing(t *testing.T) {
	t.Parallel()
	dir := target(t) + "/w"
	plan, err := ReadPatch([]byte(edits("w/a", "a", "b")+moves("w/d/b", "w/e/b")+adds("w/z/z", "100644", "z")), dir)
	check(t, err)
	equal(t, "Changes", plan.Changes(), []event.Change{
		{Path: "a", Status: "modified", Added: 1, Deleted: 1}, {Path: "e/b", Status: "renamed", From: "d/b"}, {Path: "z/z", Status: "added", Added: 1},
	})
	for _, meanwhile := range []string{"touch z", "rm z; echo c > a"} {
		sh(t, dir, meanwhile)
		before := snapshot(t, dir, exactly)
		if err := plan.Apply(); !errors.Is(err, ErrConflict) {
			t.Fatalf("Apply after %s: %v", meanwhile, err)
		}
		equal(t, "the tree", snapshot(t, dir, exactly), before)
	}

	// A failure at the last file, as when a file system folds two names into one.
	sh(t, dir, "echo a > a")
	before := snapshot(t, dir, exactly)
	plan.after["z"] = plan.after["z/z"]
	d, err := openDisk(dir)
	check(t, err)
	applier := plan.newApplier(d)
	check(t, applier.stageAll())
	if err := applier.install(); !errors.Is(err, errInTheWay) {
		t.Fatalf("install: %v", err)
	}
	check(t, applier.close())
	equal(t, "the tree", snapshot(t, dir, exactly), before)
}

func TestApplyFindsMovedHunks(t *testing.T) {
	t.Parallel()
	dir := testenv.Repo(t, files{"a": ten + "middle\n" + ten})
	r := start(t, dir)
	r.act(func() { testenv.WriteFiles(t, dir, files{"a": ten + "changed\n" + ten}) })
	patch, _ := r.diff()
	other := testenv.Dir(t, files{"a": "new\nlines\n" + ten + "middle\n" + ten})
	apply(t, other, patch)
	equal(t, "a", sh(t, other, "cat a")+"\n", "new\nlines\n"+ten+"changed\n"+ten)
}

func TestApplyTakesGitsOwnPatches(t *testing.T) {
	t.Parallel()
	noise := make([]byte, 200_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	content := files{"noise": "\x00" + string(noise), "text": ten + ten + "last", "as-binary": ten, ".gitattributes": "as-binary binary\n"}
	dir, other := testenv.Repo(t, content), testenv.Dir(t, content)
	sh(t, dir, "{ head -c 70000 noise; echo new; tail -c 100000 noise; } > .git/x; cp .git/x noise; sed -i.bak 's/^1$/one/;s/last/end/' text as-binary; rm *.bak")
	sh(t, dir, "git diff --binary > .git/x; grep -q ^delta .git/x; printf -- '-- \\nA signature\\n' >> .git/x")
	patch, err := os.ReadFile(dir + "/.git/x")
	check(t, err)
	changes := apply(t, other, patch).Changes()
	equal(t, "the tree", snapshot(t, other, asGit), snapshot(t, dir, asGit))
	equal(t, "text that came as binary", changes[0], event.Change{Path: "as-binary", Status: "modified", Added: 10, Deleted: 10})
}

func FuzzReadPatch(f *testing.F) {
	for _, c := range tampered {
		f.Add(c.patch)
	}
	f.Add(edits("w/a", "a", "b") + moves("w/d/b", "w/e") + adds("w/d", "120000", "a"))
	f.Fuzz(func(t *testing.T, patch string) {
		root := target(t)
		plan, err := ReadPatch([]byte(patch), root+"/w")
		if err != nil {
			if !errors.Is(err, ErrUnsafe) && !errors.Is(err, ErrConflict) {
				t.Fatalf("an error of neither kind: %v", err)
			}
			return
		}
		check(t, plan.Apply())
		check(t, os.RemoveAll(root+"/w"))
		same(t, "outside the workspace", slices.Sorted(maps.Keys(snapshot(t, root, withGit))), ".git", ".git/HEAD", "outside", "outside/s")
		if data, _ := os.ReadFile(root + "/outside/s"); string(data) != "s\n" {
			t.Fatal("a file outside changed")
		}
	})
}

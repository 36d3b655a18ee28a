package checkpoint

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentrun/internal/testenv"
)

// settle ages the files and refreshes the index, so that the index vouches for them.
const settle = "; sleep 0.02; git update-index -q --really-refresh >/dev/null || true; touch $(git rev-parse --git-path index)"

// Each script starts beside the repository "origin", and leaves a workspace in "work".
var shapes = map[string]string{
	"clean":              "git clone -q origin work; cd work" + settle,
	"dirty and staged":   "git clone -q origin work; cd work; echo staged >> a.txt; git add a.txt; echo dirty >> d/b.txt; echo u > untracked" + settle,
	"shallow":            "git clone -q --depth 1 file://$PWD/origin work; cd work" + settle,
	"detached":           "git clone -q origin work; cd work; git checkout -q HEAD~" + settle,
	"unborn":             "cp -R origin work; cd work; rm -rf .git; git init -q; git add a.txt",
	"linked worktree":    "git -C origin worktree add -q ../work; cd work" + settle,
	"packed, alternates": "git -C origin gc -q; git clone -q --shared origin work; cd work" + settle,
	"sparse":             "git clone -q origin work; cd work; git sparse-checkout set d" + settle,
	"sparse index":       "git clone -q origin work; cd work; git sparse-checkout set --sparse-index d" + settle,
	"partial and sparse": "git -C origin config uploadpack.allowFilter true; git clone -q --sparse --filter=blob:none file://$PWD/origin work; cd work; git sparse-checkout set d" + settle,
	"split index":        "git clone -q origin work; cd work; git config splitIndex.maxPercentChange 100; git update-index --split-index; echo x >> a.txt; echo n > n; git add .; git rm -q other/c.txt" + settle,
	"many files":         "git clone -q -c feature.manyFiles=true origin work; cd work; git update-index --index-version 4" + settle,
	"SHA-256":            "cp -R origin work; cd work; rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm base" + settle,
	"autocrlf":           "git clone -q -c core.autocrlf=true origin work; cd work" + settle,
	"eol":                "cd origin; echo '*.txt eol=crlf' > .gitattributes; git add .; git commit -qm eol; git clone -q . ../work; cd ../work" + settle,
	"CRLF in the index":  "git clone -q origin work; cd work; printf 'one\\r\\ntwo\\r\\n' > a.txt; git commit -qam crlf; git config core.autocrlf input" + settle,
	"assume unchanged":   "git clone -q origin work; cd work; git update-index --assume-unchanged a.txt; git update-index --skip-worktree d/b.txt; echo local | tee -a a.txt >> d/b.txt" + settle,
	"intent to add":      "git clone -q origin work; cd work; git rm -q --cached a.txt; git add -N a.txt" + settle,
	"unmerged":           "git clone -q origin work; cd work; git checkout -qb side HEAD~; echo side >> a.txt; git commit -qam side; git merge -q main >/dev/null || true" + settle,
	"damaged index":      "git clone -q origin work; cd work; echo DIRC > .git/index",
	"no repository":      "cp -R origin work; rm -rf work/.git",
}

func upstream(t testing.TB) string {
	t.Helper()
	testenv.Program(t, "git")
	dir := testenv.Dir(t, files{"origin/a.txt": "one\ntwo\n", "origin/d/b.txt": "bee\n", "origin/d/blob": "\x00\x01", "origin/other/c.txt": "sea\n"})
	sh(t, dir, "cd origin; git init -qb main; git add .; git commit -qm one; echo three >> a.txt; git commit -qam two")
	return dir
}

func TestEveryShapeOfRepository(t *testing.T) {
	template := upstream(t)
	for name, script := range shapes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			top := testenv.Dir(t, nil)
			sh(t, top, "cp -R "+template+"/origin .; "+script)
			dir, before := top+"/work", snapshot(t, top, withGit)
			healthy := name != "damaged index" && name != "no repository"
			r := start(t, dir)
			if healthy && name != "unborn" {
				equal(t, "BaseCommit", r.BaseCommit(), testenv.Git(t, dir, "rev-parse", "HEAD"))
				for path := range strings.Lines(testenv.Git(t, dir, "--no-optional-locks", "ls-files")) {
					equal(t, "Tracked "+path, r.Tracked(strings.TrimSpace(path)), true)
				}
			}
			same(t, "changes", r.sh(`sed s/two/2/ a.txt > new; cat new > a.txt; rm d/b.txt; printf '\000\002' > d/blob`),
				"M a.txt", "D d/b.txt", "M d/blob", "A new")
			want := snapshot(t, dir, asGit)
			patch, _ := r.diff()
			clean := copyBaseline(r)
			r.rollback("")
			equal(t, "everything after Rollback", snapshot(t, top, withGit), before)

			if healthy {
				for _, command := range []string{"status --short", "diff", "log --oneline --branches --tags"} {
					args := strings.Fields("--no-optional-locks " + command)
					equal(t, "git "+command+" in a copy", testenv.Git(t, clean, args...), testenv.Git(t, dir, args...))
				}
			}
			apply(t, clean, patch)
			equal(t, "after Apply", snapshot(t, clean, asGit), want)
			if name != "damaged index" {
				gitApply(t, dir, patch)
				equal(t, "after git apply", snapshot(t, dir, asGit), want)
			}
		})
	}
}

func TestCleanFilesAreNotCopied(t *testing.T) {
	for _, name := range []string{"clean", "packed, alternates", "sparse index", "split index", "many files", "partial and sparse"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			top := upstream(t)
			sh(t, top, shapes[name])
			if _, err := os.Stat(start(t, top+"/work").opts.Private + "/blobs"); err == nil {
				t.Fatal("the baseline copied files that the index has")
			}
		})
	}
}

func TestPatchOfCRLFCheckoutFitsLFCheckout(t *testing.T) {
	t.Parallel()
	top := upstream(t)
	sh(t, top, shapes["autocrlf"])
	r := start(t, top+"/work")
	r.sh(`printf 'four\r\n' >> a.txt; printf 'bee\n' > d/b.txt`)
	patch, summary := r.diff()
	equal(t, "unpatched", summary.Unpatched[0].Path, "d/b.txt")
	gitApply(t, top+"/origin", patch, "--index")
	equal(t, "a.txt", sh(t, top, "cat origin/a.txt"), "one\ntwo\nthree\nfour")
}

func TestBlobsThatDifferFromFilesAreNeverRestored(t *testing.T) {
	for name, c := range map[string]struct{ script, change string }{
		"a filter that keeps the size": {`git config filter.up.clean 'tr a-z A-Z'; git config filter.up.smudge 'tr A-Z a-z'
			echo '[attr]shout filter=up' > .gitattributes; echo 'a.* shout' >> .gitattributes; git add --renormalize .`, "M a.txt !"},
		"mixed line endings, packed": {`echo '* text=auto' > .git/info/attributes; printf 'x\r\ny\n' > a.txt; git commit -qam x 2>/dev/null; git gc -q`, "M a.txt"},
		"mixed line endings, large":  {`echo '* text=auto' > .git/info/attributes; (seq 20000; printf 'x\r\n') > a.txt; git commit -qam x 2>/dev/null; git gc -q`, "M a.txt"},
		"a filter that is gone":      {`echo 'a.txt filter=up' > .gitattributes; git -c filter.up.clean='tr a-z A-Z' add --renormalize .`, "M a.txt"},
		"mixed line endings":         {`echo '* text' > .git/info/attributes; printf 'x\r\ny\n' > a.txt; git add a.txt 2>/dev/null`, "M a.txt"},
		"an autocrlf that is gone":   {`rm a.txt; git -c core.autocrlf=true checkout -q a.txt`, "M a.txt"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := upstream(t) + "/origin"
			sh(t, dir, c.script+"; sleep 0.02; touch .git/index")
			before := snapshot(t, dir, exactly)
			r := start(t, dir)
			same(t, "changes", r.sh("echo more >> a.txt"), c.change)
			r.reopen(false)
			r.rollback("")
			equal(t, "after Rollback", snapshot(t, dir, exactly), before)
		})
	}
}

func TestSubmodulesAndNestedRepositories(t *testing.T) {
	t.Parallel()
	top := upstream(t)
	sh(t, top, `git init -q work; cd work; echo '/nested/*.txt' > .gitignore; git -c protocol.file.allow=always submodule -q add ../origin sub
		git commit -qm sub; git clone -q ../origin nested; echo '*.log' > nested/.git/info/exclude`)
	dir := top + "/work"
	before := snapshot(t, dir, withGit)
	r := start(t, dir)
	equal(t, "tracked in the submodule", r.Tracked("sub/a.txt"), true)
	equal(t, "the outer rules reach in", r.Ignored("nested/new.txt", false), false)
	same(t, "changes", r.sh("echo x | tee sub/a.txt nested/new.txt nested/x.log > top; rm nested/d/b.txt"),
		"D nested/d/b.txt !", "A nested/new.txt !", "M sub/a.txt !", "A top")
	patch, summary := r.diff()
	equal(t, "sections", strings.Count(string(patch), "diff --git"), 1)
	equal(t, "unpatched", len(summary.Unpatched), 3)
	equal(t, "status in a copy", testenv.Git(t, copyBaseline(r), "status", "--short"), "?? .gitignore\n?? nested/")

	sh(t, dir, "rm nested/x.log")
	r.begin()
	sh(t, dir, "mv nested moved")
	check(t, r.Undo(r.found()))
	same(t, "changes after Undo", r.keep())
	r.rollback("")
	equal(t, "after Rollback", snapshot(t, dir, withGit), before)
}

func TestSubfolderOfMonorepo(t *testing.T) {
	t.Parallel()
	root := testenv.Repo(t, files{".gitignore": "*.log\n/svc/api/out/\n", "svc/api/main.go": "a\n", "go.mod": "m\n"})
	dir := root + "/svc/api"
	r := start(t, dir)
	equal(t, "RepoRoot", RepoRoot(dir), root)
	same(t, "changes", r.sh("mkdir out; echo b | tee main.go x.log out/x > ../../outside"), "M main.go")
	patch, summary := r.diff()
	equal(t, "summary", summary.Changes[0].Path, "main.go")
	clean := copyBaseline(r)
	equal(t, "the copy", sh(t, clean, "git rev-parse --show-prefix; cat main.go ../../go.mod"), "svc/api/\na\nm")
	gitApply(t, filepath.Join(clean, "../.."), patch)
	equal(t, "after git apply", sh(t, clean, "cat main.go"), "b")
}

func TestWorkspaceInIgnoredFolderIsWatched(t *testing.T) {
	t.Parallel()
	root := testenv.Repo(t, files{".gitignore": "tmp/\n", "secret": "s", "tmp/work/a": "a\n"})
	r := start(t, root+"/tmp/work")
	same(t, "changes", r.sh("echo b > a"), "M a")
	equal(t, "the copy", sh(t, copyBaseline(r), "ls ../..; git status --short --untracked-files=no"), "tmp")
}

func TestRewriteWithinOneTick(t *testing.T) {
	t.Parallel()
	dir := testenv.Repo(t, files{"a": "0"})
	r := start(t, dir)
	for i := range 100 {
		same(t, "changes", r.act(func() {
			check(t, os.WriteFile(dir+"/a", []byte{'a' + byte(i%26)}, 0))
			check(t, os.Chtimes(dir+"/a", time.Unix(1, 0), time.Unix(1, 0)))
		}), "M a")
	}
}

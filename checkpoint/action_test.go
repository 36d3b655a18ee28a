package checkpoint

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"agentrun/internal/testenv"
	"agentrun/internal/xslices"
)

// bothWays runs a test with full scans, and with notifications.
func bothWays(t *testing.T, content files, test func(t *testing.T, r *run, dir string)) {
	t.Helper()
	t.Parallel()
	t.Run("scanned", func(t *testing.T) {
		dir := testenv.Repo(t, content)
		test(t, start(t, dir), dir)
	})
	t.Run("watched", func(t *testing.T) {
		dir := testenv.Repo(t, content)
		test(t, start(t, dir).watched(), dir)
	})
}

func TestIgnoreRulesAgreeWithGit(t *testing.T) {
	home := testenv.Dir(t, files{"git/ignore": "*.xdg\n", "excludes": "*.global\n", "included": "[core]\nexcludesFile = \"~/excludes\" ; why\n"})
	t.Setenv("XDG_CONFIG_HOME", home)
	t.Setenv("HOME", home)
	dir := testenv.Repo(t, files{"tracked.log": "", "build/tracked": ""})
	testenv.WriteFiles(t, dir, files{
		".gitignore": "\ufeff*.log\r\n!keep.log\nbuild/\n!build/keep\nabc/**\n!abc/keep\n[!a]x\n", ".git/info/exclude": "*.local\n",
		"d/.gitignore": "!build/\n!*.local\n/only\n", "w/.gitignore": "*\n!*/\n!*.go\n",
	})
	for name := range strings.FieldsSeq("a.log keep.log build/keep abc/keep abc/x ax bx a.local a.xdg a.global d/build/x d/a.local d/only d/e/only w/s/a.go w/s/a.c") {
		testenv.WriteFiles(t, dir, files{name: ""})
	}
	for _, setting := range []string{"true", "git config includeIf.gitdir:" + dir + "/.path " + home + "/included"} {
		sh(t, dir, setting)
		listed := testenv.Git(t, dir, "ls-files", "--cached", "--others", "--exclude-standard")
		want := xslices.SortedSet(strings.Fields(listed))
		for _, readOnly := range []bool{false, true} {
			r := start(t, dir, func(o *Options) { o.ReadOnly = readOnly })
			got, err := r.Files(t.Context())
			check(t, err)
			same(t, "Files", got, want...)
			for path := range snapshot(t, dir, asGit) {
				equal(t, "Ignored "+path, r.Ignored(path, false), !slices.Contains(want, path))
			}
		}
	}
}

func TestIgnoreAndExcludeOptions(t *testing.T) {
	t.Parallel()
	dir := testenv.Repo(t, files{"cover.out": "old", ".gitignore": ".env\ndeps/\n", ".env": "", "deps/x/y": ""})
	r := start(t, dir, func(o *Options) { o.Ignore, o.Exclude = []string{"*.out"}, []string{dir + "/run"} })
	same(t, "changes", r.sh("mkdir run; echo new | tee cover.out run/log > a"), "A a")
	ignored, err := r.IgnoredEntries(t.Context())
	check(t, err)
	same(t, "IgnoredEntries", ignored, ".env", "cover.out", "deps/")
	same(t, "explicit paths", r.act(func() { sh(t, dir, "echo 1 | tee .env deps/x/y a > b") }, ".env", "deps/x/y", "a"), "M a")
	equal(t, "the baseline's copy", sh(t, copyBaseline(r), "cat cover.out; ls"), "oldcover.out")
}

func TestRulesAreLiveButKnownFilesStayWatched(t *testing.T) {
	bothWays(t, files{"a": "a"}, func(t *testing.T, r *run, _ string) {
		same(t, "a cache", r.sh("mkdir -p cache/v; echo '*' > cache/.gitignore; echo x > cache/v/x"))
		same(t, "a new file", r.sh("mkdir d; echo 1 > d/new"), "A d/new")
		same(t, "a new rule", r.sh("printf 'a\\nd/\\n' > .gitignore; echo 2 | tee a d/new > d/other"), "A .gitignore", "M a", "M d/new")
		r.reopen(false)
		same(t, "after Reopen", r.sh("echo 3 > d/new"), "M d/new")
	})
}

func TestRevealedFilesAreNotTheRuns(t *testing.T) {
	bothWays(t, files{".gitignore": ".env\ndeps/\n", "d/.env": "key", "deps/x/y": "y"}, func(t *testing.T, r *run, dir string) {
		r.begin()
		sh(t, dir, "rm .gitignore; echo more >> d/.env")
		same(t, "changes", describe(r.found()), "D .gitignore")
		r.reopen(false)
		same(t, "changes without the journal", r.keep(), "D .gitignore")
		same(t, "the next action", r.sh("echo z > deps/x/y"), "M deps/x/y")
		r.rollback("")
		equal(t, "the user's files", sh(t, dir, "cat d/.env deps/x/y"), "keymore\ny")
	})
}

func TestUndoOfRuleShowsWhatItHid(t *testing.T) {
	bothWays(t, files{".gitignore": "", "d/a": ""}, func(t *testing.T, r *run, dir string) {
		r.begin()
		sh(t, dir, "echo hidden > .gitignore; mkdir hidden; touch d/hidden hidden/x")
		changes := r.found()
		same(t, "changes", describe(changes), "M .gitignore")
		check(t, r.Undo(changes))
		same(t, "changes after Undo", describe(r.found()), "A d/hidden", "A hidden/x")
	})
}

func TestNewDotGitIsAChange(t *testing.T) {
	bothWays(t, files{"d/a": "", ".gitignore": ".*\n"}, func(t *testing.T, r *run, dir string) {
		before := snapshot(t, dir, withGit)
		r.begin()
		sh(t, dir, "git init -q d; git init -q new; touch new/x; mkdir f; echo 'gitdir: /x' > f/.git; touch 'git~1'")
		changes := r.found()
		same(t, "changes", describe(changes), "A d/.git !", "A f/.git !", "A git~1 !", "A new/.git !", "A new/x")
		check(t, r.Undo(changes))
		same(t, "changes after Undo", r.keep())
		equal(t, "the tree", snapshot(t, dir, withGit), before)
	})
}

func TestSpecialFilesNeverBlock(t *testing.T) {
	bothWays(t, files{"a": "a", "d/b": ""}, func(t *testing.T, r *run, dir string) {
		same(t, "changes", r.sh("rm a; mkfifo a pipe .gitignore .gitattributes d/.gitignore; echo 1 > d/b"), "D a", "M d/b")
		sh(t, dir, "rm a")
		same(t, "restored", r.rollback(""), "a", "d/b")
	})
}

func TestHardLinks(t *testing.T) {
	bothWays(t, files{"d/a": "a", "e/b": "b"}, func(t *testing.T, r *run, dir string) {
		same(t, "a write through a new link", r.sh("ln d/a link; echo 1 >> link"), "M d/a", "A link")
		outside := testenv.Dir(t, nil) + "/link"
		check(t, os.Link(dir+"/d/a", outside))
		same(t, "a write from outside", r.sh("echo 2 >> "+outside), "M d/a", "M link")

		unnoticed := r.sh("ln e/b " + outside + "2; echo 3 >> " + outside + "2")
		r.FullScan()
		same(t, "at the latest in a full scan", append(unnoticed, r.sh("true")...), "M e/b")
	})
}

func TestLostNotifications(t *testing.T) {
	t.Parallel()
	dir := testenv.Repo(t, files{"a": "", "b": "", "d/c": ""})
	r := start(t, dir).watched()
	same(t, "changes", r.act(func() {
		for i := range 17000 { // more than inotify queues by default
			check(t, os.Chmod(dir+[]string{"/a", "/b"}[i%2], 0o644))
		}
		testenv.WriteFiles(t, dir, files{"d/c": "1", "e/f": ""})
	}), "M d/c", "A e/f")
	same(t, "a moved folder", r.sh("mv e g; mkdir e"), "D e/f", "A g/f")
	same(t, "in both", r.sh("echo 1 | tee e/f > g/f"), "A e/f", "M g/f")
}

func TestContentStaysOutOfTheStoreUntilCommit(t *testing.T) {
	t.Parallel()
	dir := testenv.Repo(t, files{"a": "old"})
	r := start(t, dir)
	r.begin()
	sh(t, dir, "printf secret > a; ln -s target link; touch .agentrun-ABCDE23456 .agentrun-task.yaml")
	changes := r.found()
	same(t, "changes", describe(changes), "A .agentrun-task.yaml", "M a", "A link")
	read := func(content io.ReadCloser, err error) string {
		check(t, err)
		defer content.Close()
		data, err := io.ReadAll(content)
		check(t, err)
		return string(data)
	}
	same(t, "content", []string{read(r.OpenOld(changes[1])), read(r.OpenNew(changes[1])), read(r.OpenOld(changes[2])), read(r.OpenNew(changes[2]))},
		"old", "secret", "", "target")
	sh(t, dir, "printf 'not judged' > a")
	_, _, err := r.Commit(changes[1:2])
	check(t, err)
	equal(t, "blobs", sh(t, r.opts.Store, "git cat-file --batch-all-objects --batch-check='%(objecttype) %(objectsize)' | grep blob"), "blob 3")
	equal(t, "temporary files", sh(t, dir, "echo .agentrun-*"), ".agentrun-task.yaml")
}

func TestUncommittedChangesJoinTheNextAction(t *testing.T) {
	bothWays(t, files{"a": "", "b": ""}, func(t *testing.T, r *run, dir string) {
		r.begin("a")
		sh(t, dir, "echo 1 | tee a > theirs")
		r.begin()
		sh(t, dir, "echo 1 > b")
		same(t, "changes", r.act(func() { sh(t, dir, "touch c") }, "c"), "M a", "M b", "A c")
	})
}

func TestFilesDuringAnAction(t *testing.T) {
	bothWays(t, files{"a": ""}, func(t *testing.T, r *run, _ string) {
		ctx, stop := context.WithCancel(t.Context())
		var readers sync.WaitGroup
		readers.Go(func() {
			for ctx.Err() == nil {
				if list, err := r.Files(ctx); !errors.Is(err, context.Canceled) && (!slices.Contains(list, "a") || !r.Tracked("a") || r.Ignored("a", false)) {
					t.Errorf("Files = %q, %v", list, err)
				}
			}
		})
		for _, name := range []string{"b", "c", "d"} {
			same(t, "changes", r.sh("mkdir "+name+"; touch "+name+"/x"), "A "+name+"/x")
		}
		stop()
		readers.Wait()
	})
}

package checkpoint

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"agentrun/internal/event"
	"agentrun/internal/testenv"
)

// grow pads files with a hole, which costs no disk.
func grow(t *testing.T, dir string, size int64, names ...string) {
	t.Helper()
	for _, name := range names {
		check(t, os.Truncate(filepath.Join(dir, name), size))
	}
}

// sample is a file's first bytes and its size.
func sample(t *testing.T, dir, name string) string {
	t.Helper()
	return sh(t, dir, fmt.Sprintf(`head -c 9 %s | tr -d '\0'; echo " $(($(wc -c < %[1]s)))"`, name))
}

func TestLargeFilesComeBackAfterTheRun(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	dir := testenv.Dir(t, files{"large": "mine", "huge": "mine too"})
	grow(t, dir, maxPatched+1, "large")
	grow(t, dir, maxCopied+1, "huge")
	large, huge := sample(t, dir, "large"), sample(t, dir, "huge")
	r := start(t, dir)
	same(t, "changes", r.sh("rm large; echo 1 > huge"), "M huge !", "D large !")
	patch, summary := r.diff()
	equal(t, "patch", string(patch), "")
	equal(t, "unpatched", summary.Unpatched[1], event.Unpatched{Path: "large", Reason: "it is larger than 32 MiB"})

	r.reopen(false)
	same(t, "restored", r.rollback(""), "huge", "large")
	same(t, "content", []string{sample(t, dir, "large"), sample(t, dir, "huge")}, large, huge)
	same(t, "forward again", r.rollback("1"), "huge", "large")
	r.fsck()
}

func TestOnlyTheRunsOwnVersionsAreSuperseded(t *testing.T) {
	t.Parallel()
	dir := testenv.Dir(t, files{"db": "first", "log": ""})
	grow(t, dir, maxPatched+1, "db")
	grow(t, dir, maxPacked+1, "log")
	r := start(t, dir)
	for range 3 {
		sh(t, dir, "echo theirs >> log")
		r.sh("echo ours >> db")
	}
	r.sh("true")
	copies := func(dir string) int {
		files, _ := os.ReadDir(filepath.Join(dir, largeDir))
		return len(files)
	}
	equal(t, "live copies, of db now and of log at first and now", copies(r.opts.Private), 3)
	equal(t, "kept copies", copies(r.opts.Kept), 1)

	r.reopen(false)
	r.rollback("1", "db")
	same(t, "Unkept", r.Unkept(), "db")
	last := sample(t, dir, "db")
	r.rollback("0")
	equal(t, "at first", sample(t, dir, "db"), fmt.Sprint("first ", maxPatched+1))
	r.rollback("3")
	equal(t, "what the rollback replaced", sample(t, dir, "db"), last)
}

func TestTouchOfHugeFileIsNoChange(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	dir := testenv.Dir(t, files{"huge": "mine"})
	grow(t, dir, maxCopied+1, "huge")
	r := start(t, dir)
	same(t, "a touch", r.sh("touch -t 200101010000 huge"))

	r.begin()
	sh(t, dir, "printf ours | dd of=huge conv=notrunc")
	changes := r.found()
	same(t, "a write of the same size", describe(changes), "M huge !")
	check(t, r.Undo(changes))
	same(t, "after Undo", r.keep())
	equal(t, "content", sample(t, dir, "huge"), fmt.Sprint("mine ", maxCopied+1))
}

func TestFileBeyondTheBudgetIsLinked(t *testing.T) {
	t.Parallel()
	dir := testenv.Dir(t, files{"deleted": "one", "rewritten": "two"})
	grow(t, dir, hugeBudget+1, "deleted", "rewritten")
	r := start(t, dir)
	if !r.HoldsLink("deleted") {
		t.Skip("this file system clones files, so none is linked")
	}
	r.begin()
	sh(t, dir, "rm deleted; echo 1 > rewritten")
	changes := r.found()
	equal(t, "Unkept", []bool{changes[0].Unkept, changes[1].Unkept}, []bool{false, true})
	r.keep()
	_, err := r.BaselineEdit("rewritten").Open()
	equal(t, "its baseline", fmt.Sprint(err),
		"rewritten has changed, and at over 256 MiB no copy of its content was kept")
	r.reopen(false)
	same(t, "restored", r.rollback("", "rewritten"), "deleted")
	same(t, "Unkept", r.Unkept(), "rewritten")
	equal(t, "content", sh(t, dir, "head -c 3 deleted; cat rewritten"), "one1")
}

func TestLargeFilesOutliveACopy(t *testing.T) {
	t.Parallel()
	dir := testenv.Dir(t, nil)
	r := start(t, dir)
	r.act(func() {
		testenv.WriteFiles(t, dir, files{"made": "ours"})
		grow(t, dir, maxPatched+1, "made")
	})
	kept, err := r.KeepLargeFiles()
	check(t, err)
	want := fmt.Sprint("ours ", maxPatched+1)
	equal(t, "the kept file", sample(t, "/", kept[0].Copy), want)

	r.opts.Dir = testenv.Dir(t, nil)
	r.reopen(false)
	conflicts, err := r.Materialize(t.Context())
	check(t, err)
	same(t, "conflicts", conflicts)
	equal(t, "in a new copy", sample(t, r.opts.Dir, "made"), want)
}

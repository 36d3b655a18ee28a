package checkpoint

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"agentrun/checkpoint/internal/store"
	"agentrun/internal/event"
	"agentrun/internal/testenv"
)

const ten = "1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n"

func TestOthersEdits(t *testing.T) {
	bothWays(t, files{"theirs": ten, "after": ten, "between": ten, "before": ten, "clash": ten}, func(t *testing.T, r *run, dir string) {
		r.sh("echo run | tee -a after between >> clash; mkdir new; touch new/mine")
		for _, name := range []string{"theirs", "after", "between", "before", "new/theirs"} {
			old, _ := os.ReadFile(dir + "/" + name)
			testenv.WriteFiles(t, dir, files{name: "other\n" + string(old)})
		}
		sh(t, dir, "echo other >> clash")
		same(t, "changes", r.sh("echo again | tee -a between >> before; echo again > clash"), "M before", "M between", "M clash")

		patch, summary := r.diff()
		equal(t, "unpatched", summary.Unpatched[0].Path, "clash")
		clean := copyBaseline(r)
		gitApply(t, clean, patch)
		equal(t, "the patched baseline", sh(t, clean, "cat theirs after between; ls new"), ten+ten+"run\n"+ten+"run\nagain\nmine")

		same(t, "restored", r.rollback("", "after", "between", "clash"), "before", "new/mine")
		equal(t, "their edits", sh(t, dir, "grep -rl other * | sort | xargs"), "after before between new/theirs theirs")
		same(t, "restored again", r.rollback("", "after", "between", "clash"))
	})
}

func TestCheckpointsFromTheStoreAlone(t *testing.T) {
	t.Parallel()
	dir := testenv.Repo(t, files{"a": ten, "private/key": "k", "untouched": "never stored"})
	sh(t, dir, "chmod 700 private; chmod 600 private/key")
	before := snapshot(t, dir, exactly)
	fresh := testenv.Dir(t, nil)
	sh(t, fresh, "git clone -q "+dir+" .")
	r := start(t, dir)
	r.fsck()
	r.sh("mv a b")
	r.sh("mkdir -p only/folders")
	r.sh("rm -r private; echo 11 >> b; echo '[submodule \"../x\"]path=-y' > .gitmodules; mkdir .GITX; ln -s x .gitattributes")
	check(t, r.Close())

	// What uploading and downloading does to a run folder.
	moved := testenv.Dir(t, nil) + "/store"
	check(t, os.Rename(r.opts.Store, moved))
	sh(t, moved, "find . -mindepth 1 \\( -type d -empty -o -name '.*' \\) -delete")
	r.opts.Store = moved
	r.fsck()
	if strings.Contains(sh(t, moved, "git cat-file --batch-all-objects --batch"), "never stored") {
		t.Error("the store holds an untouched file")
	}

	list, err := List(moved)
	check(t, err)
	equal(t, "checkpoints", len(list), 2)
	equal(t, "the first", list[0], Stored{"1", "test", []event.Change{{Path: "b", From: "a", Status: "renamed"}}})
	diffOf, err := Diffs(moved)
	check(t, err)
	diff, err := diffOf("1")
	check(t, err)
	equal(t, "its patch", string(diff), "diff --git a/a b/b\nsimilarity index 100%\nrename from a\nrename to b\n")
	if _, err := diffOf("3"); !errors.Is(err, errNoCheckpoint) {
		t.Errorf("Diff of a missing checkpoint: %v", err)
	}
	for workspace, want := range map[string]bool{dir: true, fresh: false} {
		holds, err := Holds(moved, workspace)
		check(t, err)
		equal(t, "Holds", holds, want)
	}
	var forked bytes.Buffer
	check(t, Fork(moved, moved+"-fork", "1"))
	_, err = PatchOf(moved+"-fork", &forked)
	check(t, err)
	equal(t, "the fork's patch", forked.String(), string(diff))

	r.reopen(false)
	r.rollback("1")
	patch, _ := r.diff()
	equal(t, "the patch after a rollback", string(patch), string(diff))
	r.rollback("0")
	equal(t, "the tree", snapshot(t, dir, exactly), before)
	r.rollback("2")
	equal(t, "rolled forward", sh(t, dir, "tail -n 1 b"), "11")
}

func TestMaterializeWritesNothingOnConflict(t *testing.T) {
	t.Parallel()
	r := start(t, testenv.Repo(t, files{"a": "a", "b": "b"}))
	fresh := copyBaseline(r)
	r.sh("echo 1 | tee a > b")
	r.begin()
	r.opts.Dir = fresh
	sh(t, fresh, "printf other > b")
	r.reopen(true)
	conflicts, err := r.Materialize(t.Context())
	check(t, err)
	same(t, "conflicts", conflicts, "b")
	equal(t, "files", sh(t, fresh, "cat a b"), "aother")
	same(t, "the action that was open elsewhere", r.keep())
}

func TestInterruptedAction(t *testing.T) {
	for name, keepPrivate := range map[string]bool{"with the journal": true, "without it": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := testenv.Repo(t, files{"clean": "1", "dirty": "1", "dirty2": "1", "gone": "1", "d/e/f": "f", "theirs": "1", "kind": "k"})
			sh(t, dir, "echo 2 | tee dirty dirty2 > untracked; rm gone")
			r := start(t, dir)
			r.sh("echo 1 > mine")
			sh(t, dir, "echo 2 | tee theirs > theirs2")
			r.begin()
			sh(t, dir, "echo 3 | tee clean mine dirty > new; mv d moved; rm kind; mkdir kind; touch kind/x .agentrun-ABCDE23456")
			r.reopen(keepPrivate)
			label, open := r.Pending()
			equal(t, "Pending", label == "test" && open, true)
			dirty, conflicts := "M dirty", []string(nil)
			if !keepPrivate {
				dirty, conflicts = "M dirty !", []string{"dirty"}
			}
			same(t, "changes", describe(r.found()), "M clean", "D d/e/f", dirty, "D kind", "A kind/x", "M mine", "A moved/e/f", "A new")
			r.rollback("", conflicts...)
			equal(t, "files", sh(t, dir, "ls -A | xargs; cat clean kind d/e/f"), ".git clean d dirty dirty2 kind theirs theirs2 untracked\n1kf")
			r.reopen(keepPrivate)
			_, open = r.Pending()
			equal(t, "Pending after Rollback", open, false)
		})
	}
}

func TestDamagedStoreIsRefused(t *testing.T) {
	for name, c := range map[string]struct{ damage, message string }{
		"a newer format": {"git config -f config agentrun.version 2", `format "2"`},
		"a lost commit":  {"rm -f objects/$(cut -c1-2 refs/heads/main)/$(cut -c3- refs/heads/main)", "damaged"},
		"a path outside": {`git log -1 --format=%B | sed 's|"a"|"../a"|' | git commit-tree main: > new; mv new refs/heads/main`, "bad path"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, testenv.Dir(t, files{"a": "a"}))
			r.sh("rm a")
			sh(t, r.opts.Store, c.damage)
			if _, err := Reopen(t.Context(), r.opts); err == nil || !strings.Contains(err.Error(), c.message) {
				t.Fatalf("Reopen: %v", err)
			}
		})
	}
}

func TestEditsLongAfterAKillSurviveRollback(t *testing.T) {
	t.Parallel()
	for _, keepPrivate := range []bool{true, false} {
		dir := testenv.Repo(t, files{"a": "a", "b": "b"})
		r := start(t, dir)
		r.begin()
		testenv.WriteFiles(t, dir, files{"a": "the run's"})
		check(t, r.Close())
		intent := r.action.Intent
		intent.Began = time.Now().Add(-heartbeatGrace).UnixNano()
		check(t, r.store.SetPending(intent)) // which also renews the file's time, as a copy would
		time.Sleep(25 * time.Millisecond)
		testenv.WriteFiles(t, dir, files{"b": "mine", "new": "mine"})
		r.reopen(keepPrivate)
		same(t, "restored", r.rollback(""), "a")
		equal(t, "the tree", sh(t, dir, "cat a b new"), "aminemine")
	}
}

func TestForgedStoreReachesNothingElse(t *testing.T) {
	t.Parallel()
	dir := testenv.Repo(t, files{"a": "a"})
	r := start(t, dir)
	check(t, os.Chmod(dir+"/.git", 0o700))
	check(t, r.store.Append(store.Record{ID: 1, Folders: []store.FolderChange{{Path: ".git", Before: 0o40777, After: 0o40700}}}))
	r.rollback("")
	equal(t, "the mode of .git", sh(t, dir, "ls -ld .git | cut -c1-10"), "drwx------")

	sh(t, r.opts.Store, "mv objects ..; ln -s ../objects objects")
	if _, err := Reopen(t.Context(), r.opts); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("with a link for its objects, Reopen gave %v", err)
	}
}

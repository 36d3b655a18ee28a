package checkpoint

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"agentrun/internal/testenv"
	"agentrun/internal/xslices"
)

// onEachDisk runs a test with the kept folder beside the workspace, and on another file system.
func onEachDisk(t *testing.T, content files, test func(t *testing.T, r *run, dir string)) {
	t.Helper()
	t.Parallel()
	for name, parent := range map[string]string{"one disk": "", "two disks": "/dev/shm"} {
		t.Run(name, func(t *testing.T) {
			kept, err := os.MkdirTemp(parent, "agentrun-test-") //nolint:usetesting // t.TempDir can't choose the file system
			if err != nil {
				t.Skip("no second file system: ", err)
			}
			t.Cleanup(func() { _ = os.RemoveAll(kept) })
			dir := testenv.Repo(t, content)
			test(t, start(t, dir, func(o *Options) { o.Kept = kept }), dir)
		})
	}
}

func (r *run) shelve() (dir string, shelved []Shelved) {
	dir = testenv.Dir(r.t, nil)
	return dir, r.Shelve(Shelf{Dir: dir, Private: func(string) bool { return false }})
}

func TestUndoKeepsWhatItTakesOut(t *testing.T) {
	onEachDisk(t, files{"a": "a", "b": "b", "d/c": "c", ".gitignore": "*.log\n"}, func(t *testing.T, r *run, dir string) {
		before := snapshot(t, dir, exactly)
		r.begin()
		sh(t, dir, `printf 1 > a; ln a linked; rm -r b d; mkdir b; printf 2 > b/in.log; printf 3 > d
			printf 4 > closed; chmod 0 closed; ln -s 5 link; printf 6 > "$(printf 'caf\351')" || true`)
		changes := r.found()
		sh(t, dir, "printf ' and later' >> a")
		check(t, r.Undo(changes))
		same(t, "changes after Undo", r.keep())
		equal(t, "the workspace", snapshot(t, dir, exactly), before)

		r.reopen(false) // a kill before Shelve loses nothing
		shelf, shelved := r.shelve()
		equal(t, "folders", len(shelved), 1)
		equal(t, "content", sh(t, shelf+"/1", "cat a linked b/in.log d closed link"), "1 and later1 and later2345")
		equal(t, "what is left", sh(t, "/", "ls "+r.opts.Kept+" 2>/dev/null || true"), "")
	})
}

func TestNoSaveIsLostToAnUndoAtThatMoment(t *testing.T) {
	t.Parallel()
	dir := testenv.Repo(t, files{"a": ""})
	r := start(t, dir)
	const saves = 10_000
	done := make(chan struct{})
	var person sync.WaitGroup
	person.Go(func() {
		defer close(done)
		for i := range saves {
			file, err := os.OpenFile(filepath.Join(dir, "a"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
			if err == nil {
				_, _ = fmt.Fprintf(file, " %d\n", i)
				_ = file.Close()
			}
		}
	})
	for working := true; working; {
		select {
		case <-done:
			working = false
		default:
		}
		r.begin()
		sh(t, dir, "echo litter >> a")
		_ = r.Undo(r.found()) // a file that moved under the baseline can't be put back, and stays
		_, _, err := r.Commit(nil)
		check(t, err)
	}
	person.Wait()
	shelf, _ := r.shelve()
	kept := xslices.SortedSet(strings.Fields(sh(t, dir, "cat a; find "+shelf+" -type f -exec cat {} +")))
	for i := range saves {
		if _, found := slices.BinarySearch(kept, strconv.Itoa(i)); !found {
			t.Fatalf("save %d is lost", i)
		}
	}
}

func TestUndoLeavesWhatItCannotKeep(t *testing.T) {
	t.Parallel()
	dir := testenv.Repo(t, files{"a": "old"})
	r := start(t, dir, func(o *Options) { o.Kept = testenv.Dir(t, files{"file": ""}) + "/file/kept" })
	r.begin()
	sh(t, dir, "printf 1 > a; printf 2 > new")
	if err := r.Undo(r.found()); err == nil || !strings.Contains(err.Error(), "new was left as it is") {
		t.Errorf("Undo = %v", err)
	}
	equal(t, "content", sh(t, dir, "cat a new; LC_ALL=C ls -A"), "12.git\na\nnew")
}

func TestRollbackKeepsAnOpenActionsFilesAndNoSpares(t *testing.T) {
	onEachDisk(t, files{"a": "a", "b": "b"}, func(t *testing.T, r *run, dir string) {
		r.sh("echo 1 > a; echo 2 > made")
		r.begin()
		sh(t, dir, "printf theirs > b")
		r.reopen(true)
		same(t, "restored", r.rollback(""), "a", "b", "made")
		shelf, shelved := r.shelve()
		equal(t, "shelved", shelved, []Shelved{{Folder: shelf + "/1", paths: []string{"b"}}})
		equal(t, "content", sh(t, shelf, "cat 1/b"), "theirs")
	})
}

func TestSaveJustBeforeAnEditIsKept(t *testing.T) {
	onEachDisk(t, files{"a": "a", "b": "b", "d/c": "c", "d/e": "e"}, func(t *testing.T, r *run, dir string) {
		r.begin("a", "b", "d")
		sh(t, dir, "printf 1 >> a; printf 2 >> d/c; printf 3 > d/new")
		for _, path := range []string{"a", "b", "d"} {
			check(t, r.Remove(t.Context(), path))
		}
		same(t, "changes", r.keep(), "D a", "D b", "D d/c", "D d/e")
		shelf, _ := r.shelve()
		equal(t, "shelved", sh(t, shelf, "cd overwritten-1; find . -type f | sort | xargs cat"), "a1c23")
	})
}

// An editor saves by renaming a new file over the old. Here it does so at the very moment of an edit.
func TestSaveDuringAnEditIsKept(t *testing.T) {
	onEachDisk(t, files{"a": "a"}, func(t *testing.T, r *run, dir string) {
		edits := []func() error{
			func() error { return r.Rename("edited", "a") },
			func() error { return r.Remove(t.Context(), "a") },
		}
		for round := range 60 {
			saved := fmt.Sprintf("<saved %d>", round)
			testenv.WriteFiles(t, dir, files{"a": "old", "edited": "ours", "buffer": saved})
			r.begin("a")
			done := make(chan error)
			go func() {
				for start := time.Now(); time.Since(start) < time.Duration(round)*2*time.Microsecond; {
					runtime.Gosched() // a sleep is too coarse
				}
				done <- os.Rename(filepath.Join(dir, "buffer"), filepath.Join(dir, "a"))
			}()
			check(t, errors.Join(edits[round%2](), <-done))
			r.keep()
			places, _ := filepath.Glob(filepath.Join(r.TakenDir(), "*", "a"))
			holdsSave := func(path string) bool {
				content, _ := os.ReadFile(path)
				return string(content) == saved
			}
			if !slices.ContainsFunc(append(places, filepath.Join(dir, "a")), holdsSave) {
				t.Fatalf("%s is lost", saved)
			}
		}
	})
}

func TestDisownKeepsUncommittedContent(t *testing.T) {
	t.Parallel()
	dir := testenv.Repo(t, files{"clean": "in git"})
	testenv.WriteFiles(t, dir, files{"untracked": "mine"})
	r := start(t, dir)
	r.begin()
	sh(t, dir, "rm clean untracked")
	check(t, r.Disown(t.Context()))
	same(t, "the next action", r.sh("true"))
	shelf, shelved := r.shelve()
	equal(t, "shelved", shelved, []Shelved{{Folder: shelf + "/earlier-1", paths: []string{"untracked"}, Prefix: "earlier-"}})
	equal(t, "content", sh(t, shelf, "cat earlier-1/untracked"), "mine")
}

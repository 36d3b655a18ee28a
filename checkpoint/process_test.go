package checkpoint

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentrun/internal/testenv"
)

const childVariable = "CHECKPOINT_TEST_CHILD"

// child runs this test again in a new process, where childVariable is set.
func child(t *testing.T, value string, wrapper ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	check(t, err)
	argv := slices.Concat(wrapper, []string{self, "-test.run=^" + t.Name() + "$"})
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), childVariable+"="+value)
	return cmd
}

// inSandbox runs this test again under bubblewrap, and reports whether this is that run.
func inSandbox(t *testing.T, flags ...string) bool {
	t.Helper()
	if os.Getenv(childVariable) != "" {
		return true
	}
	if runtime.GOOS != "linux" {
		t.Skip("needs bubblewrap, which is for Linux")
	}
	t.Parallel()
	wrapper := append([]string{testenv.Program(t, "bwrap"), "--dev-bind", "/", "/", "--cap-drop", "ALL"}, flags...)
	if out, err := child(t, flags[len(flags)-1], wrapper...).CombinedOutput(); strings.HasPrefix(string(out), "bwrap:") {
		testenv.Missing(t, string(out))
	} else if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

func TestKilledAtAnyInstant(t *testing.T) {
	options := func(top string) Options {
		return Options{Dir: top + "/work", Store: top + "/store", Private: top + "/private"}
	}
	if top := os.Getenv(childVariable); top != "" {
		fmt.Println("started")
		tracker, err := Reopen(t.Context(), options(top))
		check(t, err)
		for r, i := (&run{tracker, t, options(top)}), 0; ; i++ {
			r.act(func() {
				testenv.WriteFiles(t, r.opts.Dir, files{"a": strconv.Itoa(i), "dirty": strconv.Itoa(i), fmt.Sprint("d", i%3, "/", i%7): "x"})
			})
		}
	}
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for range max(10, *propertyCases/5) {
		top := testenv.Dir(t, files{"work/a": "a"})
		sh(t, top, "cd work; git init -q; git add a; echo dirty > dirty")
		before := snapshot(t, top+"/work", exactly)
		cmd := child(t, top)
		out, err := cmd.StdoutPipe()
		check(t, errors.Join(err, cmd.Start()))
		_, err = bufio.NewReader(out).ReadString('\n')
		time.Sleep(time.Duration(random.IntN(15000)) * time.Microsecond)
		check(t, errors.Join(err, cmd.Process.Kill()))
		if err := cmd.Wait(); err == nil || cmd.ProcessState.Exited() {
			t.Fatalf("the child ended by itself: %v", err)
		}

		tracker, err := Reopen(t.Context(), options(top))
		check(t, err)
		r := &run{tracker, t, options(top)}
		r.fsck()
		if _, open := r.Pending(); open {
			r.keep()
		}
		patch, _ := r.diff()
		clean := copyBaseline(r)
		apply(t, clean, patch)
		equal(t, "the patched baseline", snapshot(t, clean, asGit), snapshot(t, top+"/work", asGit))
		r.rollback("")
		equal(t, "after Rollback", snapshot(t, top+"/work", exactly), before)
		check(t, r.Close())
	}
}

func TestFullDisk(t *testing.T) {
	if !inSandbox(t, "--size", "262144", "--tmpfs", testenv.Dir(t, nil)) {
		return
	}
	dir := os.Getenv(childVariable)
	long := strings.Repeat("line\n", 10000)
	testenv.WriteFiles(t, dir, files{"a": long, "b": "short\n"})
	r := start(t, dir)
	r.sh("echo short > a; echo new > b")
	patch := []byte("diff --git a/b b/b\n--- a/b\n+++ b/b\n@@ -1 +1 @@\n-new\n+newer\n")
	plan, err := ReadPatch(patch, dir)
	check(t, err)
	sh(t, dir, "cat /dev/zero > filler 2>/dev/null || true")
	before := snapshot(t, dir, exactly)

	_, _, rollbackErr := r.Rollback(t.Context(), "")
	_, startErr := Start(t.Context(), Options{Dir: testenv.Dir(t, nil), Store: dir + "/run/store", Private: t.TempDir()})
	check(t, os.RemoveAll(dir+"/run"))
	for _, err := range []error{rollbackErr, startErr, plan.Apply()} {
		if !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("got %v, want ENOSPC", err)
		}
	}
	equal(t, "the tree", snapshot(t, dir, exactly), before)
	check(t, os.Remove(dir+"/filler"))
	same(t, "restored once there is room", r.rollback(""), "a", "b")
}

func TestUnreadableFilesAndFolders(t *testing.T) {
	// Root reads everything, unless it gives up its capabilities.
	if os.Geteuid() == 0 && !inSandbox(t, "--new-session") {
		return
	}
	dir := testenv.Repo(t, files{"a": "a", "d/b": "b", "e/c": "c", "ro/f": "f"})
	sh(t, dir, "mkdir closed; echo s | tee secret > closed/x; chmod 0 secret closed; chmod 555 ro")
	t.Cleanup(func() { sh(t, dir, "chmod u+rwx closed d e ro") })
	r := start(t, dir)
	same(t, "at rest", r.sh("true"))

	r.begin()
	sh(t, dir, "echo 1 | tee d/b > ro/f; chmod 0 a d; chmod 444 e; mkdir new; touch new/x; chmod 0 new")
	changes := r.found()
	same(t, "changes", describe(changes), "M a !", "M d !", "M e !", "A new !", "M ro/f")
	check(t, r.Undo(changes))
	same(t, "what the closed folder hid", r.keep(), "M d/b")

	same(t, "opening what was closed", r.sh("chmod 755 closed"))
	same(t, "closing again", r.sh("chmod 0 a d"), "M a !", "M d !")
	same(t, "restored", r.rollback(""), "a", "d", "d/b")
	equal(t, "the tree", sh(t, dir, "cat a d/b ro/f; ls -ld ro closed | cut -c1-10; chmod 700 closed; ls closed"), "abfd---------\ndr-xr-xr-x\nx")
}

func TestUndoClosesAFileThatWasNeverRead(t *testing.T) {
	if os.Geteuid() == 0 && !inSandbox(t, "--new-session") {
		return
	}
	dir := testenv.Repo(t, files{"a": "a"})
	sh(t, dir, "echo s > secret; chmod 0 secret")
	r := start(t, dir)
	r.begin()
	sh(t, dir, "chmod 644 secret")
	check(t, r.Undo(r.found()))
	equal(t, "the file", sh(t, dir, "ls -l secret | cut -c1-10; chmod 600 secret; cat secret"), "----------\ns")
}

func TestATemporaryNameHidesNothing(t *testing.T) {
	if os.Geteuid() == 0 && !inSandbox(t, "--new-session") {
		return
	}
	dir := testenv.Repo(t, files{"d/a": "a", ".agentrun-TRACKED1": "a"})
	t.Cleanup(func() { sh(t, dir, "chmod u+w d") })
	r := start(t, dir)
	same(t, "tracked", r.sh("echo b > .agentrun-TRACKED1; mkdir .agentrun-FOLDER12"), "M .agentrun-TRACKED1")
	same(t, "after a folder", r.sh("rmdir .agentrun-FOLDER12; touch .agentrun-FOLDER12"), "A .agentrun-FOLDER12")
	same(t, "not removable", r.sh("touch d/.agentrun-ABCDE23456; chmod 555 d"), "A d/.agentrun-ABCDE23456")
}

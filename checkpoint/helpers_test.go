package checkpoint

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"agentrun/checkpoint/internal/watch"
	"agentrun/internal/testenv"
)

type files = map[string]string

func TestMain(m *testing.M) {
	for _, setting := range append(testenv.GitEnv(), "XDG_CONFIG_HOME="+os.DevNull) {
		name, value, _ := strings.Cut(setting, "=")
		_ = os.Setenv(name, value)
	}
	os.Exit(m.Run())
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(Shelved{})); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func same(t testing.TB, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func sh(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// run is a Tracker whose errors fail the test.
type run struct {
	*Tracker
	t    testing.TB
	opts Options
}

func start(t testing.TB, dir string, tune ...func(*Options)) *run {
	t.Helper()
	state := testenv.Dir(t, nil)
	r := &run{t: t, opts: Options{Dir: dir, Store: state + "/store", Private: state + "/private", Kept: state + "/kept"}}
	for _, change := range tune {
		change(&r.opts)
	}
	var err error
	r.Tracker, err = Start(t.Context(), r.opts)
	check(t, err)
	t.Cleanup(func() { check(t, r.Close()) })
	return r
}

// watched makes even a small tree use notifications, where there are any.
func (r *run) watched() *run {
	r.watcher, r.notified = watch.New(r.dir), everything()
	r.act(func() {})
	return r
}

// reopen drops the Tracker as a kill would: Close writes nothing.
func (r *run) reopen(keepPrivate bool) {
	r.t.Helper()
	check(r.t, r.Close())
	if !keepPrivate {
		check(r.t, os.RemoveAll(r.opts.Private))
	}
	tracker, err := Reopen(r.t.Context(), r.opts)
	check(r.t, err)
	r.Tracker = tracker
}

func (r *run) begin(paths ...string) {
	r.t.Helper()
	check(r.t, r.Begin(r.t.Context(), "test", paths...))
}

func (r *run) found() []Change {
	r.t.Helper()
	changes, err := r.Changes(r.t.Context())
	check(r.t, err)
	return changes
}

func (r *run) keep() []string {
	r.t.Helper()
	changes := r.found()
	_, _, err := r.Commit(changes)
	check(r.t, err)
	return describe(changes)
}

func (r *run) act(do func(), paths ...string) []string {
	r.t.Helper()
	r.begin(paths...)
	do()
	return r.keep()
}

func (r *run) sh(script string) []string {
	r.t.Helper()
	return r.act(func() { sh(r.t, r.opts.Dir, script) })
}

func (r *run) diff() ([]byte, Summary) {
	r.t.Helper()
	var patch bytes.Buffer
	summary, err := r.Patch(&patch)
	check(r.t, err)
	return patch.Bytes(), summary
}

func (r *run) rollback(to string, wantConflicts ...string) []string {
	r.t.Helper()
	restored, conflicts, err := r.Rollback(r.t.Context(), to)
	check(r.t, err)
	same(r.t, "conflicts", conflicts, wantConflicts...)
	return restored
}

func (r *run) fsck() {
	r.t.Helper()
	out := testenv.Git(r.t, r.opts.Store, "--git-dir=.", "fsck", "--strict", "--no-dangling")
	if strings.Contains(out, "error") || strings.Contains(out, "warning") {
		r.t.Fatalf("fsck: %s", out)
	}
}

// describe writes each change as git status does, with "!" if it is unpatchable.
func describe(changes []Change) (lines []string) {
	for _, c := range changes {
		line := strings.ToUpper(c.Status[:1]) + " " + c.Path
		if c.Unpatchable != "" {
			line += " !"
		}
		lines = append(lines, line)
	}
	return lines
}

type detail int

const (
	asGit   detail = iota // files, links and the executable bit
	exactly               // also folders and every permission bit
	withGit               // also what is in .git
)

func snapshot(t testing.TB, dir string, level detail) files {
	t.Helper()
	tree := files{}
	check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == dir {
			return err
		}
		if info.Name() == ".git" && level < withGit {
			if info.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		mode, content := info.Mode(), []byte(nil)
		if level == asGit {
			mode &= fs.ModeType | 0o100
		}
		switch {
		case mode.IsDir() && level == asGit:
			return nil
		case mode.IsRegular():
			content, err = os.ReadFile(path)
		case mode&fs.ModeSymlink != 0:
			var target string
			target, err = os.Readlink(path)
			content = []byte(target)
		}
		tree[path[len(dir)+1:]] = fmt.Sprintf("%v %q", mode, content)
		return err
	}))
	return tree
}

func gitApply(t testing.TB, root string, patch []byte, flags ...string) {
	t.Helper()
	if len(patch) == 0 {
		return
	}
	cmd := exec.Command(testenv.Program(t, "git"), append([]string{"apply"}, flags...)...)
	cmd.Dir, cmd.Stdin = root, bytes.NewReader(patch)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("git apply: %v\n%s\n%s", err, out, patch)
	}
}

func apply(t testing.TB, dir string, patch []byte) *Plan {
	t.Helper()
	plan, err := ReadPatch(patch, dir)
	if err != nil {
		t.Fatalf("%v\n%s", err, patch)
	}
	check(t, plan.Apply())
	return plan
}

func copyBaseline(r *run) string {
	r.t.Helper()
	copied, err := r.CopyBaseline(r.t.Context(), testenv.Dir(r.t, nil))
	check(r.t, err)
	return copied.Dir
}

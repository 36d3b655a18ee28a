package workspace_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentrun/internal/testenv"
	"agentrun/policy"
	"agentrun/tools/internal/workspacetest"
	"agentrun/tools/workspace"
)

// open returns a workspace in which only src/ may be written, and all but *.pem may be read.
func open(t *testing.T) *workspace.Workspace {
	t.Helper()
	t.Parallel()
	rules := policy.Config{
		Read:  policy.Section{Deny: []string{"*.pem"}},
		Write: policy.Section{Allow: []string{"src/"}},
	}
	return workspacetest.New(t, rules, map[string]string{"src/a": "a", "src/key.pem": "key", "locked": "locked"})
}

// requireFiles takes pairs of a name and its content, which is "" for a file that must not exist.
func requireFiles(t *testing.T, w *workspace.Workspace, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		name, want := pairs[i], pairs[i+1]
		got, err := os.ReadFile(filepath.Join(w.Root(), name))
		if string(got) != want || errors.Is(err, fs.ErrNotExist) != (want == "") {
			t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
		}
	}
}

func requireDenied(t *testing.T, err error, rule string) {
	t.Helper()
	if denied, ok := errors.AsType[*workspace.Denied](err); !ok || !strings.Contains(denied.Decision.Rule, rule) {
		t.Errorf("got %v, want a denial by %s", err, rule)
	}
}

func write(ctx context.Context, w *workspace.Workspace, name, content string) error {
	_, err := w.Edit(ctx, func(e *workspace.Edit) error { return e.Write(name, []byte(content)) })
	return err
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestAnEditMakesAllItsChangesOrNone(t *testing.T) {
	w := open(t)
	editWith := func(second, content string) error {
		_, err := w.Edit(t.Context(), func(e *workspace.Edit) error {
			return errors.Join(e.Write("src/a", []byte("new")), e.Write(second, []byte(content)))
		})
		return err
	}
	requireDenied(t, editWith("locked", "new"), "default")
	requireDenied(t, editWith("src/b", workspacetest.Secret), "secret") // This shows only once the files are written.
	requireFiles(t, w, "src/a", "a", "src/b", "", "locked", "locked")

	must(t, editWith("src/b", "b"))
	requireFiles(t, w, "src/a", "new", "src/b", "b")
	if changes := w.ChangedSince(0); w.Revision() != 1 || len(changes) != 2 {
		t.Errorf("%d checkpoints, with %v", w.Revision(), changes)
	}
}

func TestAPathIsJudgedWhereItLeads(t *testing.T) {
	w := open(t)
	outside, src := testenv.Dir(t, map[string]string{"file": "outside"}), filepath.Join(w.Root(), "src")
	must(t, os.Symlink("../locked", src+"/to-locked"), os.Symlink("key.pem", src+"/to-key"),
		os.Symlink(outside, src+"/out"), os.Link(src+"/key.pem", src+"/twin"), os.Symlink("loop", src+"/loop"))

	for _, path := range []string{"src/to-locked", "src/../locked", "src/out/file", "src/out/new", ".git/config"} {
		requireDenied(t, write(t.Context(), w, path, "new"), "")
	}
	requireFiles(t, w, "locked", "locked", "src/out/file", "outside", "src/out/new", "")
	for path, rule := range map[string]string{"src/to-key": "read", "src/out/file": "outside", "src/twin": "hard link"} {
		_, err := w.Open(t.Context(), path)
		requireDenied(t, err, rule)
	}
	if _, err := w.Open(t.Context(), "src/loop"); err == nil || !strings.Contains(err.Error(), "too many levels") {
		t.Errorf("a loop of links gave %v", err)
	}
}

func TestAFolderIsJudgedByAllThatItHolds(t *testing.T) {
	w := open(t)
	_, err := w.Edit(t.Context(), func(e *workspace.Edit) error { return e.Move("src", "src/moved") })
	requireDenied(t, err, "read") // Under a new name, the key might be readable.
	_, err = w.Edit(t.Context(), func(e *workspace.Edit) error { return e.Delete(".") })
	requireDenied(t, err, "the workspace itself")
	requireFiles(t, w, "src/a", "a", "src/key.pem", "key")
}

func TestAWriteNeverReplacesWhatTheModelHasNotSeen(t *testing.T) {
	w := open(t)
	w.Showed(t.Context(), "src/a", sha256.Sum256([]byte("a")), nil)
	testenv.WriteFiles(t, w.Root(), map[string]string{"src/a": "a person's"})

	// A read counts only once the model has had its result.
	held, release := workspace.HoldReads(t.Context())
	w.Showed(held, "src/a", sha256.Sum256([]byte("a person's")), nil)
	if err := write(t.Context(), w, "src/a", "new"); err == nil || !strings.Contains(err.Error(), "read it again") {
		t.Errorf("got %v", err)
	}
	requireFiles(t, w, "src/a", "a person's")
	release()
	must(t, write(t.Context(), w, "src/a", "new"))
}

func TestACommandKeepsOnlyWhatThePolicyAllows(t *testing.T) {
	w := open(t)
	outcome, err := w.Prepare(t.Context(), workspace.Command{Line: "printf new | tee src/a locked stray; cat src/*.pem"})
	must(t, err)
	requireFiles(t, w, "src/a", "new", "locked", "locked", "stray", "")
	if text := outcome.Text(); strings.Contains(outcome.Output, "newkey") || strings.Count(text, "was undone") != 2 {
		t.Errorf("the model is told:\n%s", text)
	}
}

func TestNothingThatATrialRunsLasts(t *testing.T) {
	w := open(t)
	change := workspace.Command{Line: "printf new | tee src/a src/b"}
	var kept *workspace.Trial
	must(t, w.WithTrial(t.Context(), func(trial *workspace.Trial) error {
		kept = trial
		_, err := trial.Run(t.Context(), change)
		requireFiles(t, w, "src/a", "new", "src/b", "new")
		return err
	}))
	for _, trial := range []*workspace.Trial{kept, w.TrialOn(workspace.Overlay{})} {
		if _, err := trial.Run(t.Context(), change); err == nil {
			t.Error("a command ran with nothing to undo it")
		}
	}
	outcome, err := w.Probe(t.Context(), change.Line)
	if err != nil || outcome.ExitCode == 0 || w.Revision() != 0 {
		t.Errorf("a probe gave %v, %v, and there are %d checkpoints", outcome.Text(), err, w.Revision())
	}
	requireFiles(t, w, "src/a", "a", "src/b", "")
}

package statedir

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"agentrun/internal/fspath"
)

func TestNoIDNamesAnotherPlace(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	for _, id := range []string{"", "..", "../../x", "/x"} {
		for _, folder := range []func(string) string{Work, Private, Kept} {
			if got := folder(id); filepath.Dir(got) != filepath.Dir(folder("id")) {
				t.Errorf("%q names %s", id, got)
			}
		}
	}
}

func TestCleanUpSparesKeptFilesAndRemoveSparesOtherRuns(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Setenv("TMPDIR", t.TempDir())
	temp, err := Temp("a")
	foreign, attempt := t.TempDir(), Kept(AttemptID("a", 1))
	for _, dir := range []string{temp, Private("a"), Kept("a"), attempt, Work("ab")} {
		err = errors.Join(err, os.MkdirAll(dir, 0o700))
	}
	// A command may plant a link that looks like the note of a temp folder.
	err = errors.Join(err, os.Symlink(foreign, filepath.Join(Work("a"), tempPrefix+"planted")))
	expect := func(err error, exists map[string]bool) {
		t.Helper()
		for dir, want := range exists {
			if err != nil || fspath.Exists(dir) != want {
				t.Errorf("%s: want it to exist: %t; %v", dir, want, err)
			}
		}
	}
	expect(errors.Join(err, CleanUp("a")),
		map[string]bool{temp: false, Work("a"): false, Private("a"): false, Kept("a"): true, foreign: true})
	expect(Remove("a"), map[string]bool{Kept("a"): false, attempt: false, Work("ab"): true})
}

package flock

import (
	"errors"
	"path/filepath"
	"testing"

	"agentrun/internal/testenv"
)

func TestWorkspacesExcludeEachOtherOnlyIfTheyOverlap(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	top := testenv.Dir(t, map[string]string{"a/deep/file": "", "b/file": ""})
	for _, c := range []struct {
		first, second string
		excluded      bool
	}{{".", ".", true}, {".", "a/deep", true}, {"a/deep", "a", true}, {"a", "b", false}} {
		release, err := Workspace(filepath.Join(top, c.first), top, "first")
		if err != nil {
			t.Fatal(err)
		}
		again, err := Workspace(filepath.Join(top, c.second), top, "second")
		held, excluded := errors.AsType[*HeldError](err)
		if excluded != c.excluded || excluded && held.Holder != "first" {
			t.Errorf("%s, then %s: %v", c.first, c.second, err)
		}
		release()
		if err != nil { // the refused one must have left no lock behind
			again, err = Workspace(top, top, "third")
		}
		if err != nil {
			t.Fatalf("after the release: %v", err)
		}
		again()
	}
}

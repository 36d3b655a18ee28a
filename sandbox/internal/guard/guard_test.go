package guard

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"agentrun/internal/gitdir"
	"agentrun/internal/testenv"
)

func TestSameEntriesAgreesWithGit(t *testing.T) {
	for _, shape := range [][2]string{{"sha1", "2"}, {"sha1", "4"}, {"sha256", "2"}} {
		dir := testenv.Dir(t, map[string]string{"a": "1", strings.Repeat("long/", 40) + "b": "2", "z": "3", "new": ""})
		testenv.Git(t, dir, "init", "-q", "--object-format="+shape[0])
		index := func(args ...string) []byte {
			testenv.Git(t, dir, args...)
			data, err := os.ReadFile(dir + "/.git/index")
			if err != nil {
				t.Fatal(err)
			}
			return data
		}
		index("add", "a", "long", "z")
		index("add", "--intent-to-add", "new")
		before := index("update-index", "--index-version", shape[1])
		if err := os.Chtimes(dir+"/a", time.Time{}, time.Unix(1e9, 0)); err != nil {
			t.Fatal(err)
		}
		if refreshed := index("status"); slices.Equal(before, refreshed) || !gitdir.SameEntries(before, refreshed) {
			t.Errorf("%s: a refresh counts as a change, or none happened", shape)
		}
		if gitdir.SameEntries(before, index("update-index", "--chmod=+x", "z")) {
			t.Errorf("%s: a staged mode goes unseen", shape)
		}
		for cut := range len(before) / 2 {
			if gitdir.SameEntries(before, before[:cut]) {
				t.Errorf("%s: the first %d bytes pass for the whole", shape, cut)
			}
		}
	}
}

func TestOverlappingCommandsShareTheFirstState(t *testing.T) {
	dir := testenv.Dir(t, map[string]string{"task": "first"})
	targets := Targets{Files: []string{dir + "/task"}}
	var g Guard
	endA, errA := g.Begin(targets)
	testenv.WriteFiles(t, dir, map[string]string{"task": "other"})
	endB, errB := g.Begin(targets)
	if errA != nil || errB != nil {
		t.Fatal(errA, errB)
	}
	byA, errA := endA()
	byB, errB := endB()
	got, _ := os.ReadFile(dir + "/task")
	if string(got) != "first" || len(byA) != 1 || len(byB) != 0 || errA != nil || errB != nil {
		t.Errorf("got %q, %q, %q, %v, %v", got, byA, byB, errA, errB)
	}
}

func TestNothingIsDoneThroughALink(t *testing.T) {
	dir := testenv.Dir(t, map[string]string{".git/config": "mine", "elsewhere/config": "theirs", "elsewhere/refs/stash": "theirs"})
	var g Guard
	end, err := g.Begin(Targets{Gits: []string{dir + "/.git"}})
	if err != nil {
		t.Fatal(err)
	}
	for _, err := range []error{os.Remove(dir + "/.git/config"), os.Symlink("../elsewhere/config", dir+"/.git/config"), os.Symlink("../elsewhere", dir+"/.git/logs")} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if _, err := end(); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{".git/config": "mine", "elsewhere/config": "theirs", "elsewhere/refs/stash": "theirs"} {
		if got, err := os.ReadFile(dir + "/" + name); string(got) != want {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestAClosedWorkspaceLocksNoChangeIn(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("no mode keeps root out")
	}
	dir := testenv.Dir(t, map[string]string{"task": "first"})
	restore, err := new(Guard).Begin(Targets{Files: []string{dir + "/task"}, Bounds: []string{dir}})
	testenv.WriteFiles(t, dir, map[string]string{"task": "other"})
	if err = errors.Join(err, os.Chmod(dir, 0)); err != nil {
		t.Fatal(err)
	}
	changed, err := restore()
	info, _ := os.Stat(dir)
	if err = errors.Join(err, os.Chmod(dir, 0o700)); err != nil || len(changed) != 1 || info.Mode().Perm() != 0 {
		t.Errorf("put back %q, and left the mode %v: %v", changed, info.Mode(), err)
	}
}

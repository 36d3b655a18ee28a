package layer

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"agentrun/internal/testenv"
)

// scramble makes random changes in dir, of every kind that a path can have.
func scramble(random *rand.Rand, dir string, changes int) {
	for range changes {
		path := dir
		for range 1 + random.IntN(3) {
			if info, err := os.Lstat(path); err != nil || !info.IsDir() {
				_ = os.Remove(path)
				_ = os.Mkdir(path, 0o755)
			}
			path = filepath.Join(path, string(rune('a'+random.IntN(3))))
		}
		switch choice := random.IntN(6); {
		case choice == 0:
			_ = os.RemoveAll(path)
		case choice == 1:
			_ = os.RemoveAll(path)
			_ = os.Symlink("nowhere", path)
		case choice == 2 && !isLink(Lstat(path).Mode):
			_ = os.Chmod(path, 0o750)
		case !isLink(Lstat(path).Mode):
			_ = os.WriteFile(path, fmt.Append(nil, random.IntN(3)), 0o644)
		}
	}
}

func describe(path string) string {
	content := []byte{}
	if target, err := os.Readlink(path); err == nil {
		content = []byte(target)
	} else if isRegular(Lstat(path).Mode) {
		content, _ = os.ReadFile(path)
	}
	return fmt.Sprintf("%o %s", Lstat(path).Mode, content)
}

func treeOf(dir string) map[string]string {
	tree := map[string]string{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, _ error) error {
		tree[name] = describe(filepath.Join(dir, name))
		return nil
	})
	return tree
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func requireTree(t *testing.T, when, dir string, want map[string]string) {
	t.Helper()
	if diff := cmp.Diff(want, treeOf(dir)); diff != "" {
		t.Fatalf("%s: %s", when, diff)
	}
}

var everyRoot = []string{"a", "b", "c"}

func TestEditsLeadBackToTheSnapshot(t *testing.T) {
	for seed := range uint64(48) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, dir, scratch := rand.New(rand.NewPCG(seed, 0)), testenv.Dir(t, nil), testenv.Dir(t, nil)
			scramble(random, dir, 12)
			before := treeOf(dir)
			source := Source{Dir: dir, Store: scratch + "/store"}
			snapshot, err := Take(t.Context(), source, everyRoot, 1<<20)
			must(t, err)
			scramble(random, dir, 6)
			if seed%2 == 0 { // as between two parts of a run
				must(t, snapshot.Trim(t.Context(), everyRoot))
				snapshot, err = Take(t.Context(), source, everyRoot, 1<<20)
				must(t, err)
			}
			defer snapshot.Close()
			after := treeOf(dir)
			difference, err := snapshot.Diff(t.Context(), everyRoot)
			must(t, err)

			swapped, err := Swap(dir, scratch+"/aside", difference.Edits)
			must(t, err)
			requireTree(t, "swapped", dir, before)
			if seed%3 == 0 {
				must(t, Recover(scratch+"/aside", nil))
			} else {
				must(t, swapped.Undo(nil))
			}
			requireTree(t, "undone", dir, after)
		})
	}
}

func TestSnapshotKeepsTheSmallestFiles(t *testing.T) {
	dir := testenv.Dir(t, map[string]string{"a/small": "1", "a/large": "1234567890", "a/run/log": "1"})
	source := Source{Dir: dir, Exclude: []string{dir + "/a/run"}, Store: t.TempDir()}
	snapshot, err := Take(t.Context(), source, everyRoot, 5)
	must(t, err)
	defer snapshot.Close()
	testenv.WriteFiles(t, dir, map[string]string{"a/small": "22", "a/large": "2", "a/run/log": "22"})
	difference, err := snapshot.Diff(t.Context(), nil)
	must(t, err)
	if got := fmt.Sprint(Paths(difference.Edits), difference.Unkept); got != "[a/large a/small] [a/large]" {
		t.Errorf("got %s", got)
	}
}

func TestRecoverLeavesWhatWasWrittenSince(t *testing.T) {
	dir, aside := testenv.Dir(t, map[string]string{"kept": "first", "back": "first"}), t.TempDir()+"/aside"
	_, err := Swap(dir, aside, []Edit{{Path: "kept"}, {Path: "back"}})
	must(t, err)
	testenv.WriteFiles(t, dir, map[string]string{"kept": "second"})
	var stranded []string
	must(t, Recover(aside, func(name, content string) error {
		stranded = append(stranded, name+" "+describe(content))
		return nil
	}))
	got := strings.Join(append(stranded, describe(dir+"/kept"), describe(dir+"/back")), ", ")
	if want := "kept 100644 first, 100644 second, 100644 first"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPruneRemovesEmptiedFolders(t *testing.T) {
	dir := testenv.Dir(t, map[string]string{"a/b/gone": "", "c/gone": "", "c/stays": ""})
	swapped, err := Swap(dir, t.TempDir()+"/aside", []Edit{{Path: "a/b/gone", Prune: true}, {Path: "c/gone", Prune: true}})
	must(t, err)
	must(t, swapped.Keep())
	if tree := treeOf(dir); len(tree) != 3 || tree["c/stays"] == "" {
		t.Errorf("left %v", tree)
	}
}

func TestMoveDownReplacesOnlyWhatIsWanted(t *testing.T) {
	u := Upper{
		Dir:   testenv.Dir(t, map[string]string{"build/out": "new", "dist/out": "new"}),
		Lower: testenv.Dir(t, map[string]string{"build": "a script"}),
	}
	must(t, u.MoveDown(func(_ string, dir bool) bool { return dir })) // as the rules build/ and dist/ do
	if got := describe(u.Lower+"/build") + ", " + describe(u.Lower+"/dist/out"); got != "100644 a script, 100644 new" {
		t.Errorf("got %s", got)
	}
}

package checkpoint

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"agentrun/internal/testenv"
)

var propertyCases = flag.Int("cases", 20, "how many random repositories TestRandomChanges tries")

// scrambler makes random changes to a folder.
type scrambler struct {
	*rand.Rand
	t   *testing.T
	dir string
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func (s scrambler) name() string {
	names := []string{"a", "b", "c", "a b", "a.b", `q"uo\te`, "tab\there", "new\nline", "-dash", " edge ", "b/x b", ".gitx", "日本", "100%", "*"}
	if runtime.GOOS == "linux" {
		names = append(names, "latin\xe9", "é")
	}
	path := pick(s.Rand, names...)
	for s.IntN(3) == 0 {
		path = pick(s.Rand, names[:5]...) + "/" + path
	}
	return path
}

func (s scrambler) content() []byte {
	var data []byte
	ending := pick(s.Rand, "\n", "\n", "\n", "\r\n", "\x00\xff")
	for range pick(s.Rand, 0, 1, 3, 20, 60) {
		data = append(data, pick(s.Rand, "", "same", "-- x", "++ y", "@@ -1 +1 @@", `\ No`, "caf\xe9", "diff --git a/a b/a", fmt.Sprint(s.IntN(50)))+ending...)
	}
	return append(data, pick(s.Rand, "", "", "no newline")...)
}

// makeRoom clears a path, and whatever is in the way of it.
func (s scrambler) makeRoom(name string) string {
	for parent := range parents(name) {
		if info, err := os.Lstat(filepath.Join(s.dir, parent)); err == nil && !info.IsDir() {
			check(s.t, os.Remove(filepath.Join(s.dir, parent)))
		}
	}
	path := filepath.Join(s.dir, name)
	check(s.t, os.RemoveAll(path))
	check(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	return path
}

func (s scrambler) change() {
	existing := slices.Sorted(maps.Keys(snapshot(s.t, s.dir, exactly)))
	kind := s.IntN(12)
	if len(existing) == 0 || kind < 3 {
		check(s.t, os.WriteFile(s.makeRoom(s.name()), s.content(), pick[os.FileMode](s.Rand, 0o644, 0o644, 0o755, 0o600)))
		return
	}
	name := pick(s.Rand, existing...)
	path := filepath.Join(s.dir, name)
	info, err := os.Lstat(path)
	check(s.t, err)
	switch to := s.name(); {
	case kind == 3:
		// No loops: git apply can't replace a link to itself with a folder, even from its own patch.
		check(s.t, os.Symlink(pick(s.Rand, ".", "../a", "no/where"), s.makeRoom(to)))
	case kind == 4:
		check(s.t, os.RemoveAll(path))
	case kind == 5 && !strings.HasPrefix(name+"/", to+"/") && !strings.HasPrefix(to, name+"/"):
		check(s.t, os.Rename(path, s.makeRoom(to)))
	case kind == 6:
		check(s.t, os.Mkdir(s.makeRoom(to), 0o750))
	case !info.Mode().IsRegular():
	case kind == 7:
		check(s.t, os.Chmod(path, pick[os.FileMode](s.Rand, 0o644, 0o755, 0o640, 0o700)))
	default:
		data, err := os.ReadFile(path)
		check(s.t, err)
		for range 1 + s.IntN(3) {
			if at := s.IntN(len(data) + 1); kind == 8 && at < len(data) {
				data[at] ^= 1 // the same size, and the same mtime below
			} else if kind != 8 {
				data = slices.Replace(data, at, min(at+s.IntN(20), len(data)), []byte(pick(s.Rand, "", "x\n", "y"))...)
			}
		}
		check(s.t, os.WriteFile(path, data, 0))
		check(s.t, os.Chtimes(path, info.ModTime(), info.ModTime()))
	}
}

func (s scrambler) changes(most int) {
	for range 1 + s.IntN(most) {
		s.change()
	}
}

func TestRandomChanges(t *testing.T) {
	for seed := range *propertyCases {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			randomCase(t, scrambler{rand.New(rand.NewPCG(1, uint64(seed))), t, testenv.Dir(t, nil)})
		})
	}
}

func randomCase(t *testing.T, s scrambler) {
	root := s.dir
	if setup := pick(s.Rand, "", "git init -q", "git init -q", "git init -q", "git init -q --object-format=sha256"); setup != "" {
		if s.IntN(4) == 0 {
			s.dir = s.makeRoom("sub folder")
			check(t, os.Mkdir(s.dir, 0o755))
		}
		s.changes(30)
		sh(t, root, setup+"; git add -A"+pick(s.Rand, "", "; git commit -qm base --allow-empty"))
	}
	s.changes(6)
	baseline, baselineForGit := snapshot(t, s.dir, exactly), snapshot(t, s.dir, asGit)
	r := start(t, s.dir)
	if s.IntN(2) == 0 {
		r.watched()
	}
	states := map[string]files{"0": baseline}
	for range 1 + s.IntN(4) {
		before := snapshot(t, s.dir, asGit)
		r.begin()
		s.changes(6)
		switch s.IntN(5) {
		case 0:
			r.reopen(true)
		case 1:
			check(t, r.Undo(r.found()))
			equal(t, "after Undo", snapshot(t, s.dir, asGit), before)
		}
		listed, err := r.Files(t.Context())
		check(t, err)
		same(t, "Files", listed, slices.Sorted(maps.Keys(snapshot(t, s.dir, asGit)))...)
		if len(r.keep()) > 0 {
			states[r.Last()] = snapshot(t, s.dir, exactly)
		}
	}
	want := snapshot(t, s.dir, asGit)
	patch, _ := r.diff()

	forGit, forApply, forResume := copyBaseline(r), copyBaseline(r), copyBaseline(r)
	equal(t, "the baseline's copy", snapshot(t, forGit, asGit), baselineForGit)
	// git apply can't put a file where empty folders are.
	sh(t, forGit, "find . -mindepth 1 -type d -empty -not -path './.git/*' -delete")
	gitApply(t, RepoRoot(forGit), patch)
	check(t, os.MkdirAll(forGit, 0o755)) // git removes a folder that it has emptied
	equal(t, "after git apply", snapshot(t, forGit, asGit), want)
	apply(t, forApply, patch)
	equal(t, "after Apply", snapshot(t, forApply, asGit), want)

	elsewhere, err := Reopen(t.Context(), Options{Dir: forResume, Store: r.opts.Store})
	check(t, err)
	conflicts, err := elsewhere.Materialize(t.Context())
	check(t, err)
	check(t, elsewhere.Close())
	same(t, "conflicts of Materialize", conflicts)
	equal(t, "after Materialize", snapshot(t, forResume, asGit), want)

	r.reopen(false)
	for _, to := range []string{pick(s.Rand, slices.Sorted(maps.Keys(states))...), "0"} {
		r.rollback(to)
		equal(t, "after Rollback to "+to, snapshot(t, s.dir, exactly), states[to])
	}
	patch, _ = r.diff()
	equal(t, "the patch after Rollback", string(patch), "")
	r.fsck()
}

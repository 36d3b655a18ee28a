package checkout

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"agentrun/internal/fspath"
	"agentrun/internal/layer"
	"agentrun/internal/testenv"
	"agentrun/runner/internal/statedir"
)

// changes are what a run may do to its copy, or a person to the original. $F is a file and $D a folder.
var changes = []string{
	`echo more >> $F`,
	`touch -r $F $T; tr a-y b-z < $F > $T.new; cat $T.new > $F; touch -r $T $F`, // the same size, time and inode
	`chmod +x $F`,
	`rm $F`,
	`rm $F; mkdir $F; echo x > $F/inner`,
	`rm $F; ln -s ../.gitignore $F`,
	`echo new > $D/untracked$N`,
	`echo new > $D/ignored$N.log`,
	`mkdir $D/empty$N`,
	`rm -rf $D`,
	`mv $D $D.moved$N; ln -s ${D##*/}.moved$N $D`,
	`mv $D $T.dir; mv $T.dir $D`,
	`echo ${D##*/}/ >> .gitignore`,
	`git add -A; git commit -qm $N; git tag t$N`,
}

// changesToCopy leave traces that a copy of the original never has.
var changesToCopy = []string{
	`chmod 500 $D`, `chmod 0 $F`, `touch -d 2001-01-01 $F $D`, `ln $F $D/link$N`, `mkfifo $D/fifo$N`, `chmod 750 .`,
	`git init -q $D`, `echo $N > .git/planted; git config a.b c`, "xattr",
}

func TestACopyMadeFromAKeptOneEqualsAFreshOne(t *testing.T) {
	defer func(n int) { minKeptPaths = n }(minKeptPaths)
	minKeptPaths = 1
	spec := newSpec(t, "checks: ['true']\nworkspace: {isolate: true}\nsandbox: {backend: none}")
	if !layer.StampsEveryWrite(spec.Workspace) {
		t.Skip("no copy is kept on this file system")
	}
	files := map[string]string{".gitignore": "*.log\ndeps/\n", "calm/file": "never changed\n", "deps/calm/file": "nor this\n"}
	for i := range 48 {
		files[fmt.Sprintf("%s/d%d/f%d", []string{"src", "lib", "deps", "lib/deps"}[i%4], i/4%4, i)] = fmt.Sprintln("file", i)
	}
	testenv.WriteFiles(t, spec.Workspace, files)
	testenv.Git(t, spec.Workspace, "add", ".")

	const rounds = 10
	random, state, reused := rand.New(rand.NewPCG(18, 1)), os.Getenv("XDG_STATE_HOME"), 0
	var calm []os.FileInfo
	for round := range rounds {
		spec.RunID = fmt.Sprint("round-", round)
		t.Setenv("XDG_STATE_HOME", testenv.Dir(t, nil))
		minKeptPaths = 0
		fresh, err := Open(t.Context(), spec)
		must(t, err)
		want := describeTree(t, fresh.Root)
		fresh.Close()

		t.Setenv("XDG_STATE_HOME", state)
		minKeptPaths = 1
		c, err := Open(t.Context(), spec)
		must(t, err)
		if diff := cmp.Diff(want, describeTree(t, c.Root)); diff != "" {
			t.Fatalf("round %d (-fresh +from the kept copy):\n%s", round, diff)
		}
		var now []os.FileInfo
		for i, name := range []string{"calm/file", "deps/calm/file"} {
			// The open file keeps its inode's number from being used again.
			file, err := os.Open(filepath.Join(c.Root, name))
			must(t, err)
			defer file.Close()
			info, err := file.Stat()
			must(t, err)
			if now = append(now, info); calm != nil && os.SameFile(calm[i], info) {
				reused++
			}
		}
		calm = now
		change(t, random, c.Root, 8, append(changesToCopy, changes...))
		c.Close()
		must(t, statedir.CleanUp(spec.RunID))
		change(t, random, spec.Workspace, 2, changes)
	}
	if kept := KeptCopies(spec.Workspace); reused < 2*(rounds-2) || len(kept) != 1 {
		t.Errorf("untouched files were reused %d times in %d rounds; kept: %s", reused, rounds, kept)
	}
	must(t, fspath.RemoveTree(state))
}

func TestTrimmingLeavesEachRepositoryItsNewestCopy(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", testenv.Dir(t, nil))
	one, other := testenv.Dir(t, nil), testenv.Dir(t, nil)
	keep := func(workspace, id string) string {
		dir := filepath.Join(keptCopiesDir(), keptPrefix(workspace)+id)
		must(t, os.MkdirAll(filepath.Join(dir, "root"), 0o700))
		return dir
	}
	keep(one, "20260101-000000-a")
	keep(one, "20260102-000000-a"+doomedSuffix)
	want := []string{keep(one, "20260103-000000-a"), keep(other, "20260101-000000-a")}
	TrimKeptCopies()
	if diff := cmp.Diff(want, append(KeptCopies(one), KeptCopies(other)...)); diff != "" {
		t.Error(diff)
	}
}

func TestWhatSetupAndInstallWriteInACopyIsTheBaselines(t *testing.T) {
	for _, phase := range []string{"setup", "install"} {
		c, err := Open(t.Context(), newSpec(t, "workspace: {isolate: true}\n"+phase+": [echo new > a]"))
		must(t, err)
		must(t, c.Tracker.Refresh(t.Context()))
		if edited := c.Tracker.EditedByOthers(); len(edited) > 0 {
			t.Errorf("the baseline missed what %s wrote to %s", phase, edited)
		}
		c.Close()
	}
}

// change makes some random changes in root. One may fail because of those before it.
func change(t *testing.T, random *rand.Rand, root string, count int, scripts []string) {
	var files, dirs []string
	_ = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, _ error) error {
		switch {
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "calm"):
			return fs.SkipDir
		case entry.IsDir() && strings.Contains(name, "/"):
			dirs = append(dirs, name)
		case entry.Type().IsRegular() && strings.Contains(name, "/"):
			files = append(files, name)
		}
		return nil
	})
	var script strings.Builder
	for range count {
		file, dir, line := files[random.IntN(len(files))], dirs[random.IntN(len(dirs))], scripts[random.IntN(len(scripts))]
		if line == "xattr" {
			_ = unix.Lsetxattr(filepath.Join(root, file), "user.left", nil, 0)
			_ = unix.Lsetxattr(filepath.Join(root, dir), "user.left", nil, 0)
			continue
		}
		fmt.Fprintf(&script, "F=%s D=%s N=%d\n%s\n", file, dir, random.Uint32(), line)
	}
	cmd := exec.Command("sh", "-c", script.String())
	cmd.Dir, cmd.Env = root, append(append(os.Environ(), testenv.GitEnv()...), "T="+t.TempDir()+"/scratch")
	_ = cmd.Run()
}

// describeTree returns all that a command could tell of each path, but for inodes and the times of copying.
func describeTree(t *testing.T, root string) map[string]string {
	tree := map[string]string{"git status": testenv.Git(t, root, "--no-optional-locks", "status", "--short", "--ignored")}
	must(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == ".git/index" { // it holds inodes, and git status speaks for it
			return err
		}
		path := filepath.Join(root, name)
		var st unix.Stat_t
		must(t, unix.Lstat(path, &st))
		content, _ := os.Readlink(path)
		if entry.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			content = string(data)
		}
		attributes, _ := unix.Llistxattr(path, nil)
		tree[name] = fmt.Sprintf("mode %o, %d links, attributes %d, backdated %t: %q", st.Mode, st.Nlink, attributes, st.Mtim.Sec < 1.1e9, content)
		if strings.HasPrefix(name, "deps/") { // ignored files keep their times
			tree[name] += fmt.Sprint(st.Mtim)
		}
		return nil
	}))
	return tree
}

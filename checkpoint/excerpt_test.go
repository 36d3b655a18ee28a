package checkpoint

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/storage/memory"

	"agentrun/internal/testenv"
)

// treeAfter returns the id of the tree that is HEAD with the patch, by way of an excerpt.
func treeAfter(t *testing.T, repo, patch string) (string, error) {
	t.Helper()
	dir := filepath.Join(testenv.Dir(t, nil), "excerpt")
	check(t, Excerpt(t.Context(), repo, Head(repo), []byte(patch), dir))
	plan, err := ReadPatch([]byte(patch), dir)
	if err != nil {
		return "", err
	}
	id, err := plan.WriteTree(memory.NewStorage())
	return id.String(), err
}

func TestWriteTreeAgreesWithGit(t *testing.T) {
	for seed := range *propertyCases / 2 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			s := scrambler{rand.New(rand.NewPCG(2, uint64(seed))), t, testenv.Dir(t, nil)}
			s.changes(30)
			sh(t, s.dir, "git init -q; git add -A; git commit -qm base --allow-empty")
			r := start(t, s.dir)
			r.act(func() { s.changes(15) })
			patch, _ := r.diff()
			got, err := treeAfter(t, s.dir, string(patch))
			check(t, err)
			equal(t, "the tree", got, strings.TrimSpace(sh(t, s.dir, "git add -A; git write-tree")))
		})
	}
}

func TestWriteTreeStoresWhatGitWould(t *testing.T) {
	dir := testenv.Repo(t, map[string]string{
		".gitattributes": "*.bat eol=crlf\n*.psd filter=lfs\n*.txt eol=lf\n", "run.bat": "one\r\ntwo\r\n",
		"old.txt": "one\n", "dos.md": "one\r\n",
	})
	sh(t, dir, "echo '*.md text=auto' >> .gitattributes; git commit -qm auto .gitattributes")
	sh(t, dir, "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),module; git commit -qm module; mkdir module")
	r := start(t, dir)
	r.act(func() {
		for _, name := range []string{"run.bat", "old.txt", "new.txt", "dos.md", "new.md", "new.plain"} {
			check(t, os.WriteFile(dir+"/"+name, []byte("one\r\nthree\r\n"), 0o644))
		}
	})
	patch, _ := r.diff()
	got, err := treeAfter(t, dir, string(patch))
	check(t, err)
	equal(t, "the tree", got, strings.TrimSpace(sh(t, dir, "git -c core.safecrlf=false add -A; git write-tree")))

	for path, want := range map[string]error{"new.psd": ErrFiltered, "module/file": ErrConflict, "module": ErrConflict} {
		adds := fmt.Sprintf("diff --git a/%[1]s b/%[1]s\nnew file mode 100644\n--- /dev/null\n+++ b/%[1]s\n@@ -0,0 +1 @@\n+x\n", path)
		if _, err := treeAfter(t, dir, adds); !errors.Is(err, want) {
			t.Errorf("adding %s: %v, want %v", path, err, want)
		}
	}
}

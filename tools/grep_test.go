package tools

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentrun/internal/spool"
	"agentrun/internal/testenv"
	"agentrun/policy"
	"agentrun/tools/internal/workspacetest"
	"agentrun/tools/workspace"
)

func tree(t *testing.T) *workspace.Workspace {
	w := workspacetest.New(t, policy.Config{Read: policy.Section{Deny: []string{"private/"}}}, map[string]string{
		".gitignore": "build/\n", "main.go": "// Needle\n", "src/a.go": "x\r\nneedle()\r\n", "src/deep/b.ts": "needle\n", "app/[id]/page.ts": "",
		"private/key.go": "needle\n", "build/out.go": "needle\n", ".bin": "needle\x00",
		"src/token": "token=" + workspacetest.Secret + "\n",
	})
	if err := os.Symlink("private/key.go", filepath.Join(w.Root(), "link")); err != nil {
		t.Fatal(err)
	}
	return w
}

func TestGrep(t *testing.T) {
	t.Parallel()
	grep := Grep(tree(t))
	for arguments, want := range map[string]string{
		`{"regex": "needle"}`:                            "main.go:1:// Needle\nsrc/a.go:2:needle()\nsrc/deep/b.ts:1:needle",
		`{"regex": "Needle", "case_sensitive": true}`:    "main.go:1:// Needle",
		`{"regex": "\\)$", "include": "*.go"}`:           "src/a.go:2:needle()",
		`{"regex": "needle", "include": "src/deep"}`:     "src/deep/b.ts:1:needle",
		`{"regex": "needle", "include": "build/out.go"}`: "build/out.go:1:needle",
		`{"regex": "needle", "offset": 3}`:               "No more matches: there are 3 in all.",
		`{"regex": "token="}`:                            "src/token:1:token=[secret:TEST_SECRET]",
		`{"regex": "token=dummy"}`:                       "No matches.",
	} {
		wantText(t, call(t, grep, arguments), want)
	}
	wantParts(t, call(t, grep, `{"regex": "needle", "include": "private/key.go"}`), false, "No file matches")
	wantParts(t, call(t, grep, `{"regex": "needle", "include": "link"}`), false, "No matches")
	wantParts(t, call(t, grep, `{"regex": "x\\nneedle"}`), false, "can't span lines")
	wantParts(t, call(t, grep, `{"regex": "needle("}`), true, "missing closing )", `add\\(`)
	wantParts(t, call(t, grep, `{"regex": "x", "offset": -1}`), true, "negative")
}

// The oracle is the system's grep, whose format models know.
func TestGrepWithContext(t *testing.T) {
	t.Parallel()
	random, files := rand.New(rand.NewPCG(1, 2)), map[string]string{}
	for _, name := range []string{"a", "b", "c"} {
		for n := range 40 {
			files[name] += fmt.Sprintln([]string{"hit", "x", "x", "x", "x", "x"}[random.IntN(6)], n)
		}
	}
	w := workspacetest.New(t, allowAll, files)
	for _, lines := range []int{1, 2, 7} {
		oracle := exec.CommandContext(t.Context(), "grep", "-n", "-C", fmt.Sprint(lines), "hit", "a", "b", "c")
		oracle.Dir = w.Root()
		want, err := oracle.Output()
		if err != nil {
			t.Fatal(err)
		}
		wantText(t, call(t, Grep(w), grepInput{Regex: "hit", Context: lines}), strings.TrimSpace(string(want)))
	}
	wantParts(t, call(t, Grep(w), grepInput{Regex: "hit", Context: 99}), false, "context is at most 20")
	wantParts(t, call(t, Grep(w), grepInput{Regex: "hit", Context: -1}), true, "negative")
	wantText(t, call(t, Grep(tree(t)), `{"regex": "^x", "context": 1}`), "src/a.go:1:x\nsrc/a.go-2-needle()")
}

func TestGrepNamesAFileThatIsTooLarge(t *testing.T) {
	t.Parallel()
	w := tree(t)
	if err := os.Truncate(filepath.Join(w.Root(), "main.go"), maxCounted+1); err != nil {
		t.Fatal(err)
	}
	wantParts(t, call(t, Grep(w), `{"regex": "needle"}`), false, "src/a.go:2", "Not searched: 1 file over 64", "main.go")
}

func TestGrepCutsALongLineAroundTheMatch(t *testing.T) {
	t.Parallel()
	side := strings.Repeat("→", 250_000)
	got := call(t, Grep(workspacetest.New(t, allowAll, map[string]string{"min.js": side + "needle." + side})), `{"regex": "needle"}`)
	wantParts(t, got, false, "min.js:1:…→", "→needle.→", "→…")
	if len(got.Text) > 600 { // twice what is shown of a line
		t.Errorf("%d bytes", len(got.Text))
	}
}

// allPages follows the offsets that a tool suggests.
func allPages(t *testing.T, tool Tool, arguments string) []string {
	var lines []string
	for offset, more := 0, true; more; {
		result := call(t, tool, fmt.Sprintf(`{%s, "offset": %d}`, arguments, offset))
		if result.IsError || len(result.Text) > spool.Limit {
			t.Fatalf("%d bytes: %.100s", len(result.Text), result.Text)
		}
		text, note, _ := strings.Cut(result.Text, "\n[")
		lines = append(lines, strings.Split(text, "\n")...)
		_, note, more = strings.Cut(note, `"offset": `)
		_, _ = fmt.Sscanf(note, "%d", &offset)
	}
	return lines
}

func TestPagesAddUpInOrder(t *testing.T) {
	t.Parallel()
	files := map[string]string{}
	var paths, matches []string
	for i := range 210 {
		name, line := fmt.Sprintf("f%03d", i), "hit"+strings.Repeat("x", i)
		files[name] = line + "\n-\n" + line
		paths, matches = append(paths, name), append(matches, name+":1:"+line, name+":3:"+line)
	}
	w := workspacetest.At(t, allowAll, testenv.Dir(t, files))
	if got := allPages(t, Grep(w), `"regex": "hit"`); !slices.Equal(got, matches) {
		t.Errorf("grep gave %d lines, want %d in order", len(got), len(matches))
	}
	if got := allPages(t, FindPath(w), `"glob": "*"`); !slices.Equal(got, paths) {
		t.Errorf("find_path gave %v", got)
	}
}

func TestFindPath(t *testing.T) {
	t.Parallel()
	w := tree(t)
	for glob, want := range map[string]string{
		"*.go":               "main.go\nsrc/a.go",
		"**/*.go":            "main.go\nsrc/a.go",
		"/*.go":              "main.go",
		"./*.go":             "main.go",
		"./src/*.go":         "src/a.go",
		w.Root() + "/src/a*": "src/a.go",
		"src/**/*.{go,ts}":   "src/a.go\nsrc/deep/b.ts",
		"app/[id]/*.ts":      "app/[id]/page.ts",
		"**/deep":            "src/deep/b.ts",
		"deep/":              "src/deep/b.ts",
		"app/[id]/page.ts":   "app/[id]/page.ts",
	} {
		wantText(t, call(t, FindPath(w), findPathInput{Glob: glob}), want)
	}
	wantParts(t, call(t, FindPath(w), `{"glob": "*.rs"}`), false, "No file matches")
	wantParts(t, call(t, FindPath(w), `{"glob": "[a"}`), true, "not a valid glob")
}

func TestListDirectory(t *testing.T) {
	t.Parallel()
	list := ListDirectory(tree(t))
	wantText(t, call(t, list, `{"path": "."}`), ".bin\n.gitignore\napp/\nbuild/ (ignored)\nlink (link)\nmain.go\nsrc/")
	wantText(t, call(t, list, `{"path": "./src/"}`), "src/a.go\nsrc/deep/\nsrc/token")
	wantParts(t, call(t, list, `{"path": "main.go"}`), true, "read_file")
	wantParts(t, call(t, list, `{"path": "private"}`), true, "read.deny")
}

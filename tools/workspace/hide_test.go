package workspace_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentrun/policy"
	"agentrun/tools/internal/workspacetest"
	"agentrun/tools/workspace"
)

func TestMain(m *testing.M) { workspacetest.Main(m) }

func TestHiddenFollowsTheTree(t *testing.T) {
	rules := policy.Config{Default: policy.Allow, Read: policy.Section{Deny: []string{"*.pem", "keys/"}}}
	w := workspacetest.New(t, rules, map[string]string{"a.txt": "", "m.pem": "", "keys/one": "", "keys0": "", "z.txt": ""})
	for _, step := range [][2]string{
		{"true", "keys m.pem"},
		{"touch b.pem zz.pem", "b.pem keys m.pem zz.pem"},
		{"mv a.txt a.pem", "a.pem b.pem keys m.pem zz.pem"}, // as many files as before
		{"mkdir sub && touch sub/.env sub/ok", "a.pem b.pem keys m.pem sub/.env zz.pem"},
	} {
		if outcome, err := w.Prepare(t.Context(), workspace.Command{Line: step[0]}); err != nil || outcome.ExitCode != 0 {
			t.Fatal(err, outcome.Text())
		}
		hidden, err := w.Hidden(t.Context())
		if got := strings.ReplaceAll(strings.Join(hidden, " "), w.Root()+"/", ""); err != nil || got != step[1] {
			t.Errorf("after %s: %q, %v; want %q", step[0], got, err, step[1])
		}
		files, err := w.Files(t.Context())
		if err != nil || !slices.Contains(files, "z.txt") || slices.ContainsFunc(files, func(name string) bool { return strings.HasSuffix(name, ".pem") }) {
			t.Errorf("after %s, the files are %q, %v", step[0], files, err)
		}
	}
}

// A sandbox that is being built makes the files that it is to cover, if they are missing.
func TestADeletedHiddenFileStaysDeleted(t *testing.T) {
	rules := policy.Config{Default: policy.Allow, Read: policy.Section{Deny: []string{"*.pem"}}}
	w := workspacetest.New(t, rules, map[string]string{"a.pem": "a", "d/b.pem": "b", "d/other": ""})
	shell := func() {
		if _, err := w.Shell(t.Context(), workspace.Command{Line: "true"}); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"a.pem", "d"} { // at the first edit, and then after a row of commands
		if _, err := w.Edit(t.Context(), func(e *workspace.Edit) error { return e.Delete(name) }); err != nil {
			t.Fatal(err)
		}
		shell()
		shell()
		shell()
		if _, err := os.Lstat(filepath.Join(w.Root(), name)); err == nil {
			t.Errorf("%s is back", name)
		}
	}
}

package tools

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentrun/internal/testenv"
	"agentrun/policy"
	"agentrun/tools/internal/workspacetest"
)

func TestEditFile(t *testing.T) {
	t.Parallel()
	const before = "\ufeffif a; then\r\n\tone\r\n\ttwo\r\nfi\r\n"
	rules := policy.Config{Write: policy.Section{Allow: []string{"*.sh"}}}
	w := workspacetest.New(t, rules, map[string]string{"run.sh": before, "notes": "one"})
	script := filepath.Join(w.Root(), "run.sh")
	if err := os.Chmod(script, 0o750); err != nil {
		t.Fatal(err)
	}
	edit := func(path string, edits ...replacement) Result {
		return call(t, EditFile(w), editFileInput{path, append([]replacement{}, edits...)})
	}

	wantParts(t, edit("run.sh", replacement{"one", "1"}, replacement{"two", "2"}, replacement{"if b; then", "x"}), true,
		"nothing was changed", "edit 3 of 3", "line 1:\nif a; then")
	wantParts(t, edit("run.sh", replacement{"one", "one"}), true, "already has")
	wantParts(t, edit("run.sh"), true, "A right call")
	wantParts(t, edit("rum.sh", replacement{"a", "b"}), true, "Did you mean run.sh?", "write_file")
	wantParts(t, edit("notes", replacement{"one", "1"}), true, "policy.default")
	wantFile(t, w, "run.sh", before)

	wantParts(t, edit("run.sh", replacement{"    one\n", "    1\n    more\n"}, replacement{"more", "less"}), false, "at line 2, line 3.", "indented like the file")
	wantFile(t, w, "run.sh", "\ufeffif a; then\r\n\t1\r\n\tless\r\n\ttwo\r\nfi\r\n")
	if info, err := os.Stat(script); err != nil || info.Mode() != 0o750 {
		t.Errorf("the mode changed: %v, %v", info, err)
	}
}

func TestEditFileTellsNothingOfASecret(t *testing.T) {
	t.Parallel()
	w := workspacetest.New(t, allowAll, map[string]string{".gitignore": "local\n", "local": "a=1\nkey=" + workspacetest.Secret + "\n"})
	edit := func(oldText string) Result {
		return call(t, EditFile(w), editFileInput{"local", []replacement{{oldText, "a=2"}}})
	}
	right, wrong := edit("key=dummy"), edit("key=dumbo")
	if right.Text != wrong.Text || strings.Contains(right.Text, "dummy") {
		t.Errorf("a right guess gave %q, and a wrong one %q", right.Text, wrong.Text)
	}
	wantParts(t, edit("key=[secret:TEST_SECRET]"), true, "only stands for a value")
	wantParts(t, edit("a=1"), false, "won't be in the patch")
	wantFile(t, w, "local", "a=2\nkey="+workspacetest.Secret+"\n")
}

func TestWriteFileRefusesWhatChangedSinceItWasRead(t *testing.T) {
	t.Parallel()
	w := workspacetest.New(t, allowAll, map[string]string{"a": "\xff\xfe1\x00\n\x002\x00"})
	wantParts(t, call(t, ReadFile(w), `{"path": "a"}`), false, "1\n")
	wantParts(t, call(t, WriteFile(w), writeFileInput{"a", "mine"}), false, "Wrote a (10 bytes). It stays in UTF-16 with a BOM.")

	testenv.WriteFiles(t, w.Root(), map[string]string{"a": "theirs"})
	wantParts(t, call(t, WriteFile(w), writeFileInput{"a", "mine"}), true, "changed since")
	wantFile(t, w, "a", "theirs")

	wantText(t, call(t, ReadFile(w), `{"path": "a"}`), "theirs")
	wantText(t, call(t, WriteFile(w), writeFileInput{"a", ""}), "Wrote a (0 bytes).")
}

func TestWriteMoveDelete(t *testing.T) {
	t.Parallel()
	w := workspacetest.New(t, allowAll, map[string]string{"keep": "k"})
	wantText(t, call(t, WriteFile(w), writeFileInput{"new/dir/a", "a"}), "Wrote new/dir/a (1 byte). New in the patch, unless you delete it: new/dir/a. Scratch files go in $TMPDIR.")
	wantParts(t, call(t, WriteFile(w), writeFileInput{"new", "a"}), true, "is a folder")
	wantParts(t, call(t, MovePath(w), movePathInput{"new/dir/a", "keep"}), true, "already exists")
	wantText(t, call(t, MovePath(w), movePathInput{"new", "old/new"}), "Moved new to old/new.")
	wantFile(t, w, "old/new/dir/a", "a")
	wantParts(t, call(t, DeletePath(w), deletePathInput{"kep"}), true, "no such file")
	wantText(t, call(t, DeletePath(w), deletePathInput{"old"}), "Deleted old.")
	wantText(t, call(t, ListDirectory(w), `{"path": ""}`), "keep")
}

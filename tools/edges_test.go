package tools

import (
	"strings"
	"testing"

	"agentrun/tools/internal/workspacetest"
)

func TestUnusualCallsAreAnswered(t *testing.T) {
	t.Parallel()
	const smile = "\x3d\xd8\x00\xde" // U+1F600 in UTF-16LE
	w := workspacetest.New(t, allowAll, map[string]string{
		"sub/a.txt": "one\n", "empty": "", "binary": "\x00\x01\x02\x00\x00\xff", "line\nbreak": "",
		"wide.txt": "\xff\xfea\x00" + smile + "b\x00\n\x00" + smile + "\x3d\xd8\n\x00",
		"long.txt": strings.Repeat("é", 2000) + "x needle\n",
	})
	for _, c := range []struct {
		tool      Tool
		arguments string
		isError   bool
		want      string
	}{
		{ReadFile(w), `{"path": "$PWD/sub/a.txt"}`, false, "one"},
		{ReadFile(w), `{"path": "a\u0000b"}`, true, "is not a path"},
		{MovePath(w), `{"source": "sub", "destination": "sub/inner"}`, true, "into itself"},
		{Terminal(w), `{"command": "true", "cd": "sub/a.txt"}`, true, "is not a folder in the workspace"},
		{Terminal(w), `{"command": "true", "timeout_seconds": -1}`, true, "can't be negative"},
		{Grep(w), `{"regex": "one\\|two"}`, false, "write a|b"},
		{Grep(w), `{"regex": "needle"}`, false, "ééx needle"},
		{Grep(w), `{"regex": "one", "offset": 1000000000}`, true, "offset can be at most"},
		{FindPath(w), `{"glob": "line*"}`, false, `"line\nbreak"`},
		{FindPath(w), `{"glob": "*.txt", "offset": 9}`, false, "No more files"},
		{FindPath(w), `{"glob": "` + strings.Repeat("{a,b}", 40) + `"}`, true, "too complex"},
		{EditFile(w), `{"path": "wide.txt", "edits": [{"old_text": "😀b", "new_text": "b😀"}]}`, false, "UTF-16"},
	} {
		wantParts(t, call(t, c.tool, c.arguments), c.isError, c.want)
	}
	// Half of a pair is no character, and an edit elsewhere keeps it.
	wantFile(t, w, "wide.txt", "\xff\xfea\x00b\x00"+smile+"\n\x00"+smile+"\x3d\xd8\n\x00")

	for path, want := range map[string]string{"empty": "[empty is empty]", "binary": "the model got none of it"} {
		result, lack, err := AttachWithin(t.Context(), w, path, 1000)
		if err != nil || !strings.Contains(result.Text+lack, want) {
			t.Errorf("%s was attached as %q, lacking %q: %v", path, result.Text, lack, err)
		}
	}
}

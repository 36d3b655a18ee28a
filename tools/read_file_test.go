package tools

import (
	"bytes"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"agentrun/internal/spool"
	"agentrun/internal/testenv"
	"agentrun/policy"
	"agentrun/tools/internal/workspacetest"
)

func TestReadFile(t *testing.T) {
	t.Parallel()
	read := ReadFile(workspacetest.New(t, policy.Config{Read: policy.Section{Deny: []string{"hidden.go"}}}, map[string]string{
		"a.txt": "one\ntwo\nthree", "empty": "", "bom": "\ufeffhé\r\n", "latin1": "caf\xe9\n", "utf16": "\xff\xfeh\x00\xe9\x00\n\x00",
		"data.bin": "\x00\x01\x02", "src/parser.go": "", "hidden.go": "",
		"long": "a\n" + strings.Repeat("x", longLineHead-10) + workspacetest.Secret + strings.Repeat("é", 800_000) + "\nb\n",
	}))
	for arguments, want := range map[string]string{
		`{"path": "a.txt"}`: "one\ntwo\nthree",
		`{"path": "a.txt", "start_line": 0, "end_line": 99}`: "one\ntwo\nthree",
		`{"path": "a.txt", "start_line": 2, "end_line": 2}`:  "two\n[Lines 2-2 of 3.]",
		`{"path": "a.txt", "start_line": 2, "end_line": -1}`: "two\nthree\n[Lines 2-3 of 3.]",
		`{"path": "empty"}`:    "[empty is empty]",
		`{"path": "bom"}`:      "hé\r\n",
		`{"path": "latin1"}`:   "café\n",
		`{"path": "utf16"}`:    "hé\n",
		`{"path": "data.bin"}`: "data.bin is a binary file (application/octet-stream, 3 bytes), so it is not shown.",
	} {
		wantText(t, call(t, read, arguments), want)
	}
	for arguments, want := range map[string]string{
		`{"path": "a.txt", "start_line": 4}`:                "only 3 lines",
		`{"path": "a.txt", "start_line": 3, "end_line": 2}`: "A right call",
		`{"path": "src"}`:           "list_directory",
		`{"path": "parser.go"}`:     "Did you mean src/parser.go?",
		`{"path": "src/praser.go"}`: "Did you mean src/parser.go?",
		`{"path": "src/hidden.g"}`:  "find_path", // and no hint at the denied file
		`{"path": "hidden.go"}`:     "read.deny",
	} {
		wantParts(t, call(t, read, arguments), true, want)
	}
	wantParts(t, call(t, read, `{"path": "long"}`), false, "a\nxxx", "x[secret:TE… [line 2 is cut here: it has 1.5 MiB", "]\nb\n")
}

func TestPagesAddUpToTheFile(t *testing.T) {
	t.Parallel()
	var content strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&content, "%d %s\n", i, strings.Repeat("é", i%50))
	}
	w := workspacetest.New(t, allowAll, map[string]string{"big": content.String()})
	var got strings.Builder
	for start, more := 1, true; more; {
		result := call(t, ReadFile(w), readFileInput{Path: "big", StartLine: start})
		text, note, _ := strings.Cut(result.Text, "[Lines ")
		if result.IsError || len(result.Text) > spool.Limit {
			t.Fatalf("%d bytes: %.100s", len(result.Text), result.Text)
		}
		got.WriteString(text)
		_, note, more = strings.Cut(note, `"start_line": `)
		_, _ = fmt.Sscanf(note, "%d", &start)
	}
	if got.String() != content.String() {
		t.Error("the pages differ from the file")
	}
	if attached, err := Attach(t.Context(), w, "big"); err != nil || attached.Text != content.String() {
		t.Errorf("Attach gave %d bytes, %v", len(attached.Text), err)
	}
}

func TestAHugeFileIsReadInFlatMemory(t *testing.T) {
	w := workspacetest.New(t, allowAll, map[string]string{".gitignore": "*.log"})
	testenv.WriteFiles(t, w.Root(), map[string]string{"lines.log": strings.Repeat("a line\n", 10_000), "line.log": strings.Repeat("x", 10_000)})
	for name, size := range map[string]int64{"lines.log": 1 << 30, "line.log": 40 << 20} {
		if err := os.Truncate(filepath.Join(w.Root(), name), size); err != nil {
			t.Fatal(err)
		}
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	wantParts(t, call(t, ReadFile(w), `{"path": "lines.log"}`), false, "of a file of 1024.0 MiB", `"start_line": `)
	wantParts(t, call(t, ReadFile(w), `{"path": "line.log"}`), false, "it has 40.0 MiB")
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 8<<20 {
		t.Errorf("%d bytes were allocated", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestReadImage(t *testing.T) {
	t.Parallel()
	dot := image.NewGray(image.Rect(0, 0, 1, 1))
	var asPNG, asJPEG, asGIF, tall bytes.Buffer
	_, _, _ = png.Encode(&asPNG, dot), jpeg.Encode(&asJPEG, dot, nil), gif.Encode(&asGIF, dot, nil)
	_ = png.Encode(&tall, image.NewGray(image.Rect(0, 0, 1, 9000)))
	files := map[string]string{
		"png": asPNG.String(), "jpeg": asJPEG.String(), "gif": asGIF.String(), "webp": "RIFF\x1a\x00\x00\x00WEBPVP8L\x0d\x00\x00\x00",
		"large": asPNG.String() + strings.Repeat("\x00", maxImageBytes), "tall": tall.String(), "text": "GIF89a is a format\n",
	}
	read := ReadFile(workspacetest.New(t, allowAll, files))
	for _, name := range []string{"png", "jpeg", "gif", "webp"} {
		got := call(t, read, readFileInput{Path: name}).Images
		if len(got) != 1 || got[0].MediaType != "image/"+name || string(got[0].Data) != files[name] {
			t.Errorf("%s: got %v", name, got)
		}
	}
	wantParts(t, call(t, read, `{"path": "large"}`), true, "over the limit of 3.5 MiB")
	wantParts(t, call(t, read, `{"path": "tall"}`), true, "1 by 9000")
	wantText(t, call(t, read, `{"path": "text"}`), files["text"])
}

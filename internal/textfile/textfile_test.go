package textfile_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"gopkg.in/yaml.v3"

	"agentrun/internal/textfile"
)

func save(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestReadGivesTheSameTextHoweverItWasSaved(t *testing.T) {
	const want = "name: café 😀\nprompt: hi\n"
	windows := strings.ReplaceAll(want, "\n", "\r\n")
	for name, saved := range map[string]string{
		"UTF-8":                want,
		"BOM and CRLF":         "\ufeff" + windows,
		"CR":                   strings.ReplaceAll(want, "\n", "\r"),
		"UTF-16LE":             inUTF16(binary.LittleEndian, "\ufeff"+windows),
		"UTF-16BE":             inUTF16(binary.BigEndian, "\ufeff"+want),
		"UTF-16LE without BOM": inUTF16(binary.LittleEndian, want),
	} {
		if got, err := textfile.Read(save(t, saved), 1024); err != nil || string(got) != want {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestReadRefuses(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		t.TempDir():                        "it is a folder",
		os.DevNull:                         "it is a device",
		pipe:                               "nothing writes to",
		pipe + "-missing":                  "no such file",
		save(t, strings.Repeat("x", 1025)): "larger than the limit of 1 KiB",
		save(t, "PK\x03\x04\x00\x00"):      "binary",
		save(t, "\xff\xfea"):               "binary",
		save(t, "a: 1\nb: caf\xe9\n"):      "line 2: the text is not UTF-8",
	} {
		_, err := textfile.Read(path, 1024)
		if cause, ok := errors.AsType[*fs.PathError](err); !ok || cause.Path != path || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q with the path", err, want)
		}
	}
}

func TestReadTakesAPipeUpToTheLimit(t *testing.T) {
	for size, fits := range map[int]bool{1024: true, 1025: false} {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		defer r.Close()
		go func() {
			fmt.Fprint(w, strings.Repeat("x", size))
			w.Close()
		}()
		if got, err := textfile.Read(fmt.Sprintf("/dev/fd/%d", r.Fd()), 1024); fits != (err == nil) || fits && len(got) != size {
			t.Errorf("%d bytes: got %d, %v", size, len(got), err)
		}
	}
}

// The library's own decoder is the oracle for aliases and merge keys.
func TestYAMLExpandsAsTheLibraryDoes(t *testing.T) {
	for _, text := range []string{
		"a: &x [1, 2]\nb: *x\n",
		"a: &x {p: 1, q: 1}\nb: {q: 2, <<: *x}\n",
		"a: &x {p: 1}\nb: &y {<<: *x, q: 2}\nc: {<<: [{q: 3}, *y], r: 4}\n",
		"a: {'<<': text}\n",
		"---\na: !!str 1\nb: 'go!'\nc: |\n  ! grep x\n---\n",
		"{\n\t\"a\": [1, 2.5, true, null, \"1\", {}]\n}",
	} {
		var got, want any
		top, err := textfile.YAML([]byte(text))
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		if err := errors.Join(top.Decode(&got), yaml.Unmarshal([]byte(text), &want)); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" || hasAlias(top) {
			t.Errorf("%q: an alias is left, or: %s", text, diff)
		}
	}
}

func hasAlias(node *yaml.Node) bool {
	return node.Kind == yaml.AliasNode || slices.ContainsFunc(node.Content, hasAlias)
}

func TestYAMLReadsJSONThatIsNotYAML(t *testing.T) {
	top, err := textfile.YAML([]byte("{\n\"a\"\n:\n\"\\ud83d\\ude00\\/\"}"))
	if err != nil {
		t.Fatal(err)
	}
	if key, value := top.Content[0], top.Content[1]; key.Line != 2 || value.Line != 4 || value.Value != "😀/" {
		t.Errorf("got the key on line %d and %q on line %d", key.Line, value.Value, value.Line)
	}
}

func TestYAMLErrorsNameTheLineAndTheFix(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	nested := func(depth int, inner string) string {
		return strings.Repeat("[", depth) + inner + strings.Repeat("]", depth)
	}
	for _, c := range []struct {
		text string
		line int
		want string
	}{
		{"a: 1\nb:\n\tc: 2\n", 3, "a tab indents"},
		{"a: 1\nb:\n  - x\n\t- y\n", 4, "a tab indents"},
		{"a: 1\nb: [x, *.go]\n", 2, `quotes: "*.go"`},
		{"a: 1\nb:\n  - x\n  - *_test.go\n", 4, `quotes: "*_test.go"`},
		{"a: 1\n\nb: *nowhere\n", 3, "no anchor has that name"},
		{"a: 1\nb: 2\nc: {{ vars.x }} please\n", 3, "starts with {{"},
		{"a: 1\nb: Fix this: now\n", 2, `holds ": "`},
		{"a:\n  b: 1\n  c: 2\n d: 3\n", 4, "indentation"},
		{"a: 1\nb: \"C:\\work\"\n", 2, "single quotes"},
		{"a: 1\nb: \"open\nc: 2\n", 2, "never closed"},
		{"a: 1\nb: [x, y\nc: 2\n", 2, "close every ["},
		{"```yaml\na: 1\n```\n", 1, "code fence"},
		{"a:\u00a01\nb: 2\n", 1, "no-break space"},
		{"// note\n{\n  \"a\": 1\n}", 1, "doesn't start a comment"},
		{"a: @x\n", 1, "starts with @"},
		{"a: 1\nb: \x1b[0m\n", 2, "control characters"},
		{"a: 1\n---\nb: 2\n", 2, "second YAML document"},
		{"a: 1\né: ! grep TODO\n", 2, "as a tag"},
		{"a:\n  - x\n  - !vendor/\n", 3, "as a tag"},
		{"a: 1\nb: &b [*b]\n", 2, "inside the value"},
		{"a: 1\nb: {<<: 3}\n", 2, "<< takes a mapping"},
		{bomb, 6, "aliases add more"},
		{"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 17) + "]", 2, "aliases add more"},
		{"a: 1\nb: " + nested(101, ""), 2, "limit of 100 levels"},
		{"a: &a " + nested(60, "") + "\nb: " + nested(60, "*a"), 2, "limit of 100 levels"},
		{nested(102, ""), 1, "limit of 100 levels"},
		{nested(200_000, ""), 1, "limit of 100 levels"},
	} {
		_, err := textfile.YAML([]byte(c.text))
		if fault, ok := errors.AsType[*textfile.Error](err); !ok || fault.Line != c.line || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60q: got %v, want line %d and %q", c.text, err, c.line, c.want)
		}
	}
}

func FuzzYAML(f *testing.F) {
	f.Add("a: &x {p: [1, ! b]}\nb: {<<: *x}\n")
	f.Add(`{"a": [1, "\ud83d\ude00"]}`)
	f.Add("\xff\xfea\x00:\x00")
	f.Fuzz(func(t *testing.T, saved string) {
		data, err := textfile.Decode([]byte(saved))
		if err != nil {
			return
		}
		top, err := textfile.YAML(data)
		if fault, ok := errors.AsType[*textfile.Error](err); err != nil && (!ok || fault.Line < 1) {
			t.Fatalf("an error without a line: %v", err)
		}
		if err == nil && hasAlias(top) {
			t.Fatal("an alias is left")
		}
	})
}

func TestBrokenUTF16IsBinary(t *testing.T) {
	for data, want := range map[string]string{ // want is empty for what must be refused
		"\xff\xfe\x3d\xd8\x00\xde": "😀",
		"\xff\xfe\xfd\xff":         "\ufffd",
		"\xff\xfea\x00b":           "",
		"\xff\xfe\x3d\xd8":         "",
		"\xff\xfe\x00\xdea\x00":    "",
	} {
		if got, err := textfile.Decode([]byte(data)); string(got) != want || (err != nil) != (want == "") {
			t.Errorf("Decode(%q) = %q, %v", data, got, err)
		}
	}
}

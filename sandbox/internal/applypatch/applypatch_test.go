package applypatch

import (
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"agentrun/internal/testenv"
)

type files = map[string]string

func TestApply(t *testing.T) {
	const twins = "def a():\n    x = 1\ndef b(n):\n    x = 1\n"
	const updateF = "*** Update File: f\n"
	for name, c := range map[string]struct {
		before, after files // after is nil if the patch must fail
		patch, error  string
	}{
		"add, delete and move": {
			before: files{"gone": "", "f": "1\n"}, after: files{"d/new": "a\n\nb\n", "e/g": "2\n"},
			patch: "*** Add File: d/new\n+a\n+\n+b\n\n*** Delete File: gone\n" + updateF + "*** Move to: e/g\n@@\n-1\n+2",
		},
		"an anchor picks the place": {
			before: files{"f": twins}, after: files{"f": "def a():\n    x = 1\ndef b(n):\n    x = 2\n"},
			patch: updateF + "@@ def b(\n-    x = 1\n+    x = 2",
		},
		"a repeated anchor": {
			before: files{"f": twins}, after: files{"f": "def a():\n    x = 1\ndef b(n):\n"},
			patch: updateF + "@@ def b(n):\n def b(n):\n-    x = 1",
		},
		"two hunks under one anchor": {
			before: files{"f": "class A:\n" + twins}, after: files{"f": "class A:\ndef a():\ndef b(n):\n"},
			patch: updateF + "@@ class A:\n-    x = 1\n@@ class A:\n@@ def b(n):\n-    x = 1",
		},
		"anchors out of order": {
			before: files{"f": twins}, patch: updateF + "@@ def b(n):\n+    y\n@@ def a():\n-    x = 1", error: "not found",
		},
		"the end of the file": {
			before: files{"f": "x\nx\n"}, after: files{"f": "x\ny\n"}, patch: updateF + "-x\n+y\n*** End of File",
		},
		"several hunks, with line numbers": {
			before: files{"f": "1\n\n2\n3\n"}, after: files{"f": "1\n\ntwo\n3\n4\n"},
			patch: updateF + "@@ -1,3 +1,3 @@\n 1\n\n-2\n+two\n\n@@\n+4",
		},
		"hunks that share their context": {
			before: files{"f": "1\n2\n3\n4\n5\n"}, after: files{"f": "one\n2\n3\nfour\n5\n6\n"},
			patch: updateF + "-1\n+one\n 2\n 3\n@@\n 2\n 3\n-4\n+four\n 5\n@@\n 5\n+6",
		},
		"a hunk that reaches into the change before it": {
			before: files{"f": "1\n2\n3\n"}, patch: updateF + "-1\n+one\n 2\n@@\n one\n 2\n-3", error: "not found",
		},
		"one file twice": {
			before: files{"f": "1\n"}, after: files{"f": "3\n"}, patch: updateF + "-1\n+2\n*** Update File: ./f\n-2\n+3",
		},
		"BOM, CRLF and no last line ending": {
			before: files{"f": "\uFEFFa \r\nb"}, after: files{"f": "\uFEFFa \r\nc\r\nd"}, patch: updateF + " a\n-b\n+c\n+d",
		},
		"ASCII in Latin-1": {before: files{"f": "\xe9\na\n"}, after: files{"f": "\xe9\nb\n"}, patch: updateF + "-a\n+b"},
		"UTF-8 in Latin-1": {before: files{"f": "\xe9\na\n"}, patch: updateF + "-a\n+é", error: "not UTF-8"},
		"UTF-8 in declared Latin-1": {
			before: files{"f": "# coding: latin-1\na\n"}, patch: updateF + "-a\n+é", error: "not UTF-8",
		},
		"UTF-8 in ISO-2022-JP": {before: files{"f": "\x1b$B$\"\x1b(B\na\n"}, patch: updateF + "-a\n+é", error: "not UTF-8"},
		"added over BOM and CRLF": {
			before: files{"f": "\uFEFFa\r\n"}, after: files{"f": "\uFEFFb\r\nc\r\n"}, patch: "*** Add File: f\n+b\n+c",
		},
		"UTF-8 added over Latin-1": {before: files{"f": "\xe9\n"}, patch: "*** Add File: f\n+é", error: "not UTF-8"},
		"deleted, and added afresh": {
			before: files{"f": "\xe9\r\n"}, after: files{"f": "é\n"}, patch: "*** Delete File: f\n*** Add File: f\n+é",
		},
		"a later hunk misses": {
			before: files{"f": "1\n"}, patch: "*** Add File: g\n+x\n" + updateF + "-2", error: "f: these lines were not found",
		},
		"a write fails": {
			before: files{"f": "1\n"}, patch: updateF + "-1\n*** Add File: g\n+x\n*** Add File: g/h\n+x", error: "not a directory",
		},
		"a move onto a file": {before: files{"f": "", "g": ""}, patch: updateF + "*** Move to: g", error: "g already exists"},
		"no such file":       {before: files{}, patch: updateF + "-1", error: "no such file"},
		"a line with no sign": {
			before: files{"f": "1\n"}, patch: updateF + "1", error: "line 3 of the patch",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(testenv.Dir(t, c.before))
			err := Main(nil, strings.NewReader(beginPatch+"\n"+c.patch+"\n"+endPatch+"\n"), io.Discard)
			if (err != nil) != (c.after == nil) || err != nil && !strings.Contains(err.Error(), c.error) {
				t.Errorf("got the error %v, want %q", err, c.error)
			}
			want, got := c.after, files{}
			if want == nil {
				want = c.before
			}
			_ = fs.WalkDir(os.DirFS("."), ".", func(path string, _ fs.DirEntry, _ error) error {
				if content, err := os.ReadFile(path); err == nil {
					got[path] = string(content)
				}
				return nil
			})
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAWriteThatFailsHalfwayIsUndone(t *testing.T) {
	t.Chdir(testenv.Dir(t, files{"f": "1\n"}))
	var usual syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual)
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: usual.Max}); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual) }()
	for _, section := range []string{"*** Update File: f\n-1", "*** Add File: g"} {
		patch := beginPatch + "\n" + section + "\n+" + strings.Repeat("x", 1<<20) + "\n" + endPatch
		err := Main([]string{patch}, nil, io.Discard)
		entries, _ := os.ReadDir(".")
		if content, _ := os.ReadFile("f"); err == nil || string(content) != "1\n" || len(entries) != 1 {
			t.Errorf("%q: got the error %v, the files %v, and %d bytes in f", section, err, entries, len(content))
		}
	}
}

func FuzzUpdate(f *testing.F) {
	f.Add("a\r\nb", "@@ a\n a\n-b\n+c\n*** End of File\n@@\n+d")
	f.Fuzz(func(t *testing.T, content, hunks string) {
		sections, err := parse(beginPatch + "\n" + updateFile + "f\n" + hunks + "\n" + endPatch)
		if err != nil {
			return
		}
		got, err := update(content, sections[0].hunks)
		if err == nil && !strings.ContainsAny(hunks, "+-") && got != content && !strings.HasSuffix(content, "\r") {
			t.Errorf("context alone turned %q into %q", content, got)
		}
	})
}

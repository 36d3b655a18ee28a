package patch

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func numbered(count int, line func(i int) string) (text []byte) {
	for i := range count {
		text = fmt.Appendln(text, line(i))
	}
	return text
}

func distinct(i int) string { return fmt.Sprint("line ", i) }

func TestCount(t *testing.T) {
	scattered := func(i int) string {
		if i%20 == 0 {
			return "}"
		}
		return distinct(i)
	}
	for name, c := range map[string]struct {
		before, after  []byte
		added, deleted int
	}{
		"a final newline": {[]byte("a\nb"), []byte("a\nb\n"), 1, 1},
		"a moved line":    {[]byte("a\nb\nc\nd\n"), []byte("b\nc\nd\na\n"), 1, 1},
		"scattered edits": {numbered(100_000, distinct), numbered(100_000, scattered), 5000, 5000},
		"a rewrite":       {numbered(100_000, distinct), numbered(90_000, func(i int) string { return fmt.Sprint(i) }), 90_000, 100_000},
	} {
		if added, deleted := Count(c.before, c.after); added != c.added || deleted != c.deleted {
			t.Errorf("%s: +%d -%d, want +%d -%d", name, added, deleted, c.added, c.deleted)
		}
	}
}

func TestMerge(t *testing.T) {
	for _, c := range []struct{ ours, theirs, want string }{
		{"A\nb\nc\n", "a\nb\nC\n", "A\nb\nC\n"},
		{"A\nb\nc\n", "A\nb\n", "A\nb\n"},
		{"A\nb\nc\n", "X\nb\nc\n", ""},
		{"a\nb\nC", "a\nb\nc\nd\n", ""},
	} {
		got, ok := Merge([]byte("a\nb\nc\n"), []byte(c.ours), []byte(c.theirs))
		if ok != (c.want != "") || ok && string(got) != c.want {
			t.Errorf("Merge of %q and %q = %q, %v", c.ours, c.theirs, got, ok)
		}
	}
}

func TestBinaryContentIsBounded(t *testing.T) {
	var patch bytes.Buffer
	if err := Write(&patch, Side{}, Side{"a", 0o100644, make([]byte, 1<<20)}, false); err != nil {
		t.Fatal(err)
	}
	files, err := Read(patch.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := files[0].Apply(nil, 1000); err == nil {
		t.Error("1 MiB passed a limit of 1000 bytes")
	}
}

func FuzzRoundTrip(f *testing.F) {
	f.Add("a b", []byte("a\nb\nc"), []byte("a\nx\nc\n"))
	f.Add(`ends in \`, []byte(`-- "\\"`), []byte(`++ "\\"`))
	f.Add("a /b", []byte("\x00"), []byte(""))
	f.Add("\"é\t", numbered(500, distinct), numbered(500, func(i int) string { return distinct(i * 7 % 500) }))
	f.Fuzz(func(t *testing.T, name string, before, after []byte) {
		if bytes.Equal(before, after) || !filepath.IsLocal(name) || filepath.Clean(name) != name || strings.Contains(name, "\x00") {
			return
		}
		var patch bytes.Buffer
		if err := Write(&patch, Side{name, 0o100644, before}, Side{name, 0o100644, after}, false); err != nil {
			t.Fatal(err)
		}
		files, err := Read(patch.Bytes())
		if err != nil || files[0].OldPath != name || files[0].NewPath != name {
			t.Fatalf("Read = %v, %v\n%s", files, err, &patch)
		}
		if got, err := files[0].Apply(before, len(after)); err != nil || !bytes.Equal(got, after) {
			t.Fatalf("Apply = %q, %v\n%s", got, err, &patch)
		}
	})
}

func BenchmarkShuffledFile(b *testing.B) {
	before, after := numbered(20_000, distinct), numbered(20_000, func(i int) string { return distinct(i * 7919 % 20_000) })
	for b.Loop() {
		Count(before, after)
	}
}

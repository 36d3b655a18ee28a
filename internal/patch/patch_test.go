package patch

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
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

// shortestEdit is the textbook's table for the longest common subsequence.
func shortestEdit(a, b []string) int {
	common := make([]int, len(b)+1)
	for _, line := range a {
		above := slices.Clone(common)
		for j := range b {
			common[j+1] = max(common[j], above[j+1])
			if line == b[j] {
				common[j+1] = above[j] + 1
			}
		}
	}
	return len(a) + len(b) - 2*common[len(b)]
}

func TestSmallComparisonsAreShortest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		kinds := 1 + random.IntN(8)
		line := func(int) string { return distinct(random.IntN(kinds)) }
		before, after := numbered(random.IntN(40), line), numbered(random.IntN(40), line)
		want := shortestEdit(slices.Collect(strings.Lines(string(before))), slices.Collect(strings.Lines(string(after))))
		if added, deleted := Count(before, after); added+deleted != want {
			t.Fatalf("+%d -%d, want %d in all, from\n%s\nto\n%s", added, deleted, want, before, after)
		}
		if want > 0 {
			roundTrip(t, "a", before, after)
		}
	}
}

func TestRepetitiveFiles(t *testing.T) {
	for _, c := range []struct{ lines, kinds, every, atMost int }{
		{30_000, 7, 30, 2000}, {30_000, 2, 30, 2000},
		{300_000, 50, 30, 20_200}, // too far for one search
		{100_000, 4, 1, 100_000},  // too far for the budget's first half
	} {
		random := rand.New(rand.NewPCG(1, 2))
		old := make([]int, c.lines)
		before := numbered(c.lines, func(i int) string {
			old[i] = random.IntN(c.kinds)
			return distinct(old[i])
		})
		after := numbered(c.lines, func(i int) string {
			if i%c.every == 0 {
				return distinct((old[i] + 1 + random.IntN(c.kinds-1)) % c.kinds)
			}
			return distinct(old[i])
		})
		if result := roundTrip(t, "a", before, after); result.Added+result.Deleted > c.atMost {
			t.Errorf("%+v: +%d -%d", c, result.Added, result.Deleted)
		}
	}
}

func TestHunksAreFoundAcrossWindows(t *testing.T) {
	long := func(i int) string { return distinct(i) + strings.Repeat(".", i%3*windowSize/2) }
	middle, changed := numbered(9, long), bytes.Replace(numbered(9, long), []byte("line 4"), []byte("four"), 1)
	padding := func(lines int) []byte { return numbered(lines, func(i int) string { return long(100 + i) }) }
	var patch bytes.Buffer
	before, after := append(padding(20), middle...), append(padding(20), changed...)
	if err := Write(&patch, Side{"a", 0o100644, before}, Side{"a", 0o100644, after}, false); err != nil {
		t.Fatal(err)
	}
	files, _ := Read(patch.Bytes())
	for _, lines := range []int{0, 7, 20, 45} {
		old := slices.Concat(padding(lines), middle, padding(30))
		var got bytes.Buffer
		_, err := files[0].Apply(&got, NewSource(bytes.NewReader(old), len(old)), len(old))
		if err != nil || !bytes.Equal(got.Bytes(), slices.Concat(padding(lines), changed, padding(30))) {
			t.Errorf("after %d lines: %v", lines, err)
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
	if _, err := files[0].Apply(io.Discard, SourceOf(nil), 1000); err == nil {
		t.Error("1 MiB passed a limit of 1000 bytes")
	}
}

func roundTrip(t *testing.T, name string, before, after []byte) Applied {
	t.Helper()
	var patch bytes.Buffer
	if err := Write(&patch, Side{name, 0o100644, before}, Side{name, 0o100644, after}, false); err != nil {
		t.Fatal(err)
	}
	files, err := Read(patch.Bytes())
	if err != nil || files[0].OldPath != name || files[0].NewPath != name {
		t.Fatalf("Read = %v, %v\n%s", files, err, &patch)
	}
	var got bytes.Buffer
	result, err := files[0].Apply(&got, NewSource(bytes.NewReader(before), len(before)), len(after))
	if err != nil || !bytes.Equal(got.Bytes(), after) {
		t.Fatalf("Apply = %q, %v\n%s", &got, err, &patch)
	}
	return result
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
		roundTrip(t, name, before, after)
	})
}

func BenchmarkShuffledFile(b *testing.B) {
	before, after := numbered(20_000, distinct), numbered(20_000, func(i int) string { return distinct(i * 7919 % 20_000) })
	for b.Loop() {
		Count(before, after)
	}
}

package spool

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"agentrun/internal/secret"
)

// However output is sized and split, no part of a secret survives the cut, and the file has all the rest.
func TestCutNeverSplitsASecret(t *testing.T) {
	const value = "QQQQ-dummy-secret-ZZZZ"
	mask, _ := secret.New(secret.Secret{Name: "S", Value: value})
	store := &Store{Dir: filepath.Join(t.TempDir(), "outputs"), Mask: mask}
	rapid.Check(t, func(t *rapid.T) {
		piece := rapid.SampledFrom([]string{value, value, "é", "\n", "word ", strings.Repeat("x", 97)})
		text := strings.Repeat(strings.Join(rapid.SliceOfN(piece, 1, 12).Draw(t, "pieces"), ""), rapid.IntRange(0, 900).Draw(t, "times"))
		chunk := rapid.IntRange(7, 20000).Draw(t, "chunk")
		spool := store.New()
		for rest := text; rest != ""; rest = rest[min(chunk, len(rest)):] {
			_, _ = spool.Write([]byte(rest[:min(chunk, len(rest))]))
		}
		out, err := spool.Close()
		if err != nil || len(out.Text) > Limit || !utf8.ValidString(out.Text) {
			t.Fatalf("%d bytes, %v", len(out.Text), err)
		}
		if strings.ContainsAny(strings.ReplaceAll(out.Text, store.Dir, ""), "QZ") {
			t.Fatalf("part of the secret is in %q", out.Text)
		}
		kept := out.Text
		if out.File != "" {
			content, _ := os.ReadFile(filepath.Join(filepath.Dir(store.Dir), out.File))
			kept = string(content)
		}
		if kept != strings.ReplaceAll(text, value, "[secret:S]") {
			t.Fatal("the whole output was not kept")
		}
	})
}

func TestFileIsCappedAndTailIsKept(t *testing.T) {
	store := &Store{Dir: t.TempDir()}
	out, err := store.Fit("first\n" + strings.Repeat("x", fileCap) + "\nlast")
	if err != nil || !strings.HasPrefix(out.Text, "first\n") || !strings.HasSuffix(out.Text, "\nlast") {
		t.Fatalf("%v: %.100q", err, out.Text)
	}
	if info, err := os.Stat(filepath.Join(store.Dir, "0001.txt")); err != nil || info.Size() != fileCap {
		t.Errorf("the file: %v, %v", info, err)
	}
}

// A long secret, such as a key file, widens the stretch that is dropped before the tail.
func TestALongSecretCostsNoTail(t *testing.T) {
	mask, _ := secret.New(secret.Secret{Name: "KEY", Value: strings.Repeat("dummy-key-", 500)})
	store := &Store{Dir: t.TempDir(), Mask: mask}
	for _, size := range []int{Limit, 2 * Limit, 10 * Limit} {
		out, err := store.Fit(strings.Repeat("passed\n", size/7) + "the failure\n")
		if err != nil || len(out.Text) > Limit || !strings.HasSuffix(out.Text, strings.Repeat("passed\n", 1000)+"the failure\n") {
			t.Errorf("of %d bytes, %d are left, which end in %q: %v", size, len(out.Text), out.Text[len(out.Text)-40:], err)
		}
	}
}

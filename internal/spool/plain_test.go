package spool

import (
	"slices"
	"strings"
	"testing"
)

func TestPlain(t *testing.T) {
	long := strings.Repeat("é", maxLine)
	for raw, want := range map[string]string{
		"\x1b[1;31mFAIL\x1b[0m a\n":                              "FAIL a\n",
		"\x1b(B\x1b[m\x1b[?25l\x1b7ok":                           "ok",
		"\x1b]0;title\a\x1b]8;;http://a\x1b\\link\x1b]8;;\x1b\\": "link",
		"a\n 10%\r 50%\r\x1b[K100%\nb\r":                         "a\n100%\nb",
		"- wait\x1b[2K\x1b[1Gdone\n":                             "done\n",
		"one\r\ntwo\r\n":                                         "one\r\ntwo\r\n",
		"é\béN\bN\n":                                             "éN\n",
		"\x1b]never ends\nnext\x1b[\n\x1bé":                      "\nnext\né",
		long + "\n\t\xff":                                        long + "\n\t\xff",
	} {
		for _, size := range []int{1, 3, len(raw)} {
			var got strings.Builder
			p := Plain(&got)
			for chunk := range slices.Chunk([]byte(raw), size) {
				_, _ = p.Write(chunk)
			}
			if err := p.Close(); err != nil || got.String() != want {
				t.Errorf("%.80q in pieces of %d: got %.80q, %v", raw, size, got.String(), err)
			}
		}
	}
}

func TestUncolouredLosesNoText(t *testing.T) {
	var got strings.Builder
	p := Uncoloured(&got)
	_, _ = p.Write([]byte("\x1b[32m+a()\r# b\x1b[m\n+c\b\x1b]; d()\a\x1b[1Ge\r\n"))
	if err := p.Close(); err != nil || got.String() != "+a()\r# b\n+c\b; d()\ae\r\n" {
		t.Errorf("got %q, %v", got.String(), err)
	}
}

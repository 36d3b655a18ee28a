package edit

import (
	"strings"
	"testing"
)

func TestAnUnseenMismatchInAFewWordsOfALongLine(t *testing.T) {
	const before = "first\nThis line is far longer than the words that are quoted from it: "
	for _, c := range []struct{ has, quoted, want string }{
		{"10\u00a0kg", "10 kg", `\u00a0`}, {"caf\u00e9", "cafe\u0301", `\u0301`}, {"don\u2019t", "don't", `\u2019`},
	} {
		got := noMatch(before+c.has+"\n", c.quoted, "x").Error()
		if !strings.Contains(got, "hard to see: line 2") || !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s", c.quoted, got)
		}
	}
}

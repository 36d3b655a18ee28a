package excerpt

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAnExcerptIsTheTextLessItsGap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[a-z\n]{0,300}`).Draw(t, "text")
		most := rapid.IntRange(0, 200).Draw(t, "most")
		room := rapid.IntRange(0, most).Draw(t, "room")
		b := New(most)
		for piece := range slices.Chunk([]byte(text), rapid.IntRange(1, 400).Draw(t, "piece")) {
			_, _ = b.Write(piece)
		}
		got, gap := b.Cut(room, "elsewhere")
		if len(text) <= room {
			if got != text || gap != (Gap{}) {
				t.Fatalf("a text that fits became %q", got)
			}
			return
		}
		head, tail, _ := strings.Cut(got, "\n[… "+gap.String()+"; elsewhere …]\n")
		to := len(text) - len(tail)
		from := to - int(gap.Bytes)
		if head != strings.TrimSuffix(text[:from], "\n") || tail != text[to:] || from+len(tail) > room || from+len(tail) < room/2 {
			t.Fatalf("got %q", got)
		}
		line := func(offset int) int { return 1 + strings.Count(text[:offset], "\n") }
		if gap.FirstLine != line(from) || gap.LastLine < line(to-1) || gap.LastLine > line(to) {
			t.Fatalf("the gap is %+v in %q", gap, got)
		}
	})
}

// Package patch compares texts by line, and writes and applies git patches.
package patch

import (
	"bytes"
	"cmp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/utils/diff"
	"github.com/sergi/go-diff/diffmatchpatch"
)

const (
	// Above this many lines, a comparison is first split at the lines that occur once on each side.
	splitAbove  = 400
	diffTimeout = 200 * time.Millisecond
)

// edit replaces the old lines [oldStart, oldEnd) with the new lines [newStart, newEnd).
type edit struct{ oldStart, oldEnd, newStart, newEnd int }

// IsBinary is git's test: a NUL near the start.
func IsBinary(data []byte) bool { return bytes.IndexByte(data[:min(len(data), 8000)], 0) >= 0 }

func splitLines(data []byte) []string { return slices.Collect(strings.Lines(string(data))) }

// Count returns how many lines were added and deleted.
func Count(before, after []byte) (added, deleted int) {
	for _, e := range compare(splitLines(before), splitLines(after)) {
		added, deleted = added+e.newEnd-e.newStart, deleted+e.oldEnd-e.oldStart
	}
	return added, deleted
}

// comparison finds the lines that two texts share.
type comparison struct {
	a, b     []string
	deadline time.Time
	edits    []edit
	i, j     int // the lines after the last match
}

func compare(a, b []string) []edit {
	c := &comparison{a: a, b: b, deadline: time.Now().Add(diffTimeout)}
	c.region(edit{0, len(a), 0, len(b)}, true)
	c.match(len(a), len(b))
	return c.edits
}

// match notes that line i is line j. Calls come in order.
func (c *comparison) match(i, j int) {
	if i > c.i || j > c.j {
		c.edits = append(c.edits, edit{c.i, i, c.j, j})
	}
	c.i, c.j = i+1, j+1
}

func (c *comparison) region(r edit, maySplit bool) {
	for r.oldStart < r.oldEnd && r.newStart < r.newEnd && c.a[r.oldStart] == c.b[r.newStart] {
		c.match(r.oldStart, r.newStart)
		r.oldStart, r.newStart = r.oldStart+1, r.newStart+1
	}
	tail := 0
	for r.oldStart < r.oldEnd && r.newStart < r.newEnd && c.a[r.oldEnd-1] == c.b[r.newEnd-1] {
		r.oldEnd, r.newEnd, tail = r.oldEnd-1, r.newEnd-1, tail+1
	}
	if r.oldStart < r.oldEnd && r.newStart < r.newEnd {
		c.middle(r, maySplit)
	}
	for n := range tail {
		c.match(r.oldEnd+n, r.newEnd+n)
	}
}

type occurrences struct{ inOld, inNew, lastNew int }

// middle leaves out the lines that only one side has, which makes a rewrite cheap.
func (c *comparison) middle(r edit, maySplit bool) {
	seen := make(map[string]occurrences, r.oldEnd-r.oldStart)
	for _, line := range c.a[r.oldStart:r.oldEnd] {
		seen[line] = occurrences{inOld: seen[line].inOld + 1}
	}
	var olds, news []int
	for j := r.newStart; j < r.newEnd; j++ {
		if o, ok := seen[c.b[j]]; ok {
			seen[c.b[j]], news = occurrences{o.inOld, o.inNew + 1, j}, append(news, j)
		}
	}
	var unique [][2]int
	for i := r.oldStart; i < r.oldEnd; i++ {
		o := seen[c.a[i]]
		if o.inNew > 0 {
			olds = append(olds, i)
		}
		if o.inOld == 1 && o.inNew == 1 {
			unique = append(unique, [2]int{i, o.lastNew})
		}
	}
	if !maySplit || len(olds)+len(news) <= splitAbove || len(unique) == 0 {
		c.search(olds, news)
		return
	}
	for _, anchor := range longestRun(unique) {
		c.region(edit{r.oldStart, anchor[0], r.newStart, anchor[1]}, false)
		c.match(anchor[0], anchor[1])
		r.oldStart, r.newStart = anchor[0]+1, anchor[1]+1
	}
	c.region(r, false)
}

// search matches the given lines with go-git's diff. Past the deadline they count as replaced.
func (c *comparison) search(olds, news []int) {
	left := time.Until(c.deadline)
	if len(olds) == 0 || left <= 0 {
		return
	}
	for _, part := range diff.DoWithTimeout(pick(c.a, olds), pick(c.b, news), left) {
		for range strings.Lines(part.Text) {
			if part.Type == diffmatchpatch.DiffEqual && c.a[olds[0]] == c.b[news[0]] {
				c.match(olds[0], news[0])
			}
			if part.Type != diffmatchpatch.DiffInsert {
				olds = olds[1:]
			}
			if part.Type != diffmatchpatch.DiffDelete {
				news = news[1:]
			}
		}
	}
}

func pick(lines []string, indexes []int) string {
	var text strings.Builder
	for _, i := range indexes {
		text.WriteString(lines[i])
	}
	return text.String()
}

// longestRun returns the most pairs that rise in their second number too.
func longestRun(pairs [][2]int) [][2]int {
	var tails []int // tails[n] ends the best run of n+1 pairs
	previous := make([]int, len(pairs))
	for i, pair := range pairs {
		n := sort.Search(len(tails), func(k int) bool { return pairs[tails[k]][1] > pair[1] })
		if n > 0 {
			previous[i] = tails[n-1]
		}
		if n == len(tails) {
			tails = append(tails, i)
		}
		tails[n] = i
	}
	run := make([][2]int, len(tails))
	for n, i := len(run)-1, tails[len(tails)-1]; n >= 0; n, i = n-1, previous[i] {
		run[n] = pairs[i]
	}
	return run
}

// Merge makes both sides' changes to base. It fails if they overlap.
func Merge(base, ours, theirs []byte) ([]byte, bool) {
	if IsBinary(base) || IsBinary(ours) || IsBinary(theirs) {
		return nil, false
	}
	type replacement struct {
		edit
		lines []string
	}
	lines := splitLines(base)
	var all []replacement
	for _, side := range [][]string{splitLines(ours), splitLines(theirs)} {
		for _, e := range compare(lines, side) {
			all = append(all, replacement{e, side[e.newStart:e.newEnd]})
		}
	}
	slices.SortFunc(all, func(a, b replacement) int {
		return cmp.Or(a.oldStart-b.oldStart, a.oldEnd-b.oldEnd)
	})
	var merged []string
	at := 0
	for i, r := range all {
		if i > 0 && all[i-1].oldStart == r.oldStart && all[i-1].oldEnd == r.oldEnd {
			if slices.Equal(all[i-1].lines, r.lines) {
				continue
			}
			return nil, false
		}
		if r.oldStart < at {
			return nil, false
		}
		merged, at = append(append(merged, lines[at:r.oldStart]...), r.lines...), r.oldEnd
	}
	merged = append(merged, lines[at:]...)
	text := []byte(strings.Join(merged, ""))
	return text, len(splitLines(text)) == len(merged) // or else a last line without a newline is last no more
}

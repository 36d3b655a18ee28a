// Package patch compares texts by line, and writes and applies git patches. It keeps only a few numbers for each line,
// never a string, since a large file of short lines would otherwise take many times its size in memory.
package patch

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"math/bits"
	"slices"
)

// IsBinary is git's test: a NUL near the start.
func IsBinary(data []byte) bool { return bytes.IndexByte(data[:min(len(data), binaryWindow)], 0) >= 0 }

const binaryWindow = 8000

// countLines also counts a last line that has no newline.
func countLines(data []byte) int {
	n := bytes.Count(data, []byte("\n"))
	if unterminated(data) {
		n++
	}
	return n
}

func unterminated(data []byte) bool { return len(data) > 0 && data[len(data)-1] != '\n' }

// text is content of under 2 GiB, with the offset of each line and of its end.
type text struct {
	data   []byte
	starts []int32
}

func newText(data []byte) text {
	t := text{data, make([]int32, 1, countLines(data)+1)}
	for line := range bytes.Lines(data) {
		t.starts = append(t.starts, t.starts[len(t.starts)-1]+int32(len(line)))
	}
	return t
}

func (t text) len() int32                  { return int32(len(t.starts) - 1) }
func (t text) line(i int32) []byte         { return t.lines(i, i+1) }
func (t text) lines(from, to int32) []byte { return t.data[t.starts[from]:t.starts[to]] }

// classify names each line of the region by the first old line that equals it, counted from the region's
// start. A new line that no old one equals gets the number of old lines.
func classify(a, b text, r edit) (olds, news []int32) {
	olds, news = make([]int32, r.oldEnd-r.oldStart), make([]int32, r.newEnd-r.newStart)
	table := make([]int32, 1<<bits.Len(uint(len(olds)+len(olds)/2))) // an old line's number plus one
	seed, mask := maphash.MakeSeed(), uint64(len(table)-1)
	slot := func(line []byte) *int32 {
		i := maphash.Bytes(seed, line) & mask
		for table[i] != 0 && !bytes.Equal(a.line(r.oldStart+table[i]-1), line) {
			i = (i + 1) & mask
		}
		return &table[i]
	}
	for i := range int32(len(olds)) {
		first := slot(a.line(r.oldStart + i))
		*first = cmp.Or(*first, i+1)
		olds[i] = *first - 1
	}
	for j := range int32(len(news)) {
		news[j] = cmp.Or(*slot(b.line(r.newStart + j)), int32(len(olds))+1) - 1
	}
	return olds, news
}

// Count returns how many lines were added and deleted.
func Count(before, after []byte) (added, deleted int) {
	if len(before) == 0 || len(after) == 0 {
		return countLines(after), countLines(before)
	}
	for _, e := range compare(newText(before), newText(after)) {
		added, deleted = added+int(e.newEnd-e.newStart), deleted+int(e.oldEnd-e.oldStart)
	}
	return added, deleted
}

// Shared calls pair, in order, with the places in both texts of each line that stays. They count from 0.
func Shared(before, after []byte, pair func(i, j int)) {
	old := newText(before)
	var i, j int32
	for _, e := range append(compare(old, newText(after)), edit{oldStart: old.len()}) {
		for ; i < e.oldStart; i, j = i+1, j+1 {
			pair(int(i), int(j))
		}
		i, j = e.oldEnd, e.newEnd
	}
}

// Merge makes both sides' changes to base. It fails if they overlap.
func Merge(base, ours, theirs []byte) ([]byte, bool) {
	if IsBinary(base) || IsBinary(ours) || IsBinary(theirs) {
		return nil, false
	}
	type replacement struct {
		edit
		lines []byte
	}
	old := newText(base)
	var all []replacement
	for _, side := range []text{newText(ours), newText(theirs)} {
		for _, e := range compare(old, side) {
			all = append(all, replacement{e, side.lines(e.newStart, e.newEnd)})
		}
	}
	slices.SortFunc(all, func(a, b replacement) int {
		return cmp.Or(cmp.Compare(a.oldStart, b.oldStart), cmp.Compare(a.oldEnd, b.oldEnd))
	})
	merged, joined := []byte{}, false
	add := func(lines []byte) {
		joined = joined || len(lines) > 0 && unterminated(merged) // a last line without a newline is last no more
		merged = append(merged, lines...)
	}
	var at int32
	for i, r := range all {
		if i > 0 && all[i-1].oldStart == r.oldStart && all[i-1].oldEnd == r.oldEnd {
			if bytes.Equal(all[i-1].lines, r.lines) {
				continue
			}
			return nil, false
		}
		if r.oldStart < at {
			return nil, false
		}
		add(old.lines(at, r.oldStart))
		add(r.lines)
		at = r.oldEnd
	}
	add(old.lines(at, old.len()))
	return merged, !joined
}

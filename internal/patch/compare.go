package patch

import (
	"bytes"
	"slices"
	"sort"
)

// A comparison is bounded by counting its steps, so the same texts give the same patch on any machine.
const (
	// Above this many lines, a comparison is first split at the lines that occur once on each side.
	splitAbove = 400
	// maxDistance is the most edits that one search looks ahead. Up to there its result is the shortest.
	maxDistance = 2048
	// workBudget is the steps for one pair of texts. Past it, what is left counts as replaced.
	workBudget = 1 << 27
	// leastEffort is the steps that a search gets when the budget runs low.
	leastEffort = 1 << 12
)

// edit replaces the old lines [oldStart, oldEnd) with the new lines [newStart, newEnd).
type edit struct{ oldStart, oldEnd, newStart, newEnd int32 }

func (r edit) twoSided() bool { return r.oldStart < r.oldEnd && r.newStart < r.newEnd }

// trim leaves out the equal lines at both ends.
func (r edit) trim(equal func(i, j int32) bool) edit {
	for r.twoSided() && equal(r.oldStart, r.newStart) {
		r.oldStart, r.newStart = r.oldStart+1, r.newStart+1
	}
	for r.twoSided() && equal(r.oldEnd-1, r.newEnd-1) {
		r.oldEnd, r.newEnd = r.oldEnd-1, r.newEnd-1
	}
	return r
}

// comparison finds the lines that two texts share.
type comparison struct {
	a, b  []int32       // a number for each line, the same for equal lines: its class
	seen  []occurrences // by class; all zero between two uses
	reach []int32       // see advance
	work  int           // what is left of the budget
	edits []edit
	i, j  int32 // the lines after the last match
}

// occurrences counts a line on each side: never, once, or 2 for more often.
type occurrences struct {
	inOld, inNew uint8
}

func compare(a, b text) []edit {
	r := edit{0, a.len(), 0, b.len()}.trim(func(i, j int32) bool { return bytes.Equal(a.line(i), b.line(j)) })
	if r.oldStart == r.oldEnd && r.newStart == r.newEnd {
		return nil
	} else if !r.twoSided() {
		return []edit{r}
	}
	c := &comparison{work: workBudget}
	c.a, c.b = classify(a, b, r)
	c.seen = make([]occurrences, len(c.a)+1)
	whole := edit{0, int32(len(c.a)), 0, int32(len(c.b))}
	c.middle(whole, true)
	c.match(whole.oldEnd, whole.newEnd)
	for i, e := range c.edits {
		c.edits[i] = edit{e.oldStart + r.oldStart, e.oldEnd + r.oldStart, e.newStart + r.newStart, e.newEnd + r.newStart}
	}
	return c.edits
}

// match notes that line i is line j. Calls come in order.
func (c *comparison) match(i, j int32) {
	if i > c.i || j > c.j {
		c.edits = append(c.edits, edit{c.i, i, c.j, j})
	}
	c.i, c.j = i+1, j+1
}

// region matches the lines of r: first the equal ones at its ends, and then those between.
func (c *comparison) region(r edit) {
	inner := r.trim(func(i, j int32) bool { return c.a[i] == c.b[j] })
	for n := range inner.oldStart - r.oldStart {
		c.match(r.oldStart+n, r.newStart+n)
	}
	if inner.twoSided() {
		c.middle(inner, false)
	}
	for n := range r.oldEnd - inner.oldEnd {
		c.match(inner.oldEnd+n, inner.newEnd+n)
	}
}

// middle matches the lines of r, whose ends differ. It splits a large one at anchors, if it may. Otherwise it searches
// among the lines that both sides have, which makes a rewritten file cheap.
func (c *comparison) middle(r edit, maySplit bool) {
	a, b := c.a[r.oldStart:r.oldEnd], c.b[r.newStart:r.newEnd]
	for _, class := range a {
		c.seen[class].inOld = min(c.seen[class].inOld+1, 2)
	}
	for _, class := range b {
		c.seen[class].inNew = min(c.seen[class].inNew+1, 2)
	}
	var anchors, olds, news []int32
	if maySplit && len(a)+len(b) > splitAbove {
		anchors = c.anchors(r)
	}
	if len(anchors) == 0 {
		shared := func(o occurrences) bool { return o.inOld > 0 && o.inNew > 0 }
		olds, news = c.pick(c.a, r.oldStart, r.oldEnd, shared), c.pick(c.b, r.newStart, r.newEnd, shared)
	}
	for _, side := range [][]int32{a, b} {
		for _, class := range side {
			c.seen[class] = occurrences{}
		}
	}
	if len(anchors) == 0 {
		c.search(olds, news)
		return
	}
	for _, j := range anchors {
		i := c.b[j] // a line that occurs once is its own class
		c.region(edit{r.oldStart, i, r.newStart, j})
		c.match(i, j)
		r.oldStart, r.newStart = i+1, j+1
	}
	c.region(r)
}

// pick returns the numbers of the lines whose occurrences are wanted.
func (c *comparison) pick(classes []int32, from, to int32, wanted func(occurrences) bool) []int32 {
	n := 0
	for _, class := range classes[from:to] {
		if wanted(c.seen[class]) {
			n++
		}
	}
	picked := make([]int32, 0, n)
	for i := from; i < to; i++ {
		if wanted(c.seen[classes[i]]) {
			picked = append(picked, i)
		}
	}
	return picked
}

// anchors returns the most new lines that occur once on each side, and in the same order.
func (c *comparison) anchors(r edit) []int32 {
	unique := c.pick(c.b, r.newStart, r.newEnd, func(o occurrences) bool { return o == occurrences{1, 1} })
	if len(unique) == 0 {
		return nil
	}
	tails := make([]int32, 0, len(unique)) // tails[n] ends the best run of n+1 lines
	previous := make([]int32, len(unique))
	for i, j := range unique {
		n := sort.Search(len(tails), func(k int) bool { return c.b[unique[tails[k]]] > c.b[j] })
		if n > 0 {
			previous[i] = tails[n-1]
		}
		tails = tails[:max(len(tails), n+1)]
		tails[n] = int32(i)
	}
	for n, i := len(tails)-1, tails[len(tails)-1]; n >= 0; n, i = n-1, previous[i] {
		tails[n] = unique[i]
	}
	return tails
}

// search matches the given lines, a stretch at a time. Each stretch gets a share of the steps that are left.
func (c *comparison) search(olds, news []int32) {
	for len(olds) > 0 && len(news) > 0 && c.work > 0 {
		effort := max((c.work-workBudget/2)/4, leastEffort)
		x, y := c.advance(olds, news, effort)
		olds, news = olds[x:], news[y:]
	}
}

// advance is Myers's greedy search for the shortest edit. If that is too far off, it takes the path that has
// come furthest. It notes the path's matches, and returns how many old and new lines it has passed.
//
// reach has a row for each distance d, with d+1 cells: for each number of deletions among the d edits, how
// many old lines a path has passed, or -1 if there is no such path.
func (c *comparison) advance(olds, news []int32, effort int) (x, y int32) {
	n, m := int32(len(olds)), int32(len(news))
	row := func(d int32) []int32 { return c.reach[d*(d+1)/2:][:d+1] }
	// arrive returns where the path's last edit ends, and how many deletions came before that edit.
	arrive := func(d, deletions int32) (x, earlier int32) {
		if d == 0 {
			return 0, 0
		}
		x, above := -1, row(d-1)
		if deletions < d && above[deletions] >= 0 && above[deletions]-2*deletions+d <= m {
			x, earlier = above[deletions], deletions
		}
		if deletions > 0 && above[deletions-1] >= max(x, 0) && above[deletions-1] < n {
			x, earlier = above[deletions-1]+1, deletions-1
		}
		return x, earlier
	}

	var d, best, furthest int32
	c.reach = c.reach[:0]
	for spent := 0; ; d++ {
		c.reach = slices.Grow(c.reach, int(d)+1)[:len(c.reach)+int(d)+1]
		furthest = -1
		for deletions, cells := int32(0), row(d); deletions <= d; deletions++ {
			from, _ := arrive(d, deletions)
			x, y := from, from-2*deletions+d
			for x >= 0 && x < n && y < m && c.a[olds[x]] == c.b[news[y]] {
				x, y = x+1, y+1
			}
			cells[deletions] = x
			spent += int(x-from) + 1
			if x >= 0 && x+y > furthest {
				best, furthest = deletions, x+y
			}
		}
		if furthest == n+m || d == maxDistance || spent > effort {
			c.work -= spent
			break
		}
	}

	path := make([]int32, d+1) // the deletions so far, at each distance
	path[d] = best
	for at := d; at > 0; at-- {
		_, path[at-1] = arrive(at, path[at])
	}
	for at := range d + 1 {
		x, _ = arrive(at, path[at])
		for y = x - 2*path[at] + at; x < row(at)[path[at]]; x, y = x+1, y+1 {
			c.match(olds[x], news[y])
		}
	}
	return x, y
}

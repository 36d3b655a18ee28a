package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"agentrun/internal/event"
	"agentrun/internal/spelling"
)

// Item is one run of a batch. Its Result has no status if it hasn't started.
type Item struct {
	ID, Dir string
	Result  event.Result

	Variant   string            // in an evaluation, what it is a run of
	Repo      string            // its workspace.repo, if it has one
	Vars      map[string]string // as its run had them, with secrets masked and long values cut
	Stale     string            // why a run that passed is out of date
	Published []Published       // as last seen
}

// totals sums up a batch.
type totals struct {
	items, passed, changed, verified int
	stale                            int
	campaign                         string  // how the pull requests stand
	statuses                         []share // the commonest first
	usage                            event.Usage
	unpriced                         int     // items of an unknown cost
	pricedUSD                        float64 // what the others cost
	durationMS                       int64
}

// A share is the items that have one status. Start counts those of the shares before it.
type share struct {
	Tone         tone
	Status       string
	Start, Items int
}

func sum(items []Item) totals {
	t := totals{items: len(items)}
	counts := map[event.Status]int{}
	var published []Published
	for _, item := range items {
		res := item.Result
		published = append(published, item.Published...)
		if item.Stale != "" {
			t.stale++
		}
		counts[res.Status]++
		t.usage, t.durationMS = t.usage.Plus(res.Usage), t.durationMS+res.DurationMS
		if passed(item) {
			t.passed++
		}
		if res.Changed {
			t.changed++
		}
		if res.Verified {
			t.verified++
		}
		if res.Usage.CostUSD != nil {
			t.pricedUSD += *res.Usage.CostUSD
		} else if res.Usage.Tokens() > 0 {
			t.unpriced++
		}
	}
	t.campaign = Campaign(published)
	start := 0
	for _, status := range commonestFirst(counts) {
		t.statuses = append(t.statuses, share{itemTone(status), statusWord(status), start, counts[status]})
		start += counts[status]
	}
	return t
}

func commonestFirst[K cmp.Ordered](counts map[K]int) []K {
	byCount := func(a, b K) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }
	return slices.SortedFunc(maps.Keys(counts), byCount)
}

func passed(item Item) bool { return event.Passed(item.Result.Status) }

func statusWord(status event.Status) string {
	return oneLine(cmp.Or(string(status), "not started"), 40)
}

// itemTone takes an item that hasn't started as no news, where for a single run that is a failure.
func itemTone(status event.Status) tone {
	if status == "" {
		return neutral
	}
	return statusTone(status)
}

func (t totals) tone() tone { return passTone(t.passed == t.items) }

// headline is such as "3 items: 2 succeeded, 1 failed".
func (t totals) headline() string {
	var parts []string
	for _, s := range t.statuses {
		parts = append(parts, fmt.Sprintf("%d %s", s.Items, s.Status))
	}
	headline := spelling.Count(t.items, "item") + prefixed(": ", strings.Join(parts, ", "))
	if t.stale > 0 {
		headline += fmt.Sprintf(" (%d stale)", t.stale)
	}
	return headline
}

// knownCost says what can be said of a cost that is unknown in part.
func (t totals) knownCost() string {
	if t.unpriced == 0 || t.pricedUSD == 0 {
		return ""
	}
	return dollars(&t.pricedUSD) + " without the " + spelling.Count(t.unpriced, "item") + " of unknown price"
}

func (t totals) effort() string {
	return joined(fmt.Sprintf("%d changed, %d verified", t.changed, t.verified), describeUsage(t.usage), t.knownCost())
}

// totals ends a batch's table, or its progress.
func (s *screen) totals(t totals, advice ...string) {
	s.line()
	s.whole(t.tone().style().of(t.tone().mark() + " " + t.headline()))
	for _, line := range append([]string{t.effort(), t.campaign}, advice...) {
		if line != "" {
			s.whole(normal.of("  " + line))
		}
	}
}

// BatchText writes a batch as a table, and its totals.
func BatchText(w io.Writer, items []Item) error {
	places, rows := batchTable(items)
	table := [][]string{capitals(slices.Concat([]string{"ID", "Status"}, figureTitles, places, []string{"Reason"}))}
	for _, row := range rows {
		cells := []string{oneLine(row.ID, subjectLimit), row.Status}
		for _, figure := range row.Figures {
			cells = append(cells, figure.Text)
		}
		table = append(table, append(append(cells, row.Places...), oneLine(row.reason, 100)))
	}
	var s screen
	s.table(table)
	s.totals(sum(items))
	_, err := s.WriteTo(w)
	return err
}

// BatchMarkdown writes a batch within the size of a comment. The items that
// need attention come first, so that a cut doesn't hide them.
func BatchMarkdown(w io.Writer, items []Item) error {
	t := sum(items)
	var b strings.Builder
	fmt.Fprintf(&b, "## %s %s\n\n%s\n\n",
		t.tone().emoji(), mdText(t.headline(), 1000), mdText(joined(t.effort(), t.campaign), 1000))
	failed := slices.DeleteFunc(slices.Clone(items), passed)
	others := slices.DeleteFunc(slices.Clone(items), func(item Item) bool { return !passed(item) })
	places, rows := batchTable(append(failed, others...))
	b.WriteString(mdRow(slices.Concat([]string{"Item", "Status"}, figureTitles, places, []string{"Reason"})...))
	fmt.Fprintf(&b, "|:--|:--|%s%s\n", strings.Repeat("--:|", len(figureTitles)), strings.Repeat(":--|", len(places)+1))
	for i, row := range rows {
		cells := []string{mdCell(row.ID), row.Tone.emoji() + " " + mdWords(row.Status)}
		for _, figure := range row.Figures {
			cells = append(cells, mdText(figure.Text, 40))
		}
		for _, place := range row.Places {
			cells = append(cells, mdWords(place))
		}
		line := defuseMarkdown(mdRow(append(cells, mdWords(oneLine(row.reason, 120)))...))
		if b.Len()+len(line) > bodyLimit {
			fmt.Fprintf(&b, "\n*… and %d more in `results.jsonl`.*\n", len(rows)-i)
			break
		}
		b.WriteString(line)
	}
	_, err := io.WriteString(w, b.String())
	return err
}

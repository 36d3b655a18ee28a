package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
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
	campaign                         string        // how the pull requests stand
	statuses                         []statusCount // the commonest first
	usage                            event.Usage
	unpriced                         int     // items of an unknown cost
	pricedUSD                        float64 // what the others cost
	durationMS                       int64
}

type statusCount struct {
	status event.Status
	items  int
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
	for _, status := range slices.Sorted(maps.Keys(counts)) {
		t.statuses = append(t.statuses, statusCount{status, counts[status]})
	}
	slices.SortStableFunc(t.statuses, func(a, b statusCount) int { return cmp.Compare(b.items, a.items) })
	return t
}

func passed(item Item) bool {
	return item.Result.Status == event.Succeeded || item.Result.Status == event.Skipped
}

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
		parts = append(parts, fmt.Sprintf("%d %s", s.items, statusWord(s.status)))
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
	return fmt.Sprintf("%s without the %s of unknown price",
		cost(event.Usage{CostUSD: &t.pricedUSD}), spelling.Count(t.unpriced, "item"))
}

func (t totals) effort() string {
	return joined(fmt.Sprintf("%d changed, %d verified", t.changed, t.verified), describeUsage(t.usage), t.knownCost())
}

func checksPassed(res event.Result) (passed int, text string) {
	for _, check := range res.Checks {
		if check.Passed {
			passed++
		}
	}
	if len(res.Checks) == 0 {
		return 0, "–"
	}
	return passed, fmt.Sprintf("%d/%d", passed, len(res.Checks))
}

// figures are an item's files, checks, denials, steps, time, tokens and cost.
func figures(res event.Result) []string {
	if res.Status == "" {
		return make([]string, 7)
	}
	_, checks := checksPassed(res)
	return []string{
		strconv.Itoa(len(res.Changes)), checks, strconv.Itoa(len(res.Denials)),
		strconv.Itoa(res.Steps), millis(res.DurationMS), tokens(res.Usage), cost(res.Usage),
	}
}

// BatchText writes a batch as a table, and its totals.
func BatchText(w io.Writer, items []Item) error {
	extra := placeColumns(items)
	rows := [][]string{strings.Fields("ID STATUS FILES CHECKS DENIALS STEPS TIME TOKENS COST")}
	for _, column := range extra {
		rows[0] = append(rows[0], strings.ToUpper(column.title))
	}
	rows[0] = append(rows[0], "REASON")
	for _, item := range items {
		row := append([]string{oneLine(item.ID, subjectLimit), statusWord(item.Result.Status)}, figures(item.Result)...)
		for _, column := range extra {
			row = append(row, column.text(item))
		}
		rows = append(rows, append(row, oneLine(item.reason(), 100)))
	}
	var s screen
	s.table(rows)
	t := sum(items)
	s.line()
	s.line(normal.of(t.tone().mark() + " " + t.headline()))
	s.line(normal.of("  " + t.effort()))
	if t.campaign != "" {
		s.line(normal.of("  " + t.campaign))
	}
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
	extra := placeColumns(items)
	b.WriteString("| Item | Status | Files | Checks | Denials | Steps | Time | Tokens | Cost |")
	for _, column := range extra {
		b.WriteString(" " + column.title + " |")
	}
	b.WriteString(" Reason |\n|:--|:--|--:|--:|--:|--:|--:|--:|--:|:--|" + strings.Repeat(":--|", len(extra)) + "\n")
	ordered := slices.Concat(
		slices.DeleteFunc(slices.Clone(items), passed),
		slices.DeleteFunc(slices.Clone(items), func(item Item) bool { return !passed(item) }))
	for i, item := range ordered {
		res := item.Result
		cells := []string{mdCell(item.ID), itemTone(res.Status).emoji() + " " + mdWords(statusWord(res.Status))}
		for _, figure := range figures(res) {
			cells = append(cells, mdText(figure, 40))
		}
		for _, column := range extra {
			cells = append(cells, mdWords(column.text(item)))
		}
		row := defuseMarkdown("| " + strings.Join(append(cells, mdWords(oneLine(item.reason(), 120))), " | ") + " |\n")
		if b.Len()+len(row) > bodyLimit {
			fmt.Fprintf(&b, "\n*… and %d more in `results.jsonl`.*\n", len(ordered)-i)
			break
		}
		b.WriteString(row)
	}
	_, err := io.WriteString(w, b.String())
	return err
}

package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"agentrun/internal/event"
	"agentrun/internal/spelling"
)

// BatchProgress shows a batch as it happens: a line as each item ends, and on a terminal a status
// line. Like Progress it never waits for its reader. It is safe for concurrent use.
type BatchProgress struct {
	display              *display
	screen               *screen
	total, ended, failed int
	stale, published     int
	running              []runningItem // the oldest first
	usage                event.Usage
	earlierUSD           float64
	warned               map[string]bool
}

type runningItem struct {
	id    string
	doing string
}

// NewBatchProgress returns a BatchProgress that writes to w. Finish must be called.
func NewBatchProgress(w io.Writer, opts ProgressOptions) *BatchProgress {
	d := newDisplay(w, opts)
	p := &BatchProgress{display: d, screen: &d.screen, warned: map[string]bool{}}
	d.status = p.status
	d.missed = func(n int) string { return spelling.Count(n, "line") + " dropped, as nothing read them" }
	d.start()
	return p
}

// Begin says how many items there are, and how many of them passed earlier.
func (p *BatchProgress) Begin(items, passed int, spentUSD float64) {
	p.display.update(func() {
		p.total, p.ended, p.earlierUSD = items, passed, spentUSD
		var earlier, spent string
		if passed > 0 {
			earlier = fmt.Sprintf("%d passed earlier", passed)
		}
		if spentUSD > 0 {
			spent = dollars(&spentUSD) + " spent earlier"
		}
		p.screen.whole(bold.of(joined(spelling.Count(items, "item"), earlier, spent)))
	})
}

// Note shows a remark.
func (p *BatchProgress) Note(text string) {
	p.display.update(func() { p.warn(text) })
}

// Started counts the item as running.
func (p *BatchProgress) Started(id string) {
	p.display.update(func() { p.running = append(p.running, runningItem{id, "setting up"}) })
}

// Event takes an event of a running item.
func (p *BatchProgress) Event(id string, e event.Event) {
	var doing, warning string
	switch data := e.Data.(type) {
	case *event.Delta:
		return
	case *event.ModelRequest:
		doing = fmt.Sprint("step ", data.Step)
	case *event.ToolStarted:
		doing = e.Tool
	case *event.Retry:
		doing, warning = "waiting", "retrying a request: "+data.Class
	case *event.Warning:
		warning = data.Message
	}
	p.display.update(func() {
		p.usage = p.usage.Plus(e.Spent())
		at := slices.IndexFunc(p.running, func(r runningItem) bool { return r.id == id })
		if at >= 0 && doing != "" {
			p.running[at].doing = doing
		}
		if warning != "" && !p.warned[warning] { // most hold for every item
			p.warned[warning] = true
			p.warn(id + ": " + oneLine(warning, 300))
		}
	})
}

// Ended shows the item's outcome.
func (p *BatchProgress) Ended(item Item) {
	p.display.update(func() {
		p.running = slices.DeleteFunc(p.running, func(r runningItem) bool { return r.id == item.ID })
		p.ended++
		if !passed(item) {
			p.failed++
		}
		res, verdict := item.Result, passTone(passed(item))
		var effort string
		if item.Dir != "" {
			files := spelling.Count(len(res.Changes), "file")
			effort = joined(files, spelling.Count(res.Steps, "step"), millis(res.DurationMS))
		}
		p.screen.whole(p.count(p.ended), verdict.style().of(verdict.mark()+" "),
			normal.of(item.ID+"  "+statusWord(res.Status)+prefixed(": ", oneLine(res.Reason, 200))),
			faint.of(prefixed("  ", effort)))
	})
}

// listedStale is how many stale items are named. The totals count them all.
const listedStale = 10

// Stale says why an item that passed earlier is out of date.
func (p *BatchProgress) Stale(item Item) {
	p.display.update(func() {
		p.stale++
		if p.stale <= listedStale {
			p.warn(item.ID + " is stale: " + item.Stale)
		}
	})
}

// Published shows what was published for the nth item.
func (p *BatchProgress) Published(n int, outcomes []Published) {
	p.display.update(func() {
		p.published = n
		for _, outcome := range outcomes {
			verdict := passTone(outcome.ReasonCode == "")
			p.screen.whole(p.count(n), verdict.style().of(verdict.mark()+" "), normal.of(outcome.Line()))
		}
	})
}

func (p *BatchProgress) count(n int) span {
	return faint.of(fmt.Sprintf("%*d/%d ", len(fmt.Sprint(p.total)), n, p.total))
}

func (p *BatchProgress) warn(text string) { p.screen.whole(yellow.of("! "), normal.of(text)) }

func (p *BatchProgress) status(spin string) []span {
	figures := fmt.Sprintf("%d/%d done, %d failed, %d running", p.ended, p.total, p.failed, len(p.running))
	if p.published > 0 {
		figures = fmt.Sprintf("%d/%d published", p.published, p.total)
	}
	var spent string
	if p.usage.Tokens() > 0 {
		spent = describeUsage(p.usage.Plus(event.Usage{CostUSD: &p.earlierUSD}))
	}
	var oldest []string
	for _, r := range p.running[:min(len(p.running), 3)] {
		oldest = append(oldest, r.id+" ("+r.doing+")")
	}
	if spin != "" {
		spin += " "
	}
	return []span{
		cyan.of(spin), normal.of(joined(figures, millis(time.Since(p.display.began).Milliseconds()), spent)),
		faint.of(prefixed("  ", strings.Join(oldest, ", "))),
	}
}

// Finish writes what is left, and for a batch that ran, its totals and the advice.
func (p *BatchProgress) Finish(items []Item, advice ...string) {
	p.display.finish(func() {
		if len(advice) > 0 {
			p.screen.totals(sum(items), advice...)
		}
	})
}

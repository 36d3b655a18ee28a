package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"agentrun/internal/event"
	"agentrun/internal/spelling"
)

// BatchProgress shows a batch as it happens: a line as each item ends, and on a terminal a status
// line. Like Progress it never waits for its reader. It is safe for concurrent use.
type BatchProgress struct {
	w      io.Writer
	live   bool
	stop   chan struct{}
	writer sync.WaitGroup

	mu                   sync.Mutex
	screen               screen
	began                time.Time
	total, ended, failed int
	stale, published     int
	running              []runningItem // the oldest first
	usage                event.Usage
	earlierUSD           float64
	warned               map[string]bool
	dropped              int // lines that a stalled reader missed
}

type runningItem struct {
	id    string
	doing string
}

// NewBatchProgress returns a BatchProgress that writes to w. Finish must be called.
func NewBatchProgress(w io.Writer, opts ProgressOptions) *BatchProgress {
	p := &BatchProgress{w: w, live: opts.Live, stop: make(chan struct{}), began: time.Now(), warned: map[string]bool{}}
	p.screen.color = opts.Color
	if opts.Live {
		p.screen.width = cmp.Or(max(opts.Width, 0), 80)
	}
	p.writer.Go(p.write)
	return p
}

// Begin says how many items there are, and how many of them passed earlier.
func (p *BatchProgress) Begin(items, passed int, spentUSD float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.total, p.ended, p.earlierUSD = items, passed, spentUSD
	var earlier, spent string
	if passed > 0 {
		earlier = fmt.Sprintf("%d passed earlier", passed)
	}
	if spentUSD > 0 {
		spent = cost(event.Usage{CostUSD: &spentUSD}) + " spent earlier"
	}
	p.add(bold.of(joined(spelling.Count(items, "item"), earlier, spent)))
}

// Note shows a remark.
func (p *BatchProgress) Note(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.add(yellow.of("! "), normal.of(text))
}

// Started counts the item as running.
func (p *BatchProgress) Started(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = append(p.running, runningItem{id, "setting up"})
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
	p.mu.Lock()
	defer p.mu.Unlock()
	p.usage = p.usage.Plus(e.Spent())
	if at := slices.IndexFunc(p.running, func(r runningItem) bool { return r.id == id }); at >= 0 && doing != "" {
		p.running[at].doing = doing
	}
	if warning != "" && !p.warned[warning] { // most hold for every item
		p.warned[warning] = true
		p.add(yellow.of("! "), normal.of(id+": "+oneLine(warning, 300)))
	}
}

// Ended shows the item's outcome.
func (p *BatchProgress) Ended(item Item) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = slices.DeleteFunc(p.running, func(r runningItem) bool { return r.id == item.ID })
	p.ended++
	if !passed(item) {
		p.failed++
	}
	res, verdict := item.Result, passTone(passed(item))
	var effort string
	if item.Dir != "" {
		effort = joined(spelling.Count(len(res.Changes), "file"), spelling.Count(res.Steps, "step"), millis(res.DurationMS))
	}
	p.add(p.count(p.ended), verdict.style().of(verdict.mark()+" "),
		normal.of(item.ID+"  "+statusWord(res.Status)+prefixed(": ", oneLine(res.Reason, 200))),
		faint.of(prefixed("  ", effort)))
}

// listedStale is how many stale items are named. The totals count them all.
const listedStale = 10

// Stale says why an item that passed earlier is out of date.
func (p *BatchProgress) Stale(item Item) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stale++
	if p.stale <= listedStale {
		p.add(yellow.of("! "), normal.of(item.ID+" is stale: "+item.Stale))
	}
}

// Published shows what was published for the nth item.
func (p *BatchProgress) Published(n int, outcomes []Published) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.published = n
	for _, outcome := range outcomes {
		verdict := passTone(outcome.ReasonCode == "")
		p.add(p.count(n), verdict.style().of(verdict.mark()+" "), normal.of(outcome.Line()))
	}
}

func (p *BatchProgress) count(n int) span {
	return faint.of(fmt.Sprintf("%*d/%d ", len(fmt.Sprint(p.total)), n, p.total))
}

func (p *BatchProgress) add(spans ...span) {
	if p.screen.Len() > maxBacklog {
		p.dropped++
		return
	}
	p.screen.whole(spans...)
}

func (p *BatchProgress) status() []span {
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
	return []span{
		normal.of(joined(figures, millis(time.Since(p.began).Milliseconds()), spent)),
		faint.of(prefixed("  ", strings.Join(oldest, ", "))),
	}
}

func (p *BatchProgress) write() {
	ticker := time.NewTicker(frameTime)
	defer ticker.Stop()
	frames, spoke := []rune(spinner), time.Now()
	for frame, last := 0, false; !last; frame++ {
		select {
		case <-ticker.C:
		case <-p.stop:
			last = true
		}
		p.mu.Lock()
		if p.dropped > 0 {
			p.screen.whole(faint.of(spelling.Count(p.dropped, "line") + " dropped, as nothing read them"))
			p.dropped = 0
		}
		if !p.live && !last && p.screen.Len() == 0 && time.Since(spoke) >= heartbeat {
			p.screen.whole(p.status()...)
		}
		text := p.screen.String()
		p.screen.Reset()
		if p.live {
			text = eraseLine + text
			if !last {
				text += p.screen.render(p.screen.width-1,
					append([]span{cyan.of(string(frames[frame%len(frames)]) + " ")}, p.status()...))
			}
		}
		p.mu.Unlock()
		if text != "" {
			_, _ = io.WriteString(p.w, text)
			spoke = time.Now()
		}
	}
}

// Finish writes what is left, and for a batch that ran, its totals and the advice.
func (p *BatchProgress) Finish(items []Item, advice ...string) {
	p.mu.Lock()
	if t := sum(items); len(advice) > 0 {
		p.screen.line()
		p.screen.whole(t.tone().style().of(t.tone().mark() + " " + t.headline()))
		for _, line := range append([]string{t.effort(), t.campaign}, advice...) {
			if line != "" {
				p.screen.whole(normal.of("  " + line))
			}
		}
	}
	p.mu.Unlock()
	close(p.stop)
	p.writer.Wait()
}

package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"agentrun/internal/event"
	"agentrun/internal/spelling"
)

const (
	frameTime  = 100 * time.Millisecond
	heartbeat  = 30 * time.Second
	maxBacklog = 4 << 20 // bytes kept for a reader that has stalled
	eraseLine  = "\r\x1b[K"
	spinner    = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
)

// ProgressOptions says what the progress is written to.
type ProgressOptions struct {
	Live    bool // a terminal: keep a status line under the transcript
	Color   bool
	GitHub  bool // the Actions log: fold each step into a group
	Outputs bool // show what the task's own commands printed, also if they passed
	Width   int  // the terminal's, in columns; 80 if unknown
}

// Progress shows a run as it happens. A goroutine of its own does the writing,
// so a slow terminal or a full pipe never holds up the run.
type Progress struct {
	w          io.Writer
	live       bool
	begin      sync.Once
	wake, stop chan struct{}
	writer     sync.WaitGroup

	mu         sync.Mutex
	transcript transcript
	began      time.Time
	doing      string // when no call is in flight
	usage      event.Usage
	streamed   int // bytes of the reply so far
	dropped    int // events that a stalled reader missed
	finished   bool
}

// NewProgress returns a Progress that writes to w. After an Event, Finish must be called.
func NewProgress(w io.Writer, opts ProgressOptions) *Progress {
	s := &screen{color: opts.Color}
	if opts.Live {
		s.width = cmp.Or(max(opts.Width, 0), 80)
	}
	return &Progress{
		w: w, live: opts.Live, wake: make(chan struct{}, 1), stop: make(chan struct{}),
		transcript: transcript{screen: s, groups: opts.GitHub, outputs: opts.Outputs}, began: time.Now(), doing: "setting up",
	}
}

// Event shows e. It may be called from any goroutine.
func (p *Progress) Event(e event.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.finished {
		return
	}
	p.begin.Do(func() { p.writer.Go(p.write) })
	p.follow(e)
	backlog := p.transcript.Len()
	p.transcript.add(e)
	switch {
	case p.transcript.Len() == backlog:
	case backlog > maxBacklog:
		p.transcript.Truncate(backlog)
		p.dropped++
	default:
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
}

// follow keeps up what the status line says.
func (p *Progress) follow(e event.Event) {
	p.usage = p.usage.Plus(e.Spent())
	switch data := e.Data.(type) {
	case *event.Baseline:
		p.doing = "preparing"
	case *event.ModelRequest:
		p.doing, p.streamed = "waiting for the model", 0
		if data.Compaction {
			p.doing = "compacting"
		}
	case *event.Delta:
		p.streamed += len(data.Text) + len(data.Reasoning)
		p.doing = "writing"
		if data.Text == "" {
			p.doing = "thinking"
		}
	case *event.Retry:
		p.doing, p.streamed = "waiting to retry", 0
	case *event.AssistantMessage:
		p.doing, p.streamed = "working", 0
		if len(data.ToolCalls) == 0 && e.Thread == "" {
			p.doing = "checking"
		}
	case *event.Check:
		p.doing = "checking"
	}
}

// status returns what is going on, and the figures so far.
func (p *Progress) status() (doing, figures string) {
	doing = p.doing
	if calls := p.transcript.calls; len(calls) > 0 {
		last := calls[len(calls)-1]
		doing = strings.TrimSpace(oneLine(last.tool, 64) + " " + last.subject)
		if len(calls) > 1 {
			doing += fmt.Sprintf(" (+%d)", len(calls)-1)
		}
	}
	if p.transcript.step > 0 {
		doing = joined(fmt.Sprintf("step %d", p.transcript.step), doing)
	}
	figures = clock(time.Since(p.began))
	usage := p.usage
	if p.streamed > 0 { // about four bytes a token, until the provider says
		usage.OutputTokens, usage.Estimated = usage.OutputTokens+p.streamed/4, true
	}
	if usage.Tokens() > 0 {
		figures = joined(figures, tokens(usage)+" tokens")
	}
	if p.usage.CostUSD != nil && *p.usage.CostUSD > 0 {
		figures = joined(figures, cost(p.usage))
	}
	return doing, figures
}

func (p *Progress) write() {
	pause := heartbeat
	if p.live {
		pause = frameTime
	}
	quiet := time.NewTimer(pause)
	defer quiet.Stop()
	for {
		select {
		case <-p.stop:
			return
		case <-p.wake:
			fmt.Fprint(p.w, p.frame(false))
		case <-quiet.C:
			fmt.Fprint(p.w, p.frame(true))
		}
		quiet.Reset(pause)
	}
}

// frame takes the lines that are waiting, and adds the status line or, after a silence, a heartbeat.
func (p *Progress) frame(silent bool) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	doing, figures := p.status()
	if !p.live {
		if silent {
			p.transcript.line(faint.of(margin + "… " + joined(doing, figures)))
		}
		return p.take()
	}
	frames := []rune(spinner)
	room := max(1, p.transcript.width-1) // the last column would wrap
	status := p.transcript.render(room, []span{
		cyan.of("  " + string(frames[int(time.Since(p.began)/frameTime)%len(frames)]) + "  "),
		normal.of(fit(doing, max(12, room-len(margin)-2-columns(figures)))), faint.of("  " + figures),
	})
	// Wrapping is off for the status line, or a window made narrower would fill with copies of it.
	return eraseLine + p.take() + "\x1b[?7l" + status + "\x1b[?7h"
}

func (p *Progress) take() string {
	if p.dropped > 0 {
		p.transcript.line(faint.of(margin + "… " + spelling.Count(p.dropped, "event") +
			" not shown, as nothing was reading; events.jsonl has them"))
		p.dropped = 0
	}
	text := p.transcript.String()
	p.transcript.Reset()
	return text
}

// Finish ends the progress with the run's outcome, and returns once all is
// written. For a run that never started, which has no status, it adds nothing.
func (p *Progress) Finish(res event.Result, runDir string, patch []byte) {
	p.mu.Lock()
	again := p.finished
	p.finished = true
	p.mu.Unlock()
	if again {
		return
	}
	close(p.stop)
	p.writer.Wait()

	text := p.take()
	if p.live {
		text = eraseLine + text
	}
	p.transcript.unfinished("unfinished")
	p.transcript.leaveStep()
	if res.Status != "" {
		p.transcript.diff(patch)
		if len(res.Changes)+len(res.Unpatched) > 0 {
			p.transcript.line()
			p.transcript.changes(res, listedFiles)
		}
		p.transcript.line()
		p.transcript.outcome(res, runDir, p.transcript.groups)
	}
	fmt.Fprint(p.w, text+p.take())
}

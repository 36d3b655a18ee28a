package report

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"agentrun/internal/event"
	"agentrun/internal/spelling"
	"agentrun/runner/internal/checklist"
	"agentrun/runner/task"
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
	display    *display
	begin      sync.Once
	transcript transcript
	doing      string // when no call is in flight
	untested   int    // the checks that have yet to run on the baseline
	usage      event.Usage
	streamed   int // bytes of the reply so far
}

// NewProgress returns a Progress that writes to w. After an Event, Finish must be called.
func NewProgress(w io.Writer, opts ProgressOptions) *Progress {
	p := &Progress{display: newDisplay(w, opts), doing: "setting up"}
	p.transcript = transcript{screen: &p.display.screen, groups: opts.GitHub, outputs: opts.Outputs}
	p.display.status = p.status
	p.display.missed = func(n int) string {
		return margin + "… " + spelling.Count(n, "event") + " not shown, as nothing was reading; events.jsonl has them"
	}
	return p
}

// Event shows e. It may be called from any goroutine.
func (p *Progress) Event(e event.Event) {
	p.display.update(func() {
		p.begin.Do(p.display.start)
		p.follow(e)
		p.transcript.add(e)
	})
}

// follow keeps up what the status line says.
func (p *Progress) follow(e event.Event) {
	p.usage = p.usage.Plus(e.Spent())
	switch data := e.Data.(type) {
	case *event.RunStarted: // No event tells when a command starts, so the task must say how many will.
		var t struct{ Checks []task.Command }
		_ = json.Unmarshal(data.Task, &t) // if it can't be read, the status line is only less exact
		p.untested = len(checklist.OnBaseline(t.Checks))
	case *event.Baseline:
		p.doing = "preparing"
		if p.untested > 0 {
			p.doing = "testing the baseline"
		}
	case *event.Command:
		if e.Tool == event.PhaseBefore {
			p.untested--
			if p.untested == 0 {
				p.doing = "preparing"
			}
		}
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

// status says what is going on, and the figures so far.
func (p *Progress) status(spin string) []span {
	doing := p.doing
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
	figures := clock(time.Since(p.display.began))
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
	if spin == "" {
		return []span{faint.of(margin + "… " + joined(doing, figures))}
	}
	room := max(12, p.display.statusRoom()-len(margin)-2-columns(figures))
	return []span{cyan.of("  " + spin + "  "), normal.of(fit(doing, room)), faint.of("  " + figures)}
}

// Finish ends the progress with the run's outcome, and returns once all is
// written. For a run that never started, which has no status, it adds nothing.
func (p *Progress) Finish(res event.Result, runDir string, patch []byte) {
	p.display.finish(func() {
		p.transcript.unfinished("unfinished")
		p.transcript.leaveStep()
		if res.Status == "" {
			return
		}
		p.transcript.diff(patch)
		if len(res.Changes)+len(res.Unpatched) > 0 {
			p.transcript.line()
			p.transcript.changes(res, listedFiles)
		}
		p.transcript.line()
		p.transcript.outcome(res, runDir, p.transcript.groups)
	})
}

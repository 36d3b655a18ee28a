package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"agentrun/internal/event"
)

// A thread is one conversation's events, gathered into steps. The page and ATIF are made from it.
type thread struct {
	label   string // "" for the main thread
	setup   *event.ThreadStarted
	spent   event.Usage
	moments []moment
	steps   []moment         // those of them that are replies
	calls   map[string]*call // of the present step: some models number their calls anew in each
}

// A moment is an event outside any call, or the start of a subagent.
type moment struct {
	event.Event
	reply    *event.AssistantMessage // if the event is one, which makes the moment a step
	calls    []*call                 // the reply's
	subagent *thread                 // in place of an event
}

// A call is a request to run a tool, with all that came of it.
type call struct {
	event.ToolCall
	started     bool
	decisions   []*event.Permission
	checkpoints []*event.Checkpoint
	result      *event.ToolFinished // nil if the call was cut off
	ended       time.Time
	subagent    *thread
}

// threads returns the main thread, and then the subagents' in the order of their start.
func threads(events []event.Event) []*thread {
	main := &thread{calls: map[string]*call{}}
	all, byLabel := []*thread{main}, map[string]*thread{"": main}
	for _, e := range events {
		t := byLabel[e.Thread]
		if t == nil {
			t = &thread{label: e.Thread, calls: map[string]*call{}}
			all, byLabel[e.Thread] = append(all, t), t
			main.adopt(t)
		}
		t.add(e)
	}
	return all
}

func (t *thread) add(e event.Event) {
	t.spent = t.spent.Plus(e.Spent())
	switch data := e.Data.(type) {
	case *event.ModelRequest:
		clear(t.calls)
		return
	case *event.ThreadStarted:
		t.setup = data
	case *event.AssistantMessage:
		step := moment{Event: e, reply: data}
		for _, request := range data.ToolCalls {
			c := t.call(request.ID)
			c.ToolCall = request
			step.calls = append(step.calls, c)
		}
		t.moments, t.steps = append(t.moments, step), append(t.steps, step)
		return
	case *event.ToolStarted:
		t.call(e.CallID).started = true
		return
	case *event.ToolFinished:
		c := t.call(e.CallID)
		c.result, c.ended = data, e.Time
		return
	case *event.Permission:
		if c := t.calls[e.CallID]; c != nil {
			c.decisions = append(c.decisions, data)
			return
		}
	case *event.Checkpoint:
		if c := t.calls[e.CallID]; c != nil {
			c.checkpoints = append(c.checkpoints, data)
			return
		}
	}
	t.moments = append(t.moments, moment{Event: e})
}

// call finds or makes a call: a read may start before the reply that holds it is logged.
func (t *thread) call(id string) *call {
	if t.calls[id] == nil {
		t.calls[id] = new(call)
	}
	return t.calls[id]
}

// adopt places a subagent, and ties it to the call that spawned it. A thread
// bears that call's label, with a suffix if the label was taken.
func (t *thread) adopt(sub *thread) {
	t.moments = append(t.moments, moment{subagent: sub})
	if len(t.steps) == 0 {
		return
	}
	parents := slices.DeleteFunc(slices.Clone(t.steps[len(t.steps)-1].calls), func(c *call) bool {
		return c.Name != "spawn_agent" || c.subagent != nil || !c.started || !strings.HasPrefix(sub.label, labelOf(c))
	})
	if len(parents) > 0 {
		slices.MaxFunc(parents, func(a, b *call) int {
			return cmp.Compare(len(labelOf(a)), len(labelOf(b)))
		}).subagent = sub
	}
}

// labelOf returns the start of a spawn_agent call's label, since a thread keeps no more of a long one.
func labelOf(c *call) string {
	return strings.TrimSuffix(head(subject(c.Name, c.Arguments), 40), "…")
}

// toolTime is how long a step's calls took after its reply. Calls overlap, so their durations don't add up.
func (m moment) toolTime() int64 {
	var wall, sum int64
	for _, c := range m.calls {
		if c.result != nil {
			wall, sum = max(wall, c.ended.Sub(m.Time).Milliseconds()), sum+c.result.DurationMS
		}
	}
	return min(wall, sum) // a result written on resume may be days later
}

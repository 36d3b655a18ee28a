// Package agent is the conversation with a model: threads, their turn loop,
// retries and fallbacks, compaction, and the tools that steer a thread.
//
// A thread's history is a fold over its events. The loop changes it only by
// recording one, so a resumed run rebuilds the very same requests.
package agent

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"agentrun/agent/model"
	"agentrun/internal/event"
	"agentrun/internal/spool"
	"agentrun/tools"
)

// Config is fixed for a run, but its functions are called again before each request.
type Config struct {
	RunID  string
	Models []*model.Model // the first, then its fallbacks
	// Prefer may name one of Models. Each time its answer changes, that model takes over.
	Prefer     func() string
	Summarizer *model.Model // for compaction; nil for the model in use
	Threshold  float64      // the share of the context window at which to compact

	Briefing Briefing
	Tools    func(context.Context) []tools.Tool
	// Withheld finds a tool that is not on offer because the policy denies it.
	// Running it tells the model, and the log, which rule that is.
	Withheld     func(name string) (tools.Tool, bool)
	Subagents    bool
	OutputSchema json.RawMessage

	// Checks runs the task's visible checks on the work as it stands, for a model that goes in circles.
	// It returns the output of those that fail, or "" if all pass. It is nil if the task has none.
	Checks func(context.Context) (failures string, err error)

	Limits  Limits
	Pool    *Pool // nil if the run shares nothing with others
	Outputs *spool.Store
	// Steering passes take each message that a person has sent since the last call.
	Steering func(take func(message string))
}

// Limits are checked before each request. Zero is no limit.
type Limits struct {
	Steps   int // for each prompt, subagents included
	Tokens  int
	CostUSD float64
	Time    time.Duration // the context's deadline enforces it; this is for the warning before
}

// Agent is the main thread, and what it shares with its subagents.
type Agent struct {
	cfg    Config
	models modelChain
	budget budget
	main   *thread
	// windows has the context window of each *model.Model that has found a request too long.
	windows sync.Map

	mu     sync.Mutex
	labels map[string]bool // of the subagents so far
	cutOff []*thread       // subagents that a crash left with open calls
}

// New returns an agent that goes on from the past events, of which a new run has none.
func New(cfg Config, past []event.Event) *Agent {
	if cfg.Pool == nil {
		cfg.Pool = NewPool(0, 0)
	}
	a := &Agent{
		cfg:    cfg,
		models: modelChain{models: cfg.Models, prefer: cfg.Prefer},
		budget: budget{limits: cfg.Limits, parent: &cfg.Pool.budget},
		labels: map[string]bool{},
	}
	a.main = &thread{agent: a}

	threads := map[string]*thread{"": a.main}
	for _, e := range past {
		if threads[e.Thread] == nil {
			threads[e.Thread] = &thread{agent: a, label: e.Thread}
			a.labels[e.Thread] = true
			a.cutOff = append(a.cutOff, threads[e.Thread])
		}
		threads[e.Thread].history.apply(e)
		a.budget.apply(e, spending{})
		if reply, ok := e.Data.(*event.AssistantMessage); ok {
			a.models.choose(reply.Model)
		}
	}
	return a
}

// Recover gives a result to each call that a crash cut off, and runs the calls
// of that reply that had not begun. effects tells what the cut-off call changed.
func (a *Agent) Recover(ctx context.Context, effects string) error {
	for _, sub := range a.cutOff {
		sub.closeCalls(event.WithThread(ctx, sub.label), func(openCall) bool { return true }, interrupted)
	}
	a.cutOff = nil
	a.main.closeCalls(ctx, func(c openCall) bool { return c.started }, interrupted+effects)
	a.main.closeCalls(ctx, func(c openCall) bool { return c.stale }, notRun)
	if len(a.main.history.open) == 0 {
		return nil
	}
	return a.main.runCalls(ctx, newCallGroup(ctx, a.main.toolbox(ctx)))
}

// Say adds a message to the main thread.
func (a *Agent) Say(ctx context.Context, message event.UserMessage) { a.main.say(ctx, message) }

// Turn lets the model work until it stops calling tools, and returns its last
// words. Its error is an *event.Ending, or the context's.
func (a *Agent) Turn(ctx context.Context) (string, error) { return a.main.turn(ctx) }

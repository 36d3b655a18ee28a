package agent

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"agentrun/agent/model"
	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/tools"
	"agentrun/tools/workspace"
)

// maxParallel is how many calls of one reply run at once.
const maxParallel = 8

// callGroup runs the calls of one reply. Those that change nothing run side by
// side. One that can change files runs alone, after all before it.
type callGroup struct {
	box    toolbox
	ctx    context.Context // of the early reads
	cancel context.CancelFunc
	slots  chan struct{}

	early  []*call // the reply's first calls, if they are local reads
	closed bool    // a call that must wait has come, so later ones wait too
	done   []*call
}

// call is a tool call under way.
type call struct {
	event.ToolCall
	ended  chan struct{}
	held   []event.Data // an early read's events, until its reply is known to be whole
	result tools.Result
	err    error
	took   time.Duration
	// markSeen makes what it has read count as seen, which is so once the model gets to answer its result.
	markSeen func()
}

func newCallGroup(ctx context.Context, box toolbox) *callGroup {
	b := &callGroup{box: box, slots: make(chan struct{}, maxParallel)}
	b.ctx, b.cancel = context.WithCancel(ctx)
	return b
}

// startEarly starts a call while its reply still streams, if that is harmless.
func (b *callGroup) startEarly(request event.ToolCall) {
	b.closed = b.closed || b.box.access(request) != tools.Reads
	if b.closed {
		return
	}
	c := &call{ToolCall: request, ended: make(chan struct{})}
	b.early = append(b.early, c)
	go b.run(event.WithSink(b.ctx, func(e event.Event) { c.held = append(c.held, e.Data) }), c)
}

// drop stops the early reads that nobody has asked for.
func (b *callGroup) drop() {
	if b == nil {
		return
	}
	b.cancel()
	for _, c := range b.early {
		<-c.ended
	}
}

func (b *callGroup) run(ctx context.Context, c *call) {
	defer close(c.ended)
	ctx, c.markSeen = workspace.HoldReads(ctx)
	b.slots <- struct{}{}
	defer func() { <-b.slots }()
	c.err = ctx.Err()
	if c.err != nil {
		return
	}
	began := time.Now()
	defer func() {
		c.took = time.Since(began)
		// A bug in one tool must not cost the run its patch.
		if cause := recover(); cause != nil {
			c.err = reason.InternalError.End("%s crashed: %v", c.Name, cause)
		}
	}()
	c.result, c.err = b.box.find(c.Name).Run(ctx, c.Arguments)
}

// runCalls gives each open call exactly one result, in order.
func (t *thread) runCalls(ctx context.Context, b *callGroup) error {
	defer b.drop()
	var running []*call
	var failure error
	collect := func() {
		for _, c := range running {
			<-c.ended
			failure = cmp.Or(failure, t.recordResult(ctx, c))
		}
		b.done, running = append(b.done, running...), nil
	}

	for i, open := range slices.Clone(t.history.open) {
		alone := b.box.access(open.ToolCall) == tools.Changes
		if alone {
			collect()
		}
		if failure != nil || ctx.Err() != nil || t.history.state != asking {
			break
		}
		callCtx := event.WithCall(ctx, open.ID, open.Name)
		t.record(callCtx, &event.ToolStarted{Arguments: open.Arguments})
		if i < len(b.early) && b.early[i].ToolCall == open.ToolCall {
			running = append(running, b.early[i])
			continue
		}
		c := &call{ToolCall: open.ToolCall, ended: make(chan struct{})}
		running = append(running, c)
		go b.run(callCtx, c)
		if alone {
			collect()
		}
	}
	collect()
	for _, c := range b.done {
		c.markSeen()
	}
	t.closeCalls(ctx, func(openCall) bool { return true }, notRun)
	if err := cmp.Or(failure, ctx.Err()); err != nil {
		return err
	}
	t.giveRules(ctx, b.done)
	return nil
}

// giveRules tells the model of the rules for the files that it has come to, unless its history still has them.
func (t *thread) giveRules(ctx context.Context, calls []*call) {
	rulesFor := t.agent.cfg.Briefing.RulesFor
	if rulesFor == nil || t.history.state != asking {
		return
	}
	for _, c := range calls {
		for _, rules := range rulesFor(c.Arguments) {
			text := t.clean(rules)
			given := func(m model.Message) bool { return m.Role == model.User && m.Text == text }
			if !slices.ContainsFunc(t.history.messages, given) {
				t.notify(ctx, text)
			}
		}
	}
}

// recordResult returns the failure of the machinery that the call met, if any.
func (t *thread) recordResult(ctx context.Context, c *call) error {
	ctx = event.WithCall(ctx, c.ID, c.Name)
	for _, data := range c.held {
		event.Emit(ctx, data)
	}
	if ending, ok := errors.AsType[*event.Ending](c.err); ok {
		c.result = tools.Result{IsError: true, Text: interrupted + " The cause: " + ending.Reason}
	} else if c.err != nil {
		c.result = tools.Result{IsError: true, Text: interrupted}
	}
	if c.result.Whole {
		c.result.Text = t.clean(c.result.Text)
	} else {
		output, err := t.agent.cfg.Outputs.Fit(cmp.Or(c.result.Text, "(no output)"))
		if err != nil {
			event.Warn(ctx, "the whole output of %s was not kept: %v", c.Name, err)
		}
		c.result.Text, c.result.OutputFile = output.Text, cmp.Or(c.result.OutputFile, output.File)
	}
	t.record(ctx, &event.ToolFinished{
		Output: c.result.Text, IsError: c.result.IsError, Images: c.result.Images,
		OutputFile: c.result.OutputFile, DurationMS: c.took.Milliseconds(),
	})
	return c.err
}

// closeCalls answers the chosen open calls with an error, without running them.
func (t *thread) closeCalls(ctx context.Context, chosen func(openCall) bool, text string) {
	for _, open := range slices.Clone(t.history.open) {
		if chosen(open) {
			t.record(event.WithCall(ctx, open.ID, open.Name), &event.ToolFinished{Output: t.clean(text), IsError: true})
		}
	}
}

// fingerprint identifies a finished call with its result.
func (c *call) fingerprint() fingerprint { return fingerprintOf(c.Name, c.Arguments, c.output()) }

// output is the call's result without the name of the file that holds all of it, which differs each time.
func (c *call) output() string {
	if c.result.OutputFile == "" {
		return c.result.Text
	}
	return strings.ReplaceAll(c.result.Text, path.Base(c.result.OutputFile), "")
}

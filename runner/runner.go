// Package runner runs a task: it opens a workspace, lets a model work in it, checks the result, and writes
// the run folder. Start with [Run]. docs/go-api.md has a whole program.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"agentrun/agent"
	"agentrun/internal/diag"
	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/reason"
	"agentrun/internal/spelling"
	"agentrun/internal/spool"
	"agentrun/runner/internal/checkout"
	"agentrun/runner/internal/resume"
	"agentrun/runner/internal/statedir"
	"agentrun/runner/internal/verify"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
)

// Options are what a run takes beside its task. All may be left out.
type Options struct {
	Workspace string    // in place of the task's
	Out       string    // the run folder
	Org       *task.Org // an organisation's rules
	Replay    string    // a run folder whose replies stand in for the model
	Exclude   []string  // further folders that are no part of the workspace, such as a batch's
	Version   string    // of agentrun, for the log

	// Observe gets each event as it is logged, one at a time, and must not keep
	// line. It also gets each *event.Delta, and the events of attempts, with no line.
	Observe func(e event.Event, line []byte)
	// Debug gets diagnostics, as masked lines of JSON. Their fields may change with any version.
	Debug io.Writer
	// Deadline is told, before the first event, when limits.time will end the run.
	// The run can't end while Observe waits, so Observe must give up by then.
	Deadline func(time.Time)
	// Pool shares a budget, and a limit on concurrent requests, with other runs.
	Pool *agent.Pool
	// Prefer is asked before each request, and may name the one of the task's models that should get it.
	Prefer func() string

	Driver       Driver        // for a task with an agent
	Conversation *Conversation // for a run that answers a person's message
}

func (o Options) policyFile() string {
	if o.Org == nil {
		return ""
	}
	return o.Org.File
}

// Outcome is a run that has ended, however it ended.
type Outcome struct {
	Dir    string
	Result event.Result
}

// run is one part of a run. A part lasts from the run's start, or from a resume, to the next ending.
type run struct {
	*plan
	opts  Options
	id    string
	dir   string
	past  resume.Past
	moved bool // it goes on in a workspace that the user has named anew

	given *givenPatch // only for Check

	// Only if it is an attempt:
	parent *run // which makes it
	prompt event.UserMessage

	journal  *journal
	outputs  *spool.Store
	cleanups []func()

	locked   bool
	checkout *checkout.Checkout // nil until it is open
	prover   *verify.Prover
	proved   verify.Subject // by the last round of checks
	answer   string
	verified bool
	altered  []string // by the last round of checks
}

// Run runs the task. Cancel ctx with an *event.Ending as the cause to name the ending.
//
// An error means that no run started. It is an *event.Ending if the machine is
// at fault, and otherwise the task or the options are.
func Run(ctx context.Context, t *task.Task, opts Options) (Outcome, error) {
	p, err := newPlan(t, opts)
	if err = cmp.Or(checkAttempts(t, opts, Resumption{}), err); err != nil {
		return Outcome{}, err
	}
	r := &run{plan: p, opts: opts, id: runlog.NewID()}
	if opts.Conversation != nil {
		r.id = cmp.Or(opts.Conversation.RunID, r.id)
	}
	// If the folder can't be made, all that has this id is deleted.
	if !statedir.IsID(r.id) || fspath.Exists(filepath.Join(statedir.Runs(), r.id)) {
		return Outcome{}, usageError(fmt.Sprintf("%q can't be the id of a new run", r.id), "take one from runlog.NewID")
	}
	return r.start(ctx, t, event.RunStarted{Model: p.modelID(), Scripted: p.scripted, Replay: opts.Replay})
}

// start makes a new run's folder, completes its first event, and runs it. t is the task as the caller gave it.
func (r *run) start(ctx context.Context, t *task.Task, first event.RunStarted) (Outcome, error) {
	resolved, err := r.storedTask(t)
	if err != nil {
		return Outcome{}, err
	}
	log, err := r.createFolder()
	if err != nil {
		return Outcome{}, err
	}
	first.RunID, first.Agentrun, first.Name = r.id, r.opts.Version, t.Name
	first.Workspace, first.Isolated, first.PolicyFile = r.Workspace, r.Isolated(), r.opts.policyFile()
	first.Task, first.TaskSHA256 = resolved, r.digest(t)
	return r.runToEnd(ctx, log, &first), nil
}

func (r *run) createFolder() (log *runlog.Log, err error) {
	dir := cmp.Or(r.opts.Out, filepath.Join(statedir.Runs(), r.id))
	if r.dir, err = fspath.Real(dir); err != nil {
		return nil, err
	}
	if fspath.Inside(r.dir, r.Workspace) {
		return nil, usageError("the run folder "+dir+" would hold the workspace", "give --out a folder of its own")
	}
	// Being listed is a convenience, so with --out the run goes on without it.
	// It comes first, so that a run killed at any later moment can be found.
	_ = runlog.Register(r.id, r.dir, r.opts.Out != "")
	log, err = runlog.Create(r.dir, r.Mask)
	if err != nil {
		_ = runlog.Remove(r.id)
	}
	if errors.Is(err, syscall.ENOTEMPTY) {
		return nil, usageError(dir+" is not empty", "give --out a new folder, or continue the run in it with agentrun resume")
	} else if err != nil {
		return nil, reason.RunFolder.Wrap(fmt.Errorf("make the run folder: %w", err)).
			WithHint("name a writable folder with --out")
	}
	return log, nil
}

// runToEnd takes the run from its first event to its artifacts. Every ending goes through here.
func (r *run) runToEnd(ctx context.Context, log *runlog.Log, first event.Data) Outcome {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	limit := r.Task.Limits.Time.Duration
	ctx, cancel := context.WithTimeoutCause(ctx, limit-r.past.Elapsed,
		reason.MaxTime.End("the run has taken the %s of limits.time", limit).
			WithHint("resume the run with a higher --max-time"))
	defer cancel()
	if r.opts.Deadline != nil {
		r.opts.Deadline(time.Now().Add(limit - r.past.Elapsed))
	}

	r.journal = &journal{log: log, tally: r.past.Tally, observe: r.opts.Observe, stop: stop, stopCause: r.stopCause}
	r.outputs = &spool.Store{Dir: filepath.Join(r.dir, runlog.OutputsDir), Mask: r.Mask}
	ctx = diag.With(ctx, r.opts.Debug, r.Mask, r.id)
	ctx = event.WithSink(ctx, r.journal.recorder(ctx))
	event.Emit(ctx, first)
	for _, warning := range r.warnings {
		event.Warn(ctx, "%s", warning)
	}
	work := r.work
	if r.given != nil {
		work = r.checkGiven
	}
	return r.finish(ctx, catchPanic(func() error { return work(ctx) }))
}

// work is the order of a run. Its error is the ending, and nil is success.
func (r *run) work(ctx context.Context) error {
	if err := r.openCheckout(ctx); err != nil {
		return err
	}
	cutOff, err := r.recoverEarlierPart(ctx)
	if err != nil {
		return err
	}
	if err := r.checkout.Reinstall(ctx); err != nil {
		return err
	}
	if err := r.prepare(ctx); err != nil {
		return err
	}

	var opening []event.UserMessage
	if !r.past.Prompted && r.parent != nil {
		opening = append(opening, r.prompt)
	} else if !r.past.Prompted {
		failures, done, err := r.trySkipIf(ctx)
		if done || err != nil {
			return err
		}
		if err := r.runBaseline(ctx); err != nil {
			return err
		}
		prompt, err := r.firstMessage(ctx, failures)
		if err != nil {
			return err
		}
		opening = append(opening, prompt)
	}
	if len(r.past.Undone) > 0 {
		text := "While you were stopped, your work was rolled back. " +
			"These files are as they were earlier, so look at them again: " + spelling.List(r.past.Undone)
		opening = append(opening, event.UserMessage{Kind: event.Notice, Code: event.RolledBack, Text: text})
	}
	if r.past.FollowUp != "" {
		opening = append(opening, event.UserMessage{Kind: event.Prompt, Text: r.past.FollowUp})
	}
	r.opts.Conversation.attach(ctx, opening)

	if err := r.checkout.Seal(ctx); err != nil {
		return err
	}
	if r.Task.Attempts.Total() > 0 {
		return r.makeAttempts(ctx, opening)
	}
	worker, err := r.newWorker(ctx)
	if err != nil {
		return err
	}
	if err := worker.Recover(ctx, cutOff); err != nil {
		return err
	}
	for _, message := range opening {
		worker.Say(ctx, message)
	}
	return r.converse(ctx, worker)
}

// stopCause returns the ending for an event that the task doesn't allow, or nil.
func (r *run) stopCause(e event.Event) error {
	switch data := e.Data.(type) {
	case *event.Permission:
		if !data.Allowed && r.Task.Policy.OnDeny == "fail" {
			return reason.Denied.End("%s of %q was denied by %s, and on_deny is fail", data.Kind, data.Subject, data.Rule)
		}
	case *event.Checkpoint:
		return r.checkSize()
	}
	return nil
}

// onFinish registers a clean-up. They run last first.
func (r *run) onFinish(cleanup func()) { r.cleanups = append(r.cleanups, cleanup) }

func (r *run) cleanUp() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
	r.cleanups = nil
}

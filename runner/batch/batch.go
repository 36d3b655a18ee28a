// Package batch runs one task for many items, each as an isolated run.
package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"agentrun/agent"
	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/reason"
	"agentrun/runner"
	"agentrun/runner/internal/checkout"
	"agentrun/runner/internal/failure"
	"agentrun/runner/internal/flock"
	"agentrun/runner/report"
	"agentrun/runner/task"
)

// Config describes a batch.
type Config struct {
	Task  *task.Template
	Bind  task.Options   // the flags, for every item
	Run   runner.Options // for every item; Out is the batch's folder
	Items string         // the items file

	IgnoreColumns []string
	SWEBench      bool // the rows are SWE-bench's, and predictions are wanted
	// Accept may refuse an item's task, before anything runs.
	Accept func(*task.Task) error

	Shard       Shard   // zero: all the items
	Jobs        int     // items at a time; zero is one
	MaxRequests int     // model requests at a time; zero is no limit
	MaxCostUSD  float64 // for all that the shard's items have ever spent in the folder; zero is no limit

	Refresh bool                   // also run the items that passed on a base, or under a task, that has since changed
	Publish *runner.PublishOptions // if set, every item is published once the runs have ended

	Progress *report.BatchProgress // nil shows nothing
}

type batch struct {
	Config
	folder      folder
	budgetSpent atomic.Bool // no further item starts
}

func newBatch(cfg Config) *batch {
	cfg.Shard, cfg.Jobs = cmp.Or(cfg.Shard, Shard{1, 1}), max(cfg.Jobs, 1)
	if cfg.Progress == nil {
		cfg.Progress = report.NewBatchProgress(io.Discard, report.ProgressOptions{})
		cfg.Progress.Finish(nil) // from now on it ignores all that it is told
	}
	return &batch{Config: cfg}
}

// job is an item that has to run.
type job struct {
	item
	resume bool
	report *report.Item // where its outcome goes
}

// Run runs the shard's items that haven't exited 0, and returns how each of its items stands.
//
// If it returns an error and no items, nothing ran, and the error is of the kinds that runner.Run returns.
func Run(ctx context.Context, cfg Config) ([]report.Item, error) {
	b := newBatch(cfg)
	name, items, err := b.readItems()
	if err != nil {
		return nil, err
	}
	return b.run(ctx, name, items)
}

// run runs the shard's part of the items. It refuses a folder that a task of another name has used.
func (b *batch) run(ctx context.Context, name string, items []item) ([]report.Item, error) {
	items = b.Shard.pick(items)
	own := manifest{Task: name, Shard: b.Shard}
	for _, it := range items {
		own.Items = append(own.Items, listed{it.id, it.position, it.entry.Variant})
	}
	if err := b.findFolder(items); err != nil {
		return nil, err
	}
	if err := b.checkReady(items); err != nil {
		return nil, err
	}
	if b.Publish != nil {
		if err := b.checkDestinations(items); err != nil {
			return nil, err
		}
	}
	lock, err := b.folder.claim(own)
	if err != nil {
		return nil, folderError(err)
	}
	defer flock.Release(lock) //nolint:errcheck // nothing was written to it

	outcomes := make([]report.Item, len(items))
	jobs, err := b.plan(ctx, items, outcomes)
	if err != nil {
		return nil, folderError(err)
	}
	spent := b.folder.spent(b.Shard)
	b.Run.Pool = agent.NewPool(b.MaxRequests, b.MaxCostUSD)
	b.Run.Pool.Charge(spent)
	b.budgetSpent.Store(b.MaxCostUSD > 0 && spent >= b.MaxCostUSD)
	earlier := len(items) - len(jobs)
	if earlier > 0 && items[0].evaluated() { // Begin would say that they passed
		b.Progress.Note(fmt.Sprintf("runs that were scored earlier: %d", earlier))
		b.Progress.Begin(len(jobs), 0, spent)
	} else {
		b.Progress.Begin(len(items), earlier, spent)
	}

	b.fitJobs(jobs)
	var workers errgroup.Group
	workers.SetLimit(b.Jobs)
	for _, j := range jobs {
		workers.Go(func() error {
			if ctx.Err() == nil {
				b.work(ctx, j)
			}
			return nil
		})
	}
	_ = workers.Wait() // a failure is its item's outcome
	for i, it := range items {
		outcomes[i].Variant = it.entry.Variant
	}
	checkout.TrimKeptCopies()
	predictions := b.SWEBench || fspath.Exists(b.folder.path(predictionsFile)) // an old one must not stay
	err = b.folder.rewrite(nil, predictions, b.Progress.Note)
	if b.Publish != nil {
		b.publish(ctx, items, func(i int, published []report.Published) {
			outcomes[i].Published = published
			b.Progress.Published(i+1, published)
		})
	}
	return outcomes, folderError(err)
}

// readItems checks the whole file, so that every shard refuses it or none does.
func (b *batch) readItems() (taskName string, items []item, err error) {
	// A fault of the task or a flag is told once, and not for each row.
	unbound := b.Bind
	unbound.Unbound, unbound.Publishing = true, false
	t, err := b.Task.Bind(unbound)
	if err != nil {
		return "", nil, err
	}
	if b.Accept != nil && !strings.Contains(t.Model.Name, "{{") {
		if err := b.Accept(t); err != nil {
			return "", nil, err
		}
	}
	list := newItemList(&b.Config)
	list.Read()
	if err := list.err(); err != nil {
		return "", nil, err
	}
	for _, note := range list.Notes {
		b.Progress.Note(note)
	}
	if len(list.unused) > 0 {
		b.Progress.Note("the task has no variable for these columns: " + strings.Join(list.unused, ", "))
	}
	return t.Name, list.items, nil
}

func (b *batch) findFolder(items []item) error {
	dir, err := fspath.Real(b.Run.Out)
	if err != nil {
		return err
	}
	b.folder, b.Run.Exclude = folder(dir), append(slices.Clone(b.Run.Exclude), dir)
	for _, it := range items {
		// Otherwise the items' folders would be copied into each other's workspaces.
		if t, err := b.bind(it); err == nil && t.Workspace.Repo == "" {
			workspace, _ := fspath.Real(cmp.Or(b.Run.Workspace, t.Workspace.Path))
			if workspace == dir {
				return usage(ownFolderHint, "--out names the workspace itself")
			}
		}
	}
	return b.folder.checkFree(items)
}

// checkReady finds what would keep every item from starting, such as a missing key.
func (b *batch) checkReady(items []item) error {
	opts := b.Run
	opts.Workspace = cmp.Or(opts.Workspace, ".") // a workspace that is missing is one item's failure
	checked := map[string]bool{}
	for _, it := range items {
		if checked[it.entry.Variant] || it.entry.Patch != nil || !b.Refresh && it.isDone(b.folder.item(it.id).Result) {
			continue
		}
		checked[it.entry.Variant] = true
		t, err := b.bind(it)
		if err != nil {
			return err
		}
		if err := runner.Ready(t, opts); err != nil {
			return err
		}
	}
	return nil
}

// plan finds the items that have to run, and fills in how every item stands.
func (b *batch) plan(ctx context.Context, items []item, outcomes []report.Item) ([]job, error) {
	states, changes := b.standings(ctx, items)
	var jobs []job
	pending := map[string]bool{}
	for i, it := range items {
		state := states[i]
		if changes[i] != "" && b.Refresh {
			state = outdated
		}
		if state == outdated { // It moves now, or it would look like a result if the batch stopped early.
			b.Progress.Note(it.id + " runs again, as " + changes[i])
			if err := b.folder.setAside(it.id); err != nil {
				return nil, err
			}
		}
		if state != done {
			_ = os.Remove(b.folder.path(notePath(unstartedDir, it.id)))
			jobs = append(jobs, job{it, state == toResume, &outcomes[i]})
			pending[it.id] = true
		}
		outcomes[i] = b.folder.item(it.id)
		if state == done && changes[i] != "" {
			outcomes[i].Stale = changes[i]
			b.Progress.Stale(outcomes[i])
		}
	}
	return jobs, b.folder.rewrite(pending, false, nil)
}

// work takes one item to its ending. Whatever goes wrong is that item's outcome.
func (b *batch) work(ctx context.Context, j job) {
	b.Progress.Started(j.id)
	outcome, err := b.runItem(ctx, j)
	var unsaved error
	if err != nil {
		outcome.Result = notStarted(err)
		unsaved = writeNote(b.folder, unstartedDir, j.id, outcome.Result)
	}
	if outcome.Result.ReasonCode == reason.MaxBatchCost.Code {
		b.budgetSpent.Store(true)
	}
	*j.report = b.folder.withDetails(report.Item{ID: j.id, Dir: outcome.Dir, Result: outcome.Result})
	if err := errors.Join(unsaved, b.folder.appendResult(*j.report)); err != nil {
		b.Progress.Note(fmt.Sprintf("can't record the result of %s: %v", j.id, err))
	}
	b.Progress.Ended(*j.report)
}

// runItem resumes the item's run, or starts a new one.
func (b *batch) runItem(ctx context.Context, j job) (runner.Outcome, error) {
	if b.budgetSpent.Load() {
		return runner.Outcome{}, reason.MaxBatchCost.End("not started: the batch's $%g is spent", b.MaxCostUSD).
			WithHint("run the batch again with a higher --max-cost-usd")
	}
	t, err := b.bind(j.item)
	if err != nil {
		return runner.Outcome{}, err
	}
	opts := b.Run
	opts.Observe = func(e event.Event, _ []byte) { b.Progress.Event(j.id, e) }
	if j.resume {
		// The run goes on under the present task and flags, and the workspace may have moved.
		opts.Out, opts.Workspace = "", cmp.Or(opts.Workspace, t.Workspace.Path, ".")
		outcome, err := runner.Resume(ctx, b.folder.path(j.id), runner.Resumption{Adjust: func(stored *task.Task) error {
			*stored = *t
			return nil
		}}, opts)
		code := outcome.Result.ReasonCode
		if reason.Denied.Is(err) { // the policy no longer allows what the run has changed
			outcome.Result = failure.Result(err)
		} else if code != reason.BaseChanged.Code && code != reason.Conflict.Code || ctx.Err() != nil {
			return outcome, err
		}
		b.Progress.Note(j.id + " starts again: " + outcome.Result.Reason)
	}
	if err := b.folder.setAside(j.id); err != nil {
		return runner.Outcome{}, folderError(err)
	}
	opts.Out, opts.Workspace = b.folder.path(j.id), b.Run.Workspace
	if j.entry.Patch != nil {
		return runner.Check(ctx, t, j.entry.Patch, opts)
	}
	return runner.Run(ctx, t, opts)
}

// notStarted is the result of an item whose run never began.
func notStarted(err error) event.Result {
	result := failure.Result(err)
	result.ReasonCode = cmp.Or(result.ReasonCode, reason.NotStarted.Code)
	result.Changes, result.Checks, result.Denials = []event.Change{}, []event.CheckResult{}, []event.Denial{}
	result.Sandbox.NotEnforced = []string{}
	return result
}

func usage(hint, format string, args ...any) error {
	return &runner.UsageError{Message: fmt.Sprintf(format, args...), Hint: hint}
}

// folderError gives an error of the batch's folder a reason code, unless it has one or is the user's mistake.
func folderError(err error) error {
	_, named := errors.AsType[*event.Ending](err)
	_, mistake := errors.AsType[*runner.UsageError](err)
	if err == nil || named || mistake {
		return err
	}
	return reason.BatchFolder.End("%v", err).WithHint("--out must name a folder that can be written")
}

package batch

import (
	"cmp"
	"context"
	"fmt"
	"path"

	"agentrun/internal/fspath"
	"agentrun/internal/reason"
	"agentrun/runner"
	"agentrun/runner/report"
	"agentrun/runner/runlog"
)

// Publish publishes the runs in the batch's folder, and passes each item's outcomes to done. Where they
// go comes from the task and the items file, never from the folder. cfg.Publish must be set.
func Publish(ctx context.Context, cfg Config, done func([]report.Published)) error {
	b := newBatch(cfg)
	_, items, err := b.readItems()
	if err != nil {
		return err
	}
	items = b.Shard.pick(items)
	dir, err := fspath.Real(b.Run.Out)
	if err != nil {
		return err
	}
	b.folder = folder(dir)
	if err := b.checkDestinations(items); err != nil {
		return err
	}
	b.publish(ctx, items, func(_ int, outcomes []report.Published) { done(outcomes) })
	return context.Cause(ctx)
}

func (b *batch) publisher(it item) (*runner.Publisher, error) {
	t, err := b.bind(it)
	if err != nil {
		return nil, err
	}
	return runner.NewPublisher(t, it.id, *b.Publish, b.Run)
}

// checkDestinations finds a missing token, or two items that would overwrite each other, before anything is spent.
func (b *batch) checkDestinations(items []item) error {
	owners := map[string]string{}
	for _, it := range items {
		publisher, err := b.publisher(it)
		if err != nil {
			return fmt.Errorf("%s: %w", it.id, err)
		}
		branch := publisher.Branch()
		if other, taken := owners[branch]; taken && branch != "" {
			return usage("put a variable in publish.pull_request.branch, or leave that key out",
				"the items %s and %s would share the branch %s", other, it.id, branch)
		}
		owners[branch] = it.id
	}
	return nil
}

// publish takes one item at a time, since forges limit requests that come at once more harshly.
func (b *batch) publish(ctx context.Context, items []item, done func(index int, outcomes []report.Published)) {
	var unsaved error
	for i := 0; i < len(items) && ctx.Err() == nil; i++ {
		outcomes := b.publishItem(ctx, items[i])
		if outcomes[0].Kind == "pull_request" && ctx.Err() == nil {
			unsaved = cmp.Or(writeNote(b.folder, publishedDir, items[i].id, outcomes[0]), unsaved)
		}
		done(i, outcomes)
	}
	if unsaved != nil {
		b.Progress.Note("show will not know how the pull requests stand: " + unsaved.Error())
	}
}

func (b *batch) publishItem(ctx context.Context, it item) []report.Published {
	publisher, err := b.publisher(it)
	if err != nil { // its workspace has gone since it was checked
		return []report.Published{{
			ID: it.id, Action: "skipped", ReasonCode: reason.NotStarted.Code, Reason: err.Error(), ExitCode: 2,
		}}
	}
	dir := b.folder.path(it.id)
	if !fspath.Exists(path.Join(dir, runlog.ResultFile)) {
		return publisher.Skip("it has no finished run")
	}
	if _, stored, err := readStart(dir); err == nil && otherVars(stored.Vars, it.vars, it.vars) {
		return publisher.Skip("its run had other variables: run the batch again")
	}
	return publisher.Publish(ctx, dir)
}

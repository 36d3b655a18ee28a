package runner

import (
	"context"
	"os"
	"path/filepath"

	"agentrun/checkpoint"
	"agentrun/internal/diag"
	"agentrun/internal/secret"
	"agentrun/runner/internal/publish"
	"agentrun/runner/report"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
)

// maxPublishedLog is the largest log that is read for a pull request's text, which can do without.
const maxPublishedLog = 256 << 20

// PublishOptions say how runs are published. All may be left out.
type PublishOptions struct {
	DryRun      bool         // look, and change nothing
	AllowFailed bool         // open a draft for the patch of a run that didn't exit 0
	Notify      func(string) // is told of each wait for the forge, and of each warning
}

// Publisher takes the runs of a task to its forge. It trusts nothing in a run folder, and runs nothing.
type Publisher struct {
	publisher *publish.Publisher
	opts      Options
	mask      *secret.Masker // of the forge's token
}

// NewPublisher settles where things go, and makes no request. item is a batch's item, or "".
func NewPublisher(t *task.Task, item string, how PublishOptions, opts Options) (*Publisher, error) {
	rules, err := newRules(t, opts)
	if err != nil {
		return nil, err
	}
	if how.Notify == nil {
		how.Notify = func(string) {}
	}
	publisher, err := publish.New(publish.Config{
		Task: t, Item: item, Workspace: rules.Workspace, DryRun: how.DryRun, AllowFailed: how.AllowFailed, Notify: how.Notify,
	})
	if err != nil {
		return nil, err
	}
	var tokens []secret.Secret
	for _, name := range t.TokenVariables() {
		tokens = append(tokens, secret.Secret{Name: name, Value: os.Getenv(name)})
	}
	mask, _ := secret.New(tokens...)
	return &Publisher{publisher, opts, mask}, nil
}

// Branch names the branch and the repository that a patch goes to, or is "" if the task has no pull request.
func (p *Publisher) Branch() string { return p.publisher.Branch() }

// Skip is the outcome for an item that has no run to publish.
func (p *Publisher) Skip(reason string) []report.Published { return p.publisher.Skip(reason) }

// Publish returns an outcome for each thing that the task publishes, up to the first that fails.
func (p *Publisher) Publish(ctx context.Context, dir string) []report.Published {
	ctx = diag.With(ctx, p.opts.Debug, p.mask, "")
	result, patch, err := readPatch(dir, true)
	if err != nil {
		return p.publisher.Refuse(err)
	}
	run := publish.Run{Result: result, Patch: patch}
	if info, err := os.Lstat(filepath.Join(dir, runlog.EventsFile)); err == nil && info.Size() <= maxPublishedLog {
		run.Events, _ = runlog.Read(dir)
	}
	run.Judge = func(ctx context.Context, files string) (*checkpoint.Plan, error) {
		t, opts := p.publisher.Task, p.opts
		if t.Workspace.Repo != "" { // there is no checkout, and the current folder is no part of the repository
			opts.Workspace = files
		}
		judge, err := NewJudge(ctx, t, opts, dir)
		if err != nil {
			return nil, err
		}
		defer judge.Close()
		return judge.judgePatch(patch, files)
	}
	return p.publisher.Publish(ctx, run)
}

package runner

import (
	"context"
	"strings"
	"sync"

	"agentrun/policy"
	"agentrun/runner/internal/checkout"
	"agentrun/runner/internal/statedir"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
)

// Judge decides as a run of the task would, on the real workspace, without acting.
type Judge struct {
	plan     *plan
	checkout *checkout.Checkout

	// For the sandbox, which it gets only if it needs one:
	ctx      context.Context
	confined sync.Once
	id       string
}

// NewJudge needs no key and no variables. runDir, if given, is protected as a run's own folder is.
func NewJudge(ctx context.Context, t *task.Task, opts Options, runDir string) (*Judge, error) {
	p, err := newRules(t, opts)
	if err != nil {
		return nil, err
	}
	observed, err := checkout.Observe(ctx, checkout.Spec{Rules: p.Rules, RunDir: runDir})
	if err != nil {
		return nil, err
	}
	return &Judge{plan: p, checkout: observed, ctx: ctx}, nil
}

// Action resolves a subject of the given kind: a path, a command line, a URL or server:tool.
func (j *Judge) Action(kind policy.Kind, subject string) (policy.Action, error) {
	// Where the scratch folder is depends on the backend, which is worth probing only for this.
	namesTmp := strings.Contains(strings.ReplaceAll(subject, j.checkout.Root, ""), "/tmp")
	if namesTmp || kind != policy.Terminal && strings.Contains(subject, "TMPDIR") {
		j.confined.Do(func() {
			j.id = runlog.NewID()
			_ = j.checkout.Confine(j.ctx, j.id) // with no sandbox, there is no scratch folder
		})
	}
	switch kind {
	case policy.Terminal:
		return j.checkout.Workspace.CommandAction(subject, j.checkout.Root), nil
	case policy.Fetch:
		return policy.Action{Kind: kind, URL: subject}, nil
	case policy.MCP:
		return policy.Action{Kind: kind, Tool: subject}, nil
	default:
		return j.checkout.Workspace.PathAction(kind, subject)
	}
}

// Decide judges an action.
func (j *Judge) Decide(action policy.Action) policy.Decision { return j.plan.Policy.Decide(action) }

// Close releases the Judge.
func (j *Judge) Close() {
	j.checkout.Close()
	if j.id != "" {
		_ = statedir.CleanUp(j.id) // runs prune gets whatever is left
	}
}

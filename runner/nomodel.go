package runner

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"

	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/runner/internal/checklist"
	"agentrun/runner/internal/statedir"
	"agentrun/runner/internal/verify"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
)

// givenPatch is what Check has in place of a worker's changes.
type givenPatch struct {
	patch   []byte // nil for the preflight
	judged  bool   // the policy allows it, so it goes into the run folder
	changes []event.Change
}

// Check is a run without a model, which leaves the workspace as setup and install leave it. With a nil patch it is
// the preflight: it runs the task's context and checks. Otherwise it judges and proves that patch, whoever made it.
// Its errors are as Run's.
func Check(ctx context.Context, t *task.Task, patch []byte, opts Options) (Outcome, error) {
	p, err := newRules(withoutWorker(t, patch != nil), opts)
	if err != nil {
		return Outcome{}, err
	}
	if err := p.findSecrets(t); err != nil {
		return Outcome{}, err
	}
	r := &run{plan: p, opts: opts, id: runlog.NewID(), given: &givenPatch{patch: patch}}
	return r.start(ctx, t, event.RunStarted{CheckOnly: true})
}

// withoutWorker leaves out what only serves the making of a patch, so that nothing needs its keys or its sandbox.
func withoutWorker(t *task.Task, hasPatch bool) *task.Task {
	reduced := *t
	reduced.Prepare, reduced.SkipIf, reduced.Finalize, reduced.OutputSchema = nil, nil, nil, nil
	reduced.Agent, reduced.MCP, reduced.LSP, reduced.WebSearch = nil, nil, nil, nil
	if hasPatch {
		reduced.Context = nil
	} else {
		reduced.Expect = "any"
	}
	if hasPatch && reduced.Verify == "workspace" { // that checks the folder as a model left it, and there is no model
		reduced.Verify = "auto"
	}
	return &reduced
}

// checkGiven is the order of a Check.
func (r *run) checkGiven(ctx context.Context) error {
	if err := r.openCheckout(ctx); err != nil {
		return err
	}
	if len(r.Task.Checks) == 0 {
		event.Warn(ctx, "the task has no checks, so nothing is proved")
	}
	subject, err := r.judgeGiven()
	if err != nil {
		return err
	}
	if err := r.checkout.Seal(ctx); err != nil {
		return err
	}
	if _, err := r.firstMessage(ctx, ""); err != nil {
		return err
	}
	if !subject.IsBaseline {
		if err := r.prover.RunBaseline(ctx); err != nil {
			return err
		}
	}
	verdict, err := r.prove(ctx, subject)
	if err != nil {
		return err
	}
	if r.given.patch == nil && reason.ChecksFailed.Is(verdict.Ending) {
		if len(checklist.OnBaseline(r.Task.Checks)) > 0 && verdict.Proof.Tests.Ran == 0 {
			return verdict.Ending.WithHint("no test ran: unless that is what the task is to fix, correct its checks or install")
		}
		return verdict.Ending.WithHint("if those failures are what the task is to fix, it is ready to run")
	}
	return r.conclude(ctx, verdict)
}

// judgeGiven holds the given patch to the policy and the limits, as if the run had made it.
func (r *run) judgeGiven() (verify.Subject, error) {
	patch := r.given.patch
	if patch == nil {
		return verify.Subject{IsBaseline: true}, nil
	}
	if secret, _ := r.Mask.Find(bytes.NewReader(patch)); secret != "" {
		return verify.Subject{}, refuse(reason.Denied, "it holds the value of %s", secret)
	}
	judge := &Judge{plan: r.plan, checkout: r.checkout}
	plan, err := judge.judgePatch(patch, r.checkout.Root)
	if reason.Conflict.Is(err) {
		const hint = "check out the commit that the patch was made from, without the patch; a diff needs its context lines"
		return verify.Subject{}, reason.Conflict.Wrap(err).WithHint(hint)
	} else if err != nil {
		return verify.Subject{}, err
	}
	r.given.judged, r.given.changes = true, plan.Changes()
	if len(patch) == 0 && r.expectsChange() {
		return verify.Subject{}, reason.NoChanges.End("expect is %s, and the patch is empty", r.Task.Expect)
	}
	edits, err := plan.Edits(filepath.Join(statedir.Private(r.id), "given"))
	if err != nil {
		return verify.Subject{}, reason.ApplyFailed.Wrap(fmt.Errorf("apply the patch: %w", err))
	}
	for i, edit := range edits {
		edits[i].Ignored = r.checkout.Tracker.Ignored(edit.Path, false)
	}
	return verify.Subject{Patch: edits, IsBaseline: len(edits) == 0}, nil
}

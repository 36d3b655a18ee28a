package runner

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"agentrun/checkpoint"
	"agentrun/internal/diag"
	"agentrun/internal/reason"
	"agentrun/runner/internal/checkout"
	"agentrun/runner/internal/flock"
	"agentrun/runner/internal/inbox"
	"agentrun/runner/internal/verify"
	"agentrun/runner/runlog"
	"agentrun/sandbox"
)

// openCheckout gives the run its place to work.
func (r *run) openCheckout(ctx context.Context) error {
	defer diag.Phase(ctx, "open")()
	_ = inbox.MoveBack(r.dir, r.id) // in case the run was killed while it was out
	if err := r.lock(); err != nil {
		return err
	}
	spec := checkout.Spec{
		Rules: r.Rules, RunID: r.id, RunDir: r.dir, Outputs: r.outputs,
		Past: r.past, Moved: r.moved, Attended: r.opts.Conversation != nil, LeaveNoTrace: r.given != nil,
		ProtectRunDir: r.protectRunFolder,
	}
	if r.parent != nil {
		spec.From = r.parent.checkout
	}
	opened, err := checkout.Open(ctx, spec)
	if err != nil {
		return err
	}
	r.checkout, r.prover = opened, verify.New(r.Task, opened, r.dir, r.past.Events)
	r.onFinish(opened.Close)
	if r.parent != nil {
		r.prover.TakeBaseline(r.parent.dir)
	}
	return nil
}

// lock lets one changing run at a time into a workspace.
func (r *run) lock() error {
	if r.locked || r.Isolated() || !r.ChangesFiles() || os.Getenv(heldWorkspaceVariable) == r.Workspace {
		return nil
	}
	release, err := lockWorkspace(r.Workspace, r.id)
	if err == nil {
		r.locked = true
		r.onFinish(release)
	}
	return err
}

func lockWorkspace(dir, holder string) (release func(), err error) {
	release, err = flock.Workspace(dir, checkpoint.RepoRoot(dir), holder)
	if _, ok := errors.AsType[*flock.HeldError](err); ok {
		return nil, reason.WorkspaceLocked.End("%v", err).WithHint("wait for it to end, or work on a copy with --isolate")
	} else if err != nil {
		return nil, reason.LockFailed.Wrap(err)
	}
	return release, nil
}

// protectRunFolder makes up for a sandbox that lets commands write the run folder. The patch is
// built from it, resume runs the setup that its log names, and its inbox speaks for the user.
func (r *run) protectRunFolder(box *sandbox.Sandbox) error {
	if !box.Exposes(r.dir) {
		return nil
	}
	if err := inbox.MoveOut(r.dir, r.id); err != nil {
		return err
	}
	r.onFinish(func() { _ = inbox.MoveBack(r.dir, r.id) })
	events, pending := filepath.Join(r.dir, runlog.EventsFile), filepath.Join(r.store(), "pending")
	mend := func() (mended []string, err error) {
		if r.checkout != nil {
			if changed, err := r.checkout.Tracker.MendPending(); err != nil {
				return nil, err
			} else if changed {
				mended = append(mended, pending)
			}
		}
		r.journal.mu.Lock()
		defer r.journal.mu.Unlock()
		changed, err := r.journal.log.Mend()
		if changed {
			mended = append(mended, events)
		}
		return mended, err
	}
	box.Watch(sandbox.Ward{Dir: r.dir, Busy: []string{events, pending, r.outputs.Dir}, Mend: mend})
	r.journal.mu.Lock()
	defer r.journal.mu.Unlock()
	return r.journal.log.Remember()
}

func (r *run) store() string { return filepath.Join(r.dir, runlog.CheckpointsDir) }

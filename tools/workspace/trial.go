package workspace

import (
	"context"
	"errors"
	"sync/atomic"

	"agentrun/internal/reason"
	"agentrun/sandbox"
)

// A Trial runs commands of the task's author without judging what they change. It can be had only
// where those changes don't last: inside WithTrial, or on an Overlay.
type Trial struct {
	w       *Workspace
	overlay Overlay
	closed  atomic.Bool
}

// Overlay takes the writes of a trial's commands, in place of the workspace.
type Overlay struct {
	Upper string                 // as sandbox.Command.Overlay
	Lacks func(path string) bool // true for a file of the workspace that the overlay doesn't show; may be nil
}

var errNoTrial = errors.New("a command's changes would be neither judged nor undone")

// WithTrial calls act, and then undoes whatever has changed. Some of that may be a person's work, so it is
// kept under Config.Reverted, and a warning says where. The Trial runs nothing once act has returned.
func (w *Workspace) WithTrial(ctx context.Context, act func(*Trial) error) error {
	_, err := w.runAction(ctx, trialLabel, keepNone, func() error {
		trial := &Trial{w: w}
		defer trial.closed.Store(true)
		return act(trial)
	})
	return err
}

// TrialOn returns a Trial whose commands see the workspace through the overlay.
func (w *Workspace) TrialOn(overlay Overlay) *Trial {
	trial := &Trial{w: w, overlay: overlay}
	trial.closed.Store(overlay.Upper == "")
	return trial
}

// Run runs a command in the sandbox.
func (t *Trial) Run(ctx context.Context, cmd Command) (Outcome, error) {
	if t.closed.Load() {
		return Outcome{}, errNoTrial
	}
	cmd.lacks = t.overlay.Lacks
	return t.w.run(ctx, cmd, sandbox.Command{Overlay: t.overlay.Upper})
}

// Probe runs a line of agentrun's own in the sandbox, with the workspace read-only.
func (w *Workspace) Probe(ctx context.Context, line string) (Outcome, error) {
	return w.run(ctx, Command{Line: line}, sandbox.Command{ReadOnlyWorkspace: true})
}

// Exclusively runs act while no action is under way, once the tracker has taken in other people's edits.
// Unlike WithTrial it watches nothing, so act must not change the workspace's watched files.
func (w *Workspace) Exclusively(ctx context.Context, act func() error) error {
	w.acting.Lock()
	defer w.acting.Unlock()
	if err := w.cfg.Tracker.Refresh(ctx); err != nil {
		return environmentError(ctx, reason.CheckpointFailed, err)
	}
	return act()
}

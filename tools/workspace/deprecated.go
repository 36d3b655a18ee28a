package workspace

import (
	"context"

	"agentrun/sandbox"
)

// Trial runs act, undoes whatever changed meanwhile, and returns the files that act changed or deleted.
//
// Deprecated: Use WithTrial.
func (w *Workspace) Trial(ctx context.Context, act func() error) (touched []string, err error) {
	effects, err := w.runAction(ctx, trialLabel, keepNone, act)
	for _, change := range effects.undone {
		if change.Status != "added" && !change.IsFolder() {
			touched = append(touched, change.Path)
		}
	}
	return touched, err
}

// Try runs a command whose changes are neither judged nor undone, unless the caller is inside Workspace.Trial.
//
// Deprecated: Use Trial.Run, which can't be called anywhere else.
func (w *Workspace) Try(ctx context.Context, cmd Command) (Outcome, error) {
	return w.run(ctx, cmd, sandbox.Command{})
}

// Saw notes that the model has read the whole file at File.Path, and its SHA-256.
//
// Deprecated: Use Showed.
func (w *Workspace) Saw(path string, sum [32]byte) { w.Showed(context.Background(), path, sum, nil) }

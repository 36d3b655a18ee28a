package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/internal/spelling"
)

// recoverEarlierPart brings the log, the checkpoints and the files into step, however
// the run's last part ended. It returns what to tell the model of a call that was cut off.
func (r *run) recoverEarlierPart(ctx context.Context) (effects string, err error) {
	if !r.past.HasBaseline {
		return "", nil
	}
	// Attempts start from what prepare left, so the patch that an earlier part took of one must go.
	if len(r.past.Prepared) < len(r.Task.Prepare) || r.Task.Attempts.Total() > 0 {
		return "", r.rewindPrepare(ctx)
	}
	call := r.past.LastCall
	ctx = event.WithCall(event.WithThread(ctx, call.Thread), call.CallID, call.Tool)
	unlogged, err := r.logLastCheckpoint(ctx)
	if err != nil {
		return "", reason.CheckpointFailed.Wrap(err)
	}
	found, err := r.checkout.Workspace.Recover(ctx)
	return describeEffects(slices.Concat(r.past.LastChanges, unlogged, found.Changes), found.Notes), err
}

// rewindPrepare undoes what an unfinished prepare command did, since it is about to run again.
func (r *run) rewindPrepare(ctx context.Context) error {
	to := "0"
	if n := len(r.past.Prepared); n > 0 {
		to = r.past.Prepared[n-1]
	}
	restored, conflicts, err := r.checkout.Tracker.Rollback(ctx, to)
	if len(restored) > 0 {
		event.Emit(ctx, &event.Rollback{To: to, Restored: restored, Conflicts: conflicts})
	}
	if err != nil {
		return reason.CheckpointFailed.Wrap(fmt.Errorf("undo an unfinished prepare command: %w", err))
	}
	if _, err := r.checkout.Workspace.Recover(ctx); err != nil { // it keeps what was undone, and says where
		return err
	}
	return r.checkout.LeftAlone(conflicts)
}

// logLastCheckpoint makes up for a kill between saving a checkpoint and logging it.
func (r *run) logLastCheckpoint(ctx context.Context) ([]event.Change, error) {
	if r.checkout.Tracker.Last() == cmp.Or(r.past.Checkpoint, "0") {
		return nil, nil
	}
	saved, err := checkpoint.List(r.store())
	if err != nil || len(saved) == 0 {
		return nil, err
	}
	last := saved[len(saved)-1]
	if strings.HasPrefix(last.Label, "rollback") {
		return nil, nil
	}
	event.Emit(ctx, &event.Checkpoint{ID: last.ID, Changes: last.Changes})
	return last.Changes, nil
}

func describeEffects(changes []event.Change, notes []string) string {
	var paths []string
	for _, change := range changes {
		path := fmt.Sprintf("%s (%s)", change.Path, change.Status)
		// Looking only among those that are listed keeps this from taking quadratic time.
		if !slices.Contains(paths[:min(len(paths), spelling.MaxListed)], path) {
			paths = append(paths, path)
		}
	}
	if len(paths) > 0 {
		notes = append([]string{"It had changed: " + spelling.List(paths)}, notes...)
	}
	return strings.Join(append([]string{""}, notes...), "\n")
}

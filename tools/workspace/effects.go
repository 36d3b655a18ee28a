package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/policy"
)

// An action's label is stored before it acts. After a crash it says how to settle what is found.
const (
	editLabel    = "edit"
	commandLabel = "command"
	trialLabel   = "trial"
)

// keep says which of an action's changes stay.
type keep int

const (
	keepAllowed keep = iota
	keepAllOrNone
	keepNone
)

const (
	maxNotes = 8
	// maxPasses bounds the rounds of putting back. One can uncover more, as when
	// a forbidden .gitignore was hiding files.
	maxPasses = 100
)

// Effects is what an action did to the workspace.
type Effects struct {
	Changes []event.Change // those that were kept
	Notes   []string       // for the model: what was put back, and why

	refused   []policy.Decision
	undone    []checkpoint.Change
	notUndone []string // paths that could not be put back, for want of a copy
}

// Watch runs act as one action, and judges whatever it changed.
func (w *Workspace) Watch(ctx context.Context, act func() error) (notes []string, err error) {
	effects, err := w.runAction(ctx, commandLabel, keepAllowed, func() error {
		defer w.cfg.Tracker.AcceptHead() // a server outside the sandbox may check out a branch
		return act()
	})
	return effects.Notes, err
}

// Recover settles the action that a crash cut short, if there was one.
func (w *Workspace) Recover(ctx context.Context) (Effects, error) {
	w.acting.Lock()
	defer w.acting.Unlock()
	switch label, ok := w.cfg.Tracker.Pending(); {
	case !ok:
		w.shelve(ctx, label, keepNone) // the crash may have come between undoing and shelving
		return Effects{}, nil
	case label == trialLabel:
		return w.finishAction(ctx, keepNone)
	default:
		return w.finishAction(ctx, keepAllowed)
	}
}

// runAction calls act between a checkpoint and the judging of what it changed. One action runs at a time.
func (w *Workspace) runAction(ctx context.Context, label string, mode keep, act func() error) (Effects, error) {
	w.acting.Lock()
	defer w.acting.Unlock()
	if err := w.beginAction(ctx, label); err != nil {
		return Effects{}, err
	}
	failure := act()
	if err := w.stopAtSwitch(); err != nil {
		// Most of what changed is the checkout's doing. Undoing or recording it would mix two branches.
		commitErr := w.cfg.Tracker.Disown(context.WithoutCancel(ctx))
		w.shelve(ctx, label, keepNone)
		return Effects{}, cmp.Or(environmentError(ctx, reason.CheckpointFailed, commitErr), err)
	}
	ending, _ := errors.AsType[*event.Ending](failure)
	full := ending != nil && ending.Code == reason.DiskFull.Code
	if full { // any of its files may be half written
		w.reserve.Release()
		mode = keepNone
	}
	if errors.Is(failure, errUndo) {
		mode, failure = keepNone, nil
	}
	effects, err := w.finishAction(ctx, mode)
	if full && len(effects.undone) > 0 {
		ending.Reason += "; the command's changes were undone"
	}
	return effects, cmp.Or(err, failure)
}

func (w *Workspace) beginAction(ctx context.Context, label string, paths ...string) error {
	if err := ctx.Err(); err != nil { // also when the log could not take the intent
		return err
	}
	if err := w.stopAtSwitch(); err != nil {
		return err
	}
	if info, err := os.Stat(w.cfg.Root); err == nil {
		w.rootMode = info.Mode()
	}
	return environmentError(ctx, reason.CheckpointFailed, w.cfg.Tracker.Begin(ctx, label, paths...))
}

// finishAction ends an action: it puts back what may not stay, and commits the rest.
func (w *Workspace) finishAction(ctx context.Context, mode keep) (effects Effects, err error) {
	ctx = context.WithoutCancel(ctx) // a cancelled action has effects too
	defer func() { err = environmentError(ctx, reason.CheckpointFailed, err) }()
	label, _ := w.cfg.Tracker.Pending()
	defer w.shelve(ctx, label, mode)
	if err := w.keepRootMode(ctx, &effects); err != nil {
		return effects, err
	}

	isNotUndone := func(c checkpoint.Change) bool { return slices.Contains(effects.notUndone, c.Path) }
	for range maxPasses {
		changes, err := w.cfg.Tracker.Changes(ctx)
		if err != nil {
			return effects, err
		}
		changes = slices.DeleteFunc(changes, isNotUndone)
		found := slices.Concat(w.cfg.Tracker.FolderModes(), changes)
		undo := found
		if mode != keepNone {
			undo, err = w.judge(ctx, found, &effects)
			if errors.Is(err, fs.ErrNotExist) { // someone has removed a file since the scan
				continue
			} else if err != nil {
				return effects, err
			}
			if mode == keepAllOrNone && len(undo) > 0 {
				undo = found
			}
		}
		if len(undo) == 0 {
			if err := w.commit(ctx, mode, changes, &effects); err != nil {
				return effects, err
			}
			return effects, reportUnkept(ctx, mode, changes, effects.notUndone)
		}
		undo = effects.onlyUndoable(undo)
		if err := w.cfg.Tracker.Undo(undo); err != nil {
			return effects, fmt.Errorf("put back a change: %w", err)
		}
		effects.undone = append(effects.undone, undo...)
	}
	return effects, errors.New("the workspace keeps changing while its files are put back")
}

// judge returns the changes that may not stay, and logs them.
func (w *Workspace) judge(
	ctx context.Context, changes []checkpoint.Change, effects *Effects,
) (forbidden []checkpoint.Change, err error) {
	for _, change := range changes {
		action, decision, err := w.decideChange(ctx, change)
		if err != nil {
			return nil, err
		}
		if decision.Allowed && w.discloses(change) {
			decision = denial(disclosureRule, change.Path,
				change.Path+" may not be read and is not in git, and a patch would show what it held")
		}
		secret, err := w.secretIn(change)
		if err != nil {
			return nil, err
		}
		switch {
		case secret != "":
			decision = secretDenial(change.Path, secret)
		case decision.Allowed:
			continue
		}
		forbidden = append(forbidden, change)
		if change.Unkept {
			event.Emit(ctx, permission(action, decision))
		} else {
			reverted(ctx, action, decision, effects)
		}
	}
	return forbidden, nil
}

// reverted reports a change that is put back.
func reverted(ctx context.Context, action policy.Action, decision policy.Decision, effects *Effects) {
	logged := permission(action, decision)
	logged.Reverted = true
	event.Emit(ctx, logged)
	switch effects.refused = append(effects.refused, decision); {
	case len(effects.refused) <= maxNotes:
		effects.Notes = append(effects.Notes, "The change to "+decision.Subject+" was undone: "+decision.Message)
	case len(effects.refused) == maxNotes+1:
		effects.Notes = append(effects.Notes, "More forbidden changes were undone.")
	}
}

// discloses reports whether the change would put into the patch what a private
// file held, such as the user's own .env. What the run itself wrote is not private.
func (w *Workspace) discloses(change checkpoint.Change) bool {
	if change.Status == "added" || change.Tracked || change.IsFolder() || !w.unreadable(change.Path) {
		return false
	}
	summary, _ := w.cfg.Tracker.Summary() // without it, the file counts as private
	return !slices.ContainsFunc(summary.Changes, func(c event.Change) bool { return c.Path == change.Path })
}

// secretIn names a secret that the change would bring into a patch: in its
// path, its new content, or the old lines around it.
func (w *Workspace) secretIn(change checkpoint.Change) (string, error) {
	mask := w.Masker()
	if mask.MaxLen() == 0 {
		return "", nil
	}
	if name, _ := mask.Find(strings.NewReader(change.Path)); name != "" {
		return name, nil
	}
	for _, open := range []func(checkpoint.Change) (io.ReadCloser, error){w.cfg.Tracker.OpenNew, w.cfg.Tracker.OpenOld} {
		content, err := open(change)
		if err != nil && change.Unpatchable != "" {
			continue // it won't be in the patch
		} else if err != nil {
			return "", err
		}
		name, err := mask.Find(content)
		err = errors.Join(err, content.Close())
		if name != "" || err != nil {
			return name, err
		}
	}
	return "", nil
}

func secretDenial(path, secret string) policy.Decision {
	return denial(secretRule, path, path+" holds the value of "+secret+", which must stay out of the patch")
}

func maskDenial(subject string) policy.Decision {
	return denial(secretRule, subject, "[secret:…] only stands for a value that you can't see, and neither may be "+
		"written. Leave that text as it is in the file, or refer to the environment variable by name")
}

func (w *Workspace) commit(ctx context.Context, mode keep, changes []checkpoint.Change, effects *Effects) error {
	id, stats, err := w.cfg.Tracker.Commit(changes)
	if err != nil || id == "" {
		return err
	}
	if mode == keepAllowed { // an edit has logged its writes already
		for _, change := range changes {
			_, _ = w.Permit(ctx, w.changeAction(change)) // allowed; logged for policy replay
		}
	}
	event.Emit(ctx, &event.Checkpoint{ID: id, Changes: stats})
	effects.Changes = stats

	w.mu.Lock()
	defer w.mu.Unlock()
	w.revision++
	for _, change := range changes {
		w.changed[change.Path] = latestChange{event.Change{Path: change.Path, Status: change.Status}, w.revision}
	}
	return nil
}

// Revision counts the checkpoints made through this Workspace.
func (w *Workspace) Revision() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.revision
}

// ChangedSince returns the latest change to each path that changed after the revision.
func (w *Workspace) ChangedSince(revision int) []event.Change {
	w.mu.Lock()
	defer w.mu.Unlock()
	var changes []event.Change
	for _, latest := range w.changed {
		if latest.revision > revision {
			changes = append(changes, latest.Change)
		}
	}
	slices.SortFunc(changes, func(a, b event.Change) int { return strings.Compare(a.Path, b.Path) })
	return changes
}

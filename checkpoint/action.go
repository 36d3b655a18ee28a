package checkpoint

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"agentrun/checkpoint/internal/store"
	"agentrun/checkpoint/internal/watch"
)

var errNoAction = errors.New("no action has begun")

// action is what a Tracker knows of one step of the run, from Begin to Commit.
type action struct {
	store.Intent
	elsewhere bool     // it was interrupted in another checkout, and left nothing in this one
	folders   []string // the folders that it made, removed or changed
	modes     []Change // the folders that stayed, with another mode
	ignored   []update // the ignored paths that it made

	overwritten map[string]bool // the paths that Rename or Remove has replaced or deleted
}

func newAction(intent store.Intent) *action {
	return &action{Intent: intent, overwritten: map[string]bool{}}
}

// Change is one path that an action changed.
type Change struct {
	Path        string
	Status      string // added, modified or deleted
	Tracked     bool   // in the user's index
	Unpatchable string // why a patch can't carry it, or ""
	Unkept      bool   // there is no copy of what it held, so Undo can't put that back

	before store.State
	after  entry
}

// Begin notes other people's edits, and saves the intent to change the paths: files or folders, or
// with none the whole tree. If the last action was never committed, its changes join the new one.
func (t *Tracker) Begin(ctx context.Context, label string, paths ...string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	paths = slices.Clone(paths)
	for i, path := range paths {
		if !filepath.IsLocal(path) || filepath.Clean(path) != path {
			return fmt.Errorf("%q is not a clean path within the workspace", path)
		}
		if filepath.Base(path) == ".gitignore" { // it may uncover what the run made beside it
			paths[i] = filepath.Dir(path)
		}
	}
	if err := t.needView(ctx); err != nil {
		return err
	}
	open := &pathSet{} // the paths of an action that was never committed
	if t.action != nil && !t.action.elsewhere {
		open = setOf(t.action.Paths)
		if open.whole {
			paths = nil
		} else if len(paths) > 0 {
			paths = slices.Concat(paths, t.action.Paths)
		}
	}
	if err := t.adopt(ctx, paths, open); err != nil {
		return err
	}
	if t.view.unsaved {
		if err := t.store.SetUnindexed(t.view.unindexed); err != nil {
			return err
		}
		t.view.unsaved = false
	}
	intent := store.Intent{Label: label, Paths: paths, Began: time.Now().UnixNano(), Workspace: identity(t.dir)}
	if err := t.store.SetPending(intent); err != nil {
		return err
	}
	t.action = newAction(intent)
	t.startHeartbeat()
	return nil
}

// adopt takes what has changed at the paths (with none, anywhere) into the view, as other people's work.
// It leaves out the open paths, whose changes belong to an action that was never committed.
func (t *Tracker) adopt(ctx context.Context, paths []string, open *pathSet) error {
	recordAsOthers := func(updates []update) error {
		return t.record(fromOthers, slices.DeleteFunc(updates, func(u update) bool {
			if !open.has(u.path) {
				return false
			}
			t.notified.add(u.path)
			return true
		}))
	}
	if open.whole {
		return nil
	}
	if outer := t.top.RulesAbove(t.top.above); !outer.Equal(t.outer) {
		t.outer, t.notified = outer, everything()
	}
	if len(paths) > 0 {
		updates, err := t.newScan(ctx, adopting).run(setOf(paths))
		if err != nil {
			return err
		}
		return recordAsOthers(updates)
	}
	if t.watcher == nil && t.view.size >= watchFrom {
		t.watcher, t.notified = watch.New(t.dir), everything()
	}
	// Even under FullScan only what was notified counts as others' work. Whatever else differs got past
	// the watcher in an earlier action, and is left for Changes to find.
	updates, err := t.scanNotified(ctx, adopting)
	if err != nil {
		return err
	}
	t.notified, t.reopened = &pathSet{}, false
	return recordAsOthers(updates)
}

// scanNotified scans the paths that may differ from the view. If it finds a new hard link it scans everything,
// since a write through that notifies nobody of the file's other names.
func (t *Tracker) scanNotified(ctx context.Context, purpose purpose) ([]update, error) {
	paths := t.maybeChanged()
	updates, err := t.newScan(ctx, purpose).run(paths)
	newlyLinked := func(u update) bool { return u.is(isLinked) && !t.view.linked[u.path] }
	if err != nil || paths.whole || !slices.ContainsFunc(updates, newlyLinked) {
		return updates, err
	}
	t.notified = everything()
	return t.newScan(ctx, purpose).run(t.notified)
}

// Pending tells of an action that was begun and never committed. After Reopen, go on with Changes
// and Commit as if it had just ended.
func (t *Tracker) Pending() (label string, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.action == nil {
		return "", false
	}
	return t.action.Label, true
}

// Changes returns what differs from Begin, sorted by path. It stores no content.
func (t *Tracker) Changes(ctx context.Context) ([]Change, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.changes(ctx)
}

func (t *Tracker) changes(ctx context.Context) ([]Change, error) {
	if t.action == nil {
		return nil, errNoAction
	}
	if t.action.elsewhere {
		return nil, nil
	}
	updates, err := t.compare(ctx)
	if err != nil {
		return nil, err
	}
	var changes []Change
	t.action.folders, t.action.modes, t.action.ignored = nil, nil, nil
	for _, u := range updates {
		old := t.view.at(u.path)
		if (old.isFolder() || u.isFolder()) && old.Mode != u.Mode {
			t.action.folders = append(t.action.folders, u.path)
		}
		c := Change{Path: u.path, before: fileState(old)}
		switch {
		case u.isFile():
			c.after = u.entry
		case u.is(isIgnored) && !old.Exists():
			u.flags |= isMade
			t.action.ignored = append(t.action.ignored, u)
		case u.is(isDotGit) && !old.Exists(): // a new repository is one change, whose content isn't kept
			c.after, c.after.Lost = u.entry, true
		case u.is(isClosed) && !old.is(isClosed): // so is a folder that can no longer be read
			c.after = u.entry
			if old.isFolder() {
				c.before = old.State
			}
		case old.isFolder() && u.isFolder() && old.Mode != u.Mode:
			t.action.modes = append(t.action.modes, Change{Path: u.path, Status: "modified", before: old.State, after: u.entry})
		}
		if c.before != c.after.State {
			c.Status, c.Tracked = status(c.before, c.after.State), t.Tracked(c.Path)
			atRisk := c.before.ID != c.after.ID && (c.before.Lost || c.before.Size > maxPatched)
			c.Unkept = atRisk && !t.hasCopy(c.Path, c.before)
			changes = append(changes, c)
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	attributes := sync.OnceValue(t.top.Attributes)
	for i, c := range changes {
		changes[i].Unpatchable = unpatchable(t.classify(c, attributes))
	}
	return changes, nil
}

// compare scans whatever the open action may have changed.
func (t *Tracker) compare(ctx context.Context) ([]update, error) {
	if len(t.action.Paths) > 0 {
		return t.newScan(ctx, comparing).run(setOf(t.action.Paths))
	}
	if !t.fullScan {
		return t.scanNotified(ctx, comparing)
	}
	t.fullScan = false
	updates, err := t.newScan(ctx, comparing).run(everything())
	// If nothing got past the watcher, the next scan can trust it again.
	differs := func(u update) bool {
		old := t.view.at(u.path)
		return u.State != old.State || u.flags&^isUnsure != old.flags&^isUnsure
	}
	if err != nil || slices.ContainsFunc(updates, differs) {
		t.notified = everything()
	}
	return updates, err
}

func status(before, after store.State) string {
	switch {
	case !before.Exists():
		return "added"
	case !after.Exists():
		return "deleted"
	}
	return "modified"
}

func readerOf(data []byte) io.ReadCloser { return io.NopCloser(bytes.NewReader(data)) }

// OpenOld reads what the path held at Begin. It is empty if that was nothing, could not be kept, or is
// too large for the store.
func (t *Tracker) OpenOld(c Change) (io.ReadCloser, error) {
	if c.before.Size > maxPatched {
		return readerOf(nil), nil
	}
	data, err := t.content(c.Path, c.before)
	if errors.Is(err, errLost) {
		return readerOf(nil), nil
	}
	return readerOf(data), err
}

// OpenNew reads what the path holds. A link's content is its target. It is empty for a deleted path,
// a folder and a file that can't be read, none of which reaches the store.
func (t *Tracker) OpenNew(c Change) (io.ReadCloser, error) {
	if !c.after.isFile() || c.after.Lost && c.after.Size <= maxCopied {
		return readerOf(nil), nil
	}
	d, err := openDisk(t.dir)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	return d.open(c.Path, c.after.State)
}

// Undo puts the paths back as they were at Begin, and removes the folders that they made. What they held
// is kept for Shelve. If one can't be put back or kept, Undo leaves it, does the others and then says so.
func (t *Tracker) Undo(changes []Change) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.undo(changes)
}

func (t *Tracker) undo(changes []Change) error {
	if len(changes) == 0 {
		return nil
	}
	d, err := openDisk(t.dir)
	if err != nil {
		return err
	}
	defer d.Close()
	d.folderMode = func(path string) uint32 {
		if e := t.view.at(path); e.isFolder() {
			return e.Mode
		}
		return 0
	}
	taker := t.newTaker(d, "")
	defer taker.close()
	d.takeAway = taker.take

	// Removals come first, as they may free the disk.
	var failed []error
	for _, c := range changes {
		if c.before.Exists() {
			continue
		}
		if home := t.formerHome(c); home == "" || d.move(c.Path, home) != nil {
			failed = append(failed, d.clear(c.Path))
		}
		d.prune(c.Path, func(folder string) bool { return t.view.at(folder).IsDir() })
	}
	for _, c := range changes {
		if c.before.Exists() {
			failed = append(failed, t.restore(d, c.Path, c.before, true))
		}
	}
	return errors.Join(append(failed, d.finish())...)
}

// formerHome returns the old path of a .git that the action has only moved. Undo moves it back, with its history.
func (t *Tracker) formerHome(c Change) string {
	if c.after.is(isDotGit) {
		for prefix, entries := range t.view.folders {
			if entries[".git"].ino == c.after.ino {
				return prefix + ".git"
			}
		}
	}
	return ""
}

// IsFolder reports whether the change is to a folder's mode.
func (c Change) IsFolder() bool { return c.before.IsDir() }

// IsLink reports whether the path is now a link.
func (c Change) IsLink() bool { return c.after.IsLink() }

// FolderModes returns the folders whose mode the action changed, as of the latest Changes.
// They may be passed to Undo, but not to Commit, which records the remaining ones by itself.
func (t *Tracker) FolderModes() []Change {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.action == nil {
		return nil
	}
	return slices.Clone(t.action.modes)
}

// Refresh takes in what others have changed since the last action. No action may be under way.
func (t *Tracker) Refresh(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.needView(ctx); err != nil {
		return err
	}
	return t.adopt(ctx, nil, &pathSet{})
}

package checkpoint

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"agentrun/checkpoint/internal/store"
	"agentrun/internal/diskspace"
	"agentrun/internal/xslices"
)

// Rollback undoes the run's changes after a checkpoint; "" and "0" are the baseline. It leaves alone,
// as conflicts, the files that someone else has changed since or whose content wasn't kept.
// What it does is a checkpoint too.
func (t *Tracker) Rollback(ctx context.Context, to string) (restored, conflicts []string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unkept = nil
	n, err := t.history.upTo(to)
	if err != nil {
		return nil, nil, err
	}
	if t.action != nil {
		restored, conflicts, err = t.abandon(ctx)
		if err != nil {
			return restored, conflicts, err
		}
	}
	since := historyOf(t.history.records[n:])
	d, err := openDisk(t.dir)
	if err != nil {
		return nil, nil, err
	}
	defer d.Close()
	for _, name := range slices.Sorted(maps.Keys(since.folders)) { // the run may have made some of them unreadable
		now, _ := d.stat(name)
		if now.IsDir() && now.Mode&0o700 != 0o700 && d.Chmod(name, permissions(now.Mode|0o700)) == nil {
			d.modes[name] = now.Mode
		}
	}

	var moves []move
	for _, name := range since.sortedPaths() {
		spans := since.paths[name].spans
		if len(spans) == 0 {
			continue
		}
		back := spans[0]
		back.Before, back.After = spans[len(spans)-1].After, spans[0].Before
		m := t.planMove(d, back)
		if len(spans) > 1 && m.done { // someone has put it back already, so only the record is missing
			m.Before = spans[0].After
		} else if len(spans) > 1 { // someone wrote between the run's changes, and that would be lost
			m.blocked = true
		}
		moves = append(moves, m)
	}
	var folders []store.FolderChange
	for _, f := range since.folders {
		folders = append(folders, store.FolderChange{Path: f.Path, Before: f.After, After: f.Before})
	}
	record := store.Record{Label: "rollback to " + strconv.Itoa(historyOf(t.history.records[:n]).last)}
	record.Folders, err = t.makeMoves(ctx, d, moves, folders)
	for _, m := range moves {
		switch {
		case m.blocked:
			conflicts = append(conflicts, m.Path)
		case m.done:
			record.Changes = append(record.Changes, m.Change)
			if m.written {
				restored = append(restored, m.Path)
			}
		}
	}
	return xslices.SortedSet(restored), xslices.SortedSet(conflicts), errors.Join(err, t.append(record))
}

// Unkept returns the conflicts of the last Rollback or Materialize that are due not to someone's edit,
// but to there being no copy of the content that the path should get.
func (t *Tracker) Unkept() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return xslices.SortedSet(t.unkept)
}

// abandon undoes the open action without saving its content, which nobody has judged.
func (t *Tracker) abandon(ctx context.Context) (restored, conflicts []string, err error) {
	tried := map[string]bool{}
	for {
		changes, err := t.changes(ctx)
		if err != nil {
			return nil, nil, err
		}
		fresh := slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return tried[c.Path] })
		if len(fresh) == 0 {
			for _, c := range changes {
				delete(tried, c.Path)
				conflicts = append(conflicts, c.Path)
				if c.Unkept {
					t.unkept = append(t.unkept, c.Path)
				}
			}
			_, _, err = t.commit(nil)
			return slices.Collect(maps.Keys(tried)), conflicts, err
		}
		for _, c := range fresh {
			tried[c.Path] = true
		}
		// What stays changed is a conflict. Undoing a .gitignore may reveal more.
		if err := t.undo(fresh); diskspace.Exhausted(err) {
			return nil, nil, err
		}
	}
}

// Materialize brings the run's paths to the last checkpoint, on a fresh checkout or copy. It writes
// nothing if a path holds something that the run never saw there.
func (t *Tracker) Materialize(ctx context.Context) (conflicts []string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unkept = nil
	if t.action != nil && !t.action.elsewhere {
		return nil, nil // this is where the run was, and the open action's changes must stay
	}
	d, err := openDisk(t.dir)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	var moves []move
	for _, name := range t.history.sortedPaths() {
		trail := t.history.paths[name]
		now, _ := t.stateOf(d, name, trail.found...)
		forward := store.Change{Path: name, Before: trail.start(), After: trail.last}
		if slices.ContainsFunc(trail.found, now.Same) {
			forward.Before = now
		} else if len(trail.spans) == 0 {
			continue
		}
		m := t.planMove(d, forward)
		if !m.done && !m.blocked && m.After.Exists() {
			lost := !t.canRestore(name, m.After)
			if lost {
				t.unkept = append(t.unkept, name)
			}
			_, blocker, _ := d.deepestFolder(name)
			// A file where a folder must be is in the way, unless the run deleted it.
			m.blocked = lost || blocker != "" && (t.history.paths[blocker] == nil || t.history.paths[blocker].exists())
		}
		moves = append(moves, m)
	}
	if !slices.ContainsFunc(moves, func(m move) bool { return m.blocked }) {
		_, err = t.makeMoves(ctx, d, moves, slices.Collect(maps.Values(t.history.folders)))
	}
	for _, m := range moves {
		if m.blocked {
			conflicts = append(conflicts, m.Path)
		}
	}
	return conflicts, err
}

// canRestore reports whether there is a copy of the content. It reads a small one, since the store may be damaged.
func (t *Tracker) canRestore(name string, s store.State) bool {
	if s.Size > maxPatched {
		return t.hasCopy(name, s)
	}
	_, err := t.content(name, s)
	return err == nil
}

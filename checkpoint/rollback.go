package checkpoint

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"agentrun/checkpoint/internal/store"
)

// Rollback undoes the run's changes after a checkpoint; "" and "0" are the baseline. It leaves alone,
// as conflicts, the files that someone else has changed since or whose content wasn't kept.
// What it does is a checkpoint too.
func (t *Tracker) Rollback(ctx context.Context, to string) (restored, conflicts []string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	records, err := t.store.Records()
	if err != nil {
		return nil, nil, err
	}
	n, err := upTo(records, to)
	if err != nil {
		return nil, nil, err
	}
	if t.action != nil {
		if restored, conflicts, err = t.abandon(ctx); err != nil {
			return restored, conflicts, err
		}
		if records, err = t.store.Records(); err != nil {
			return restored, conflicts, err
		}
	}
	since := newHistory()
	for _, record := range records[n:] {
		since.add(record)
	}
	d, err := openDisk(t.dir)
	if err != nil {
		return nil, nil, err
	}
	defer d.Close()

	var moves []move
	for _, name := range slices.Sorted(maps.Keys(since.paths)) {
		spans := since.paths[name].spans
		if len(spans) == 0 {
			continue
		}
		back := spans[0]
		back.Before, back.After = spans[len(spans)-1].After, spans[0].Before
		m := t.planMove(d, back)
		if m.blocked = m.blocked || len(spans) > 1 && !m.done; m.done && len(spans) > 1 {
			m.Before = spans[0].After
		}
		moves = append(moves, m)
	}
	var folders []store.FolderChange
	for _, f := range since.folders {
		folders = append(folders, store.FolderChange{Path: f.Path, Before: f.After, After: f.Before})
	}
	record := store.Record{Label: "rollback to " + strconv.Itoa(lastID(records[:n]))}
	record.Folders, err = t.makeMoves(ctx, d, moves, folders)
	for _, m := range moves {
		switch {
		case m.blocked:
			conflicts = append(conflicts, m.Path)
		case m.done:
			if record.Changes = append(record.Changes, m.Change); m.written {
				restored = append(restored, m.Path)
			}
		}
	}
	return sortedSet(restored), sortedSet(conflicts), errors.Join(err, t.append(record))
}

func sortedSet(paths []string) []string {
	slices.Sort(paths)
	return slices.Compact(paths)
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
			}
			_, _, err = t.commit(nil)
			return slices.Collect(maps.Keys(tried)), conflicts, err
		}
		for _, c := range fresh {
			tried[c.Path] = true
		}
		// What stays changed is a conflict. Undoing a .gitignore may reveal more.
		if err := t.undo(fresh); errors.Is(err, syscall.ENOSPC) {
			return nil, nil, err
		}
	}
}

// Materialize brings the run's paths to the last checkpoint, on a fresh checkout or copy. It writes
// nothing if a path holds something that the run never saw there.
func (t *Tracker) Materialize(ctx context.Context) (conflicts []string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.action != nil && !t.action.elsewhere {
		return nil, nil // this is where the run was, and the open action's changes must stay
	}
	records, err := t.store.Records()
	if err != nil {
		return nil, err
	}
	d, err := openDisk(t.dir)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	earlier := map[string][]store.State{}
	for _, record := range records {
		for _, c := range record.Changes {
			earlier[c.Path] = append(earlier[c.Path], c.Before)
		}
	}
	var moves []move
	for _, name := range slices.Sorted(maps.Keys(t.history.paths)) {
		trail := t.history.paths[name]
		now, _ := d.state(name)
		forward := store.Change{Path: name, Before: trail.start(), After: trail.last}
		if slices.ContainsFunc(earlier[name], now.Same) {
			forward.Before = now
		} else if len(trail.spans) == 0 {
			continue
		}
		m := t.planMove(d, forward)
		if !m.done && !m.blocked && m.After.Exists() {
			_, err := t.content(name, m.After)
			_, blocker, _ := d.reach(name)
			m.blocked = err != nil || blocker != "" && (t.history.paths[blocker] == nil || t.history.paths[blocker].exists())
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

// move takes one path from a state to another.
type move struct {
	store.Change
	want                   store.State // After, with the permission bits that the path should get
	blocked, done, written bool
}

func (t *Tracker) planMove(d *disk, c store.Change) move {
	m := move{Change: c, want: c.After}
	now, err := d.state(c.Path)
	if _, name := split(c.Path); name == ".git" && now.Exists() {
		// It may hold commits by now, and a store that came from elsewhere could name the user's own.
		m.blocked = true
		return m
	}
	if now.IsDir() && !c.Before.IsDir() && !c.After.IsDir() {
		now = store.State{} // a folder's own files have their own moves
	}
	if now.GitMode() == c.Before.GitMode() && c.Before.Mode == c.After.Mode {
		m.want.Mode = now.Mode // the run left the bits alone, so they may be someone else's
	}
	m.done = err == nil && now.Same(c.After) && (!now.Same(c.Before) || now.Mode == m.want.Mode)
	m.blocked = err != nil || !m.done && !now.Same(c.Before)
	return m
}

// makeMoves makes the moves that are neither blocked nor done, and returns the folder changes that it made.
func (t *Tracker) makeMoves(ctx context.Context, d *disk, moves []move, folders []store.FolderChange) (made []store.FolderChange, err error) {
	defer func() { err = errors.Join(err, d.finish()) }()
	slices.SortFunc(folders, func(a, b store.FolderChange) int { return strings.Compare(a.Path, b.Path) })
	modes := map[string]uint32{}
	for _, f := range folders {
		modes[f.Path] = f.After
	}
	d.folderMode = func(path string) uint32 { return modes[path] }
	t.sweep(d, moves)

	each := func(removals bool) error {
		for i := range moves {
			m := &moves[i]
			if m.blocked || m.done || m.After.Exists() == removals {
				continue
			}
			err := ctx.Err()
			switch {
			case err != nil:
			case !removals:
				err = t.restore(d, m.Path, m.want, false)
			case !m.Before.IsDir():
				err = d.clear(m.Path)
			case !d.removeEmpty(m.Path):
				err = errInTheWay
			}
			if m.blocked = errors.Is(err, errLost) || errors.Is(err, errInTheWay); err != nil && !m.blocked {
				return err
			}
			m.done, m.written = err == nil, err == nil
		}
		return nil
	}
	if err := each(true); err != nil {
		return nil, err
	}
	for _, f := range slices.Backward(folders) {
		if now, _ := d.stat(f.Path); f.After == 0 && (!now.IsDir() || d.removeEmpty(f.Path)) {
			made = append(made, f)
		}
	}
	if err := each(false); err != nil {
		return made, err
	}
	for _, f := range folders {
		if f.After == 0 || d.makeFolder(f.Path, false) != nil {
			continue
		}
		if now, _ := d.stat(f.Path); now.Mode == f.Before || d.modes[f.Path] == f.Before {
			d.modes[f.Path] = f.After
		}
		made = append(made, f)
	}
	return made, nil
}

// sweep removes the temporary files that a killed restore of these paths left.
func (t *Tracker) sweep(d *disk, moves []move) {
	swept := map[string]bool{}
	for _, m := range moves {
		folder, _, _ := d.reach(m.Path)
		if !t.reopened || swept[folder] {
			continue
		}
		swept[folder] = true
		entries, _ := fs.ReadDir(d.FS(), folder)
		for _, e := range entries {
			if name := path.Join(folder, e.Name()); isTemporary(e.Name()) && !e.IsDir() && !t.Tracked(name) {
				_ = d.Remove(name) // if it stays, no scan reports it
			}
		}
	}
}

package checkpoint

import (
	"bytes"
	"cmp"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/checkpoint/internal/store"
	"agentrun/internal/event"
	"agentrun/internal/gitdir"
	"agentrun/internal/patch"
)

// Summary lists changed files. Those that the patch can't carry are in both lists.
type Summary struct {
	Changes   []event.Change
	Unpatched []event.Unpatched
}

// delta is a change as a patch shows it.
type delta struct {
	store.Change
	merged  []byte // the content after, if no blob holds it
	counted event.Change
}

// Summary describes the whole run so far.
func (t *Tracker) Summary() (Summary, error) { return t.Patch(nil) }

// Patch writes the whole run's changes, with paths relative to the repository's root.
func (t *Tracker) Patch(w io.Writer) (Summary, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.history.patch(t.store, w)
}

// patch writes the history's net changes to w, which may be nil, and summarises them.
func (h *history) patch(s *store.Store, w io.Writer) (Summary, error) {
	deltas := make([]*delta, 0, len(h.paths))
	for _, trail := range h.paths {
		if trail.net == nil && len(trail.spans) > 0 {
			d, err := net(s, trail.spans...)
			if err != nil {
				return Summary{}, err
			}
			trail.net = d
		}
		if trail.net != nil && trail.net.Before != trail.net.After {
			deltas = append(deltas, trail.net)
		}
	}
	slices.SortFunc(deltas, func(a, b *delta) int { return strings.Compare(a.Path, b.Path) })
	return summarize(s, deltas, w)
}

// net joins one path's spans into one change, with a three-way merge that leaves out what others wrote between them.
func net(s *store.Store, spans ...store.Change) (*delta, error) {
	d := &delta{Change: spans[0]}
	for _, next := range spans[1:] {
		regular := d.After.IsRegular() && next.Before.IsRegular() && next.After.IsRegular()
		if regular && unpatchable(d.Change) == "" && unpatchable(next) == "" {
			raw := *d
			raw.EOL, next.EOL = "", ""
			_, ours, err := raw.sides(s)
			if err != nil {
				return nil, err
			}
			base, theirs, err := (&delta{Change: next}).sides(s)
			if err != nil {
				return nil, err
			}
			if merged, ok := patch.Merge(base, ours, theirs); ok {
				d.merged, d.After.ID, d.After.Size = merged, store.BlobID(merged), int64(len(merged))
				if next.Before.Mode != next.After.Mode {
					d.After.Mode = next.After.Mode
				}
				continue
			}
		}
		d.After, d.merged = next.After, nil
		if next.After.Exists() && d.Unpatchable == "" {
			d.Unpatchable = "someone else edited it between the run's changes, and the two can't be told apart"
		}
	}
	return d, d.count(s)
}

// changesOf summarises one checkpoint.
func changesOf(s *store.Store, record store.Record) ([]event.Change, error) {
	deltas := make([]*delta, len(record.Changes))
	for i, c := range record.Changes {
		d, err := net(s, c)
		if err != nil {
			return nil, err
		}
		deltas[i] = d
	}
	summary, err := summarize(s, deltas, nil)
	return summary.Changes, err
}

// sides returns the content before and after, as git would store it.
func (d *delta) sides(s *store.Store) (before, after []byte, err error) {
	read := func(state store.State, data []byte) []byte {
		if err == nil && data == nil && state.Size > 0 {
			data, err = s.Blob(state.ID)
		}
		return gitdir.Conversion{Text: d.EOL != "" && !state.IsLink(), Auto: d.EOL == "auto"}.ToGit(data)
	}
	before, after = read(d.Before, nil), read(d.After, d.merged)
	return before, after, err
}

// count fills in counted, and settles whether the patch can carry the change.
func (d *delta) count(s *store.Store) error {
	d.counted = event.Change{Path: d.Path, Status: status(d.Before, d.After), Binary: true}
	d.Unpatchable = unpatchable(d.Change)
	if d.Before.Lost || d.After.Lost || max(d.Before.Size, d.After.Size) > maxPatched {
		return nil
	}
	before, after, err := d.sides(s)
	if err != nil {
		return err
	}
	d.counted.Binary = patch.IsBinary(before) || patch.IsBinary(after)
	if !d.counted.Binary {
		d.counted.Added, d.counted.Deleted = patch.Count(before, after)
	}
	if d.Unpatchable == "" && bytes.Equal(before, after) && d.Before.GitMode() == d.After.GitMode() {
		d.Unpatchable = "only line endings that git normalises have changed"
	}
	return nil
}

// summarize finds the renames among the deltas, which are sorted, and writes their patch to w, which may be nil.
// The summary is whole even if that fails.
func summarize(s *store.Store, deltas []*delta, w io.Writer) (summary Summary, err error) {
	renamedFrom, moved := renames(deltas)
	for _, d := range deltas {
		if moved[d] {
			continue
		}
		change, from := d.counted, cmp.Or(renamedFrom[d], d)
		if from != d {
			change = event.Change{Path: d.Path, Status: "renamed", From: from.Path, Binary: change.Binary}
		}
		summary.Changes = append(summary.Changes, change)
		if d.Unpatchable != "" {
			summary.Unpatched = append(summary.Unpatched, event.Unpatched{Path: d.Path, Reason: d.Unpatchable})
		} else if w != nil && err == nil {
			err = writeSection(w, s, from, d)
		}
	}
	return summary, err
}

// renames pairs added files with deleted ones of the same content, those of the same name first.
func renames(deltas []*delta) (from map[*delta]*delta, moved map[*delta]bool) {
	type key struct {
		id        [20]byte
		link      bool
		eol, name string
	}
	from, moved = map[*delta]*delta{}, map[*delta]bool{}
	for _, byName := range []bool{true, false} {
		keyOf := func(d *delta, s store.State) key {
			k := key{id: s.ID, link: s.IsLink(), eol: d.EOL}
			if byName {
				_, k.name = filepath.Split(d.Path)
			}
			return k
		}
		deleted := map[key][]*delta{}
		for _, d := range deltas {
			// Any empty file equals any other, so only a name can pair them.
			if !d.After.Exists() && d.Unpatchable == "" && !moved[d] && (byName || d.Before.Size > 0) {
				deleted[keyOf(d, d.Before)] = append(deleted[keyOf(d, d.Before)], d)
			}
		}
		for _, d := range deltas {
			if len(deleted) == 0 || d.Before.Exists() || d.Unpatchable != "" || from[d] != nil {
				continue
			}
			if k := keyOf(d, d.After); len(deleted[k]) > 0 {
				from[d], moved[deleted[k][0]], deleted[k] = deleted[k][0], true, deleted[k][1:]
			}
		}
	}
	return from, moved
}

// writeSection writes one file of a patch. from and to differ in a rename.
func writeSection(w io.Writer, s *store.Store, from, to *delta) error {
	side := func(path string, state store.State, data []byte) patch.Side {
		if !state.Exists() {
			return patch.Side{}
		}
		return patch.Side{Path: s.Prefix + path, Mode: state.GitMode(), Data: data}
	}
	before, after, err := to.sides(s)
	if err != nil {
		return err
	}
	if from != to {
		before = after
	}
	return patch.Write(w, side(from.Path, from.Before, before), side(to.Path, to.After, after), s.SHA256)
}

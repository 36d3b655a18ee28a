package checkpoint

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"agentrun/checkpoint/internal/store"
)

// history is what the run did to each path, summed up from the records of the store.
type history struct {
	records []store.Record
	last    int // the latest checkpoint's id
	paths   map[string]*trail
	above   map[string]bool // the folders above those paths
	folders map[string]store.FolderChange
}

// trail is one path's history.
type trail struct {
	first, last store.State   // before the run's first change, and after its latest
	found, left []store.State // before and after each of its changes
	// spans are the run's net changes. There is more than one if somebody else wrote in between.
	spans []store.Change
	net   *delta // the spans joined, as the patch shows them; nil when out of date
}

func historyOf(records []store.Record) *history {
	h := &history{paths: map[string]*trail{}, above: map[string]bool{}, folders: map[string]store.FolderChange{}}
	for _, record := range records {
		h.add(record)
	}
	return h
}

func (t *trail) exists() bool { return t != nil && t.last.Exists() }

// start is what the run's changes to the path apply to.
func (t *trail) start() store.State {
	if len(t.spans) > 0 {
		return t.spans[0].Before
	}
	return t.first
}

func (h *history) add(record store.Record) {
	h.records = append(h.records, record)
	h.last = max(h.last, record.ID)
	for _, c := range record.Changes {
		t := h.paths[c.Path]
		if t == nil {
			t = &trail{first: c.Before}
			h.paths[c.Path] = t
			for parent := range parents(c.Path) {
				h.above[parent] = true
			}
		}
		t.last, t.net = c.After, nil
		t.found, t.left = append(t.found, c.Before), append(t.left, c.After)
		if n := len(t.spans) - 1; n >= 0 && t.spans[n].After.Same(c.Before) {
			c, t.spans = t.spans[n], t.spans[:n] // nobody wrote in between, so the last span grows
			c.After = t.last
		}
		if c.Before.ID != c.After.ID || c.Before.Mode != c.After.Mode {
			t.spans = append(t.spans, c)
		}
	}
	for _, f := range record.Folders {
		if earlier, ok := h.folders[f.Path]; ok {
			f.Before = earlier.Before
		}
		h.folders[f.Path] = f
		if f.Before == f.After {
			delete(h.folders, f.Path)
		}
	}
}

// upTo returns how many records lead up to a checkpoint, itself included.
func (h *history) upTo(id string) (int, error) {
	if id == "" || id == "0" {
		return 0, nil
	}
	i := slices.IndexFunc(h.records, func(r store.Record) bool { return strconv.Itoa(r.ID) == id })
	if i < 0 {
		return 0, fmt.Errorf("%w: %q; this run has 0 to %d", errNoCheckpoint, id, h.last)
	}
	return i + 1, nil
}

func (h *history) sortedPaths() []string { return slices.Sorted(maps.Keys(h.paths)) }

package checkpoint

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"

	"agentrun/checkpoint/internal/store"
	"agentrun/internal/event"
)

// errNoCheckpoint is wrapped by the error for an id that the run doesn't have.
var errNoCheckpoint = errors.New("no such checkpoint")

// Stored is a checkpoint as the store has it.
type Stored struct {
	ID, Label string
	Changes   []event.Change
}

func readStore(dir string) (*store.Store, *history, error) {
	s, err := store.Open(dir)
	if err != nil {
		return nil, nil, err
	}
	records, err := s.Records()
	return s, historyOf(records), err
}

// List returns a store's checkpoints, oldest first. The baseline is not among them.
func List(dir string) ([]Stored, error) {
	s, h, err := readStore(dir)
	if err != nil {
		return nil, err
	}
	var list []Stored
	for _, record := range h.records {
		changes, err := changesOf(s, record)
		if err != nil {
			return nil, err
		}
		if record.ID > 0 {
			list = append(list, Stored{strconv.Itoa(record.ID), record.Label, changes})
		}
	}
	return list, nil
}

// Diffs reads a store's records, and returns a function that gives one checkpoint's patch.
func Diffs(dir string) (diff func(id string) ([]byte, error), err error) {
	s, h, err := readStore(dir)
	if err != nil {
		return nil, err
	}
	return func(id string) ([]byte, error) {
		n, err := h.upTo(id)
		if n == 0 {
			return nil, err
		}
		var patch bytes.Buffer
		_, err = historyOf(h.records[n-1:n]).patch(s, &patch)
		return patch.Bytes(), err
	}, nil
}

// PatchOf writes the whole run's patch, as Tracker.Patch does, from the store alone.
func PatchOf(dir string, w io.Writer) (Summary, error) {
	s, h, err := readStore(dir)
	if err != nil {
		return Summary{}, err
	}
	return h.patch(s, w)
}

// Holds reports whether some path in the workspace has content that the run wrote.
func Holds(dir, workspace string) (bool, error) {
	_, h, err := readStoreFor(workspace, dir)
	if err != nil {
		return false, err
	}
	d, err := openDisk(workspace)
	if err != nil {
		return false, err
	}
	defer d.Close()
	for name, trail := range h.paths {
		now, err := d.state(name)
		if err != nil {
			return false, err
		}
		if now.Exists() && !now.Same(trail.first) && slices.ContainsFunc(trail.left, now.Same) {
			return true, nil
		}
	}
	return false, nil
}

// Fork makes a new store whose last checkpoint is at.
func Fork(dir, newDir, at string) error {
	s, h, err := readStore(dir)
	if err != nil {
		return err
	}
	n, err := h.upTo(at)
	if err != nil {
		return err
	}
	fork, err := store.Create(newDir, s.Base)
	if err != nil {
		return err
	}
	for _, record := range h.records[:n] {
		for _, c := range record.Changes {
			for _, state := range []store.State{c.Before, c.After} {
				if !s.Has(state.ID) {
					continue
				}
				data, err := s.Blob(state.ID)
				if err == nil {
					err = fork.Put(data)
				}
				if err != nil {
					return err
				}
			}
		}
		if err := fork.Append(record); err != nil {
			return err
		}
	}
	return nil
}

// Revised is a file before and after a checkpoint. The content of an absent file is nil.
type Revised struct {
	Path          string
	Before, After []byte
}

// Revisions reads a store's records once. The function that it returns gives a
// checkpoint's regular files, less those over maxSize and those whose content was not kept.
func Revisions(dir string, maxSize int64) (func(id string) ([]Revised, error), error) {
	s, h, err := readStore(dir)
	if err != nil {
		return nil, err
	}
	content := func(state store.State) ([]byte, bool) {
		if !state.Exists() || !state.IsRegular() || state.Size > maxSize {
			return nil, !state.Exists()
		}
		data, err := s.Blob(state.ID)
		return append([]byte{}, data...), err == nil
	}
	return func(id string) ([]Revised, error) {
		n, err := h.upTo(id)
		if n == 0 {
			return nil, err
		}
		var files []Revised
		for _, c := range h.records[n-1].Changes {
			before, hasBefore := content(c.Before)
			if after, hasAfter := content(c.After); hasBefore && hasAfter {
				files = append(files, Revised{c.Path, before, after})
			}
		}
		return files, nil
	}, nil
}

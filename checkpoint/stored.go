package checkpoint

import (
	"bytes"
	"errors"
	"strconv"

	"agentrun/checkpoint/internal/store"
	"agentrun/internal/event"
)

// ErrNoCheckpoint is wrapped by the error for an id that the run doesn't have.
var ErrNoCheckpoint = errors.New("no such checkpoint")

// Stored is a checkpoint as the store has it.
type Stored struct {
	ID, Label string
	Changes   []event.Change
}

func readStore(dir string) (*store.Store, []store.Record, error) {
	s, err := store.Open(dir)
	if err != nil {
		return nil, nil, err
	}
	records, err := s.Records()
	return s, records, err
}

// List returns a store's checkpoints, oldest first. The baseline is not among them.
func List(dir string) ([]Stored, error) {
	s, records, err := readStore(dir)
	var list []Stored
	for _, record := range records {
		summary, _, err := summarize(s, deltasOf(record))
		if err != nil {
			return nil, err
		}
		if record.ID > 0 {
			list = append(list, Stored{strconv.Itoa(record.ID), record.Label, summary.Changes})
		}
	}
	return list, err
}

// Diff returns one checkpoint's patch.
func Diff(dir, id string) ([]byte, error) {
	s, records, err := readStore(dir)
	if err != nil {
		return nil, err
	}
	n, err := upTo(records, id)
	if n == 0 {
		return nil, err
	}
	_, sections, err := summarize(s, deltasOf(records[n-1]))
	if err != nil {
		return nil, err
	}
	var diff bytes.Buffer
	err = writePatch(&diff, s, sections)
	return diff.Bytes(), err
}

// Fork makes a new store whose last checkpoint is at.
func Fork(dir, newDir, at string) error {
	s, records, err := readStore(dir)
	if err != nil {
		return err
	}
	n, err := upTo(records, at)
	if err != nil {
		return err
	}
	fork, err := store.Create(newDir, s.Base)
	if err != nil {
		return err
	}
	for _, record := range records[:n] {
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

package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"

	"agentrun/checkpoint/internal/store"
	"agentrun/internal/event"
)

var errLost = errors.New("no copy of its content was kept")

// Commit ends the action, and saves the changes as a checkpoint. The id is "" if there are none.
func (t *Tracker) Commit(changes []Change) (id string, stats []event.Change, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.commit(changes)
}

func (t *Tracker) commit(changes []Change) (id string, stats []event.Change, err error) {
	if t.action == nil {
		return "", nil, errNoAction
	}
	if err := t.record(fromRun, t.action.ignored); err != nil {
		return "", nil, err
	}
	if len(changes)+len(t.action.folders) > 0 {
		record, updates, err := t.saveAction(changes)
		if err != nil {
			return "", nil, fmt.Errorf("save the checkpoint: %w", err)
		}
		stats, err = changesOf(t.store, record)
		if err != nil {
			return "", nil, err
		}
		if err := t.append(record); err != nil {
			return "", nil, fmt.Errorf("save the checkpoint: %w", err)
		}
		if len(record.Changes) > 0 {
			id = strconv.Itoa(t.history.last)
		}
		t.action = nil
		if err := t.record(fromRun, updates); err != nil {
			return id, stats, err
		}
	}
	t.action = nil
	return id, stats, t.store.ClearPending()
}

// append numbers a record and adds it to the store, unless it is empty.
func (t *Tracker) append(record store.Record) error {
	if len(record.Changes) > 0 {
		record.ID = t.history.last + 1
	} else if len(record.Folders) == 0 {
		return nil
	}
	err := t.store.Append(record)
	if err == nil {
		t.history.add(record)
	}
	return err
}

// saveAction puts both sides of each change in the store.
func (t *Tracker) saveAction(changes []Change) (record store.Record, updates []update, err error) {
	d, err := openDisk(t.dir)
	if err != nil {
		return record, nil, err
	}
	defer d.Close()
	record.Label = t.action.Label
	for _, path := range t.action.folders {
		f := store.FolderChange{Path: path}
		if old := t.view.at(path); old.isFolder() {
			f.Before = old.Mode
		}
		if now, _ := d.stat(path); now.IsDir() {
			f.After = now.Mode
		}
		if f.Before != f.After {
			if t.secret == nil || !t.secret(path) {
				record.Folders = append(record.Folders, f)
			}
			updates = append(updates, update{path, entry{State: store.State{Mode: f.After}}})
		}
	}
	attributes := sync.OnceValue(t.top.Attributes)
	for _, c := range changes {
		saved := t.classify(c, attributes)
		err := errors.Join(
			t.save(&saved.Before, func() ([]byte, error) { return t.content(c.Path, c.before) }),
			t.save(&saved.After, func() ([]byte, error) { return d.readChecked(c.Path, c.after.State) }))
		if err == nil && c.before.Size > maxPatched && !t.superseded(c) {
			err = t.large.keep(c.before)
		}
		if err != nil {
			return record, nil, err
		}
		if saved.Before != saved.After {
			record.Changes = append(record.Changes, saved)
		}
		if c.after.isFile() && (saved.After.Lost || c.after.Size > maxPatched) {
			c.after.flags |= isUnsure // so that the next Begin copies it
		}
		if now, _ := d.stat(c.Path); c.after.Exists() || !now.IsDir() {
			updates = append(updates, update{c.Path, c.after})
		}
	}
	return record, updates, nil
}

// superseded reports whether a large file's earlier content may be dropped: either the file still has it,
// or the run wrote it and has now written another version.
func (t *Tracker) superseded(c Change) bool {
	trail := t.history.paths[c.Path]
	own := trail != nil && trail.last.ID == c.before.ID && trail.first.ID != c.before.ID
	return c.before.ID == c.after.ID || own && c.after.Exists()
}

// save puts one side's content in the store, or marks it as lost.
func (t *Tracker) save(s *store.State, read func() ([]byte, error)) error {
	if !s.Exists() || s.IsDir() || s.Lost || s.Size > maxPatched {
		return nil
	}
	data, err := read()
	if err != nil && !outOfResources(err) {
		s.Lost = true
		return nil
	}
	s.ID = store.BlobID(data) // it differs if content had to restore the line endings
	return errors.Join(err, t.store.Put(data))
}

// content returns the bytes of a state: from the store, the private folder, a large copy or the user's repository.
func (t *Tracker) content(path string, s store.State) ([]byte, error) {
	if !s.Exists() || s.IsDir() {
		return nil, nil
	}
	if data, err := t.store.Blob(s.ID); err == nil && int64(len(data)) == s.Size {
		return data, nil
	}
	if data, ok := t.private.load(s); ok {
		return data, nil
	}
	if file := t.large.find(s); file != "" && !s.Lost {
		if data, err := os.ReadFile(file); err == nil && store.BlobID(data) == s.ID {
			return data, nil
		}
	}
	if in, _ := t.sourceOf(path); !s.Lost {
		if _, data, err := in.Object(s.ID); err == nil && store.BlobID(data) == s.ID {
			if int64(len(data)) != s.Size { // checked out under a core.autocrlf that is no longer set
				data = bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))
			}
			if int64(len(data)) == s.Size {
				return data, nil
			}
		}
	}
	return nil, errLost
}

// hasCopy reports whether a state's content is somewhere other than in the workspace.
func (t *Tracker) hasCopy(path string, s store.State) bool {
	if t.store.Has(s.ID) || t.large.find(s) != "" || t.private.has(s.ID) {
		return true
	}
	in, _ := t.sourceOf(path)
	return !s.Lost && in.Has(s.ID)
}

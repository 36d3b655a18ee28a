package layer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"

	"agentrun/internal/atomicfile"
	"agentrun/internal/fspath"
)

// The files of a Snapshot's store. They never leave the machine.
const (
	packFile     = "pack"
	manifestFile = "manifest" // its presence says that the pack is whole
	writtenFile  = "written"  // what Trim leaves
)

// What Trim leaves stays until the run is pruned, so it keeps little content.
const (
	maxTrimmedFile  = 1 << 20
	maxTrimmedTotal = 32 << 20
)

func (s *Snapshot) saveManifest() error {
	return atomicfile.Stream(filepath.Join(s.Store, manifestFile), 0o600, func(out io.Writer) error {
		for _, r := range s.records {
			if err := (row{record: r}).writeTo(out); err != nil {
				return err
			}
		}
		return nil
	})
}

// readRows takes a file that isn't there for no error.
func readRows(path string) (rows []row, found bool, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	rows, err = parseRows(data)
	if err != nil {
		return nil, false, fmt.Errorf("%s: %w", path, err)
	}
	return rows, true, nil
}

// Load opens the Snapshot that a killed process left in the store. It returns nil if there is none.
func Load(source Source) (*Snapshot, error) {
	rows, found, err := readRows(filepath.Join(source.Store, manifestFile))
	if !found {
		return nil, err
	}
	s := &Snapshot{Source: source, records: make(map[string]record, len(rows))}
	for _, r := range rows {
		s.records[r.name] = r.record
	}
	s.pack, err = os.Open(filepath.Join(s.Store, packFile))
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Trim closes the Snapshot, and keeps in its store only what has changed since. A later
// Take there then records those paths as they were before, unless they have changed again.
func (s *Snapshot) Trim(ctx context.Context, roots []string) error {
	defer s.Close()
	d, err := s.diff(ctx, roots, nil) // each file of a new folder, since someone may yet add another to it
	if err != nil {
		return err
	}
	if len(d.Edits) == 0 {
		return fspath.RemoveTree(s.Store)
	}
	err = atomicfile.Stream(filepath.Join(s.Store, writtenFile), 0o600, func(out io.Writer) error {
		room := int64(maxTrimmedTotal)
		for _, e := range d.Edits {
			r := s.records[e.Path] // the zero record if the path is new
			w := row{record: record{found: found{e.Path, r.Stat}, offset: notKept}, now: d.now[e.Path]}
			if !e.Absent() && !e.IsDir() && r.Size <= min(room, maxTrimmedFile) {
				room -= r.Size
				w.offset, w.content = 0, make([]byte, r.Size)
				if _, err := s.pack.ReadAt(w.content, r.offset); err != nil {
					return err
				}
			}
			if err := w.writeTo(out); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return errors.Join(os.Remove(filepath.Join(s.Store, manifestFile)), os.Remove(filepath.Join(s.Store, packFile)))
}

// mergeTrimmed takes over what Trim left, and appends its content to the pack from offset end.
func (s *Snapshot) mergeTrimmed(end int64) error {
	rows, found, err := readRows(filepath.Join(s.Store, writtenFile))
	if !found {
		return err
	}
	replaced := map[string]bool{} // what lies below these now was not there before
	earlier := map[string]record{}
	for _, w := range rows {
		now := s.records[w.name]
		if now.Mode != w.now.Mode || now.Mtime != w.now.Mtime || now.Size != w.now.Size {
			continue // someone has written it since, and their version stands
		}
		replaced[w.name] = !isDir(w.Mode)
		if w.offset != notKept {
			if _, err := s.pack.WriteAt(w.content, end); err != nil {
				return err
			}
			w.offset, w.unsure = end, true
			end += int64(len(w.content))
		}
		if w.Mode != 0 {
			earlier[w.name] = w.record
		}
	}
	maps.DeleteFunc(s.records, func(name string, _ record) bool {
		for name != "." && !replaced[name] {
			name = path.Dir(name)
		}
		return name != "."
	})
	maps.Copy(s.records, earlier)
	return nil
}

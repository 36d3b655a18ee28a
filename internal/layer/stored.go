package layer

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"

	"agentrun/internal/atomicfile"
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

// written is a path that had changed when its Snapshot was trimmed.
type written struct {
	Name     string
	Was, Now stat
	Kept     bool
	Content  []byte
}

func (s *Snapshot) saveManifest() error {
	return atomicfile.Stream(filepath.Join(s.Store, manifestFile), 0o600, func(out io.Writer) error {
		return gob.NewEncoder(out).Encode(s.records)
	})
}

// Load opens the Snapshot that a killed process left in the store. It returns nil if there is none.
func Load(source Source) (*Snapshot, error) {
	manifest, err := os.Open(filepath.Join(source.Store, manifestFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer manifest.Close()
	s := &Snapshot{Source: source}
	if err := gob.NewDecoder(manifest).Decode(&s.records); err != nil {
		return nil, fmt.Errorf("%s: %w", manifest.Name(), err)
	}
	if s.pack, err = os.Open(filepath.Join(s.Store, packFile)); err != nil {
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
		return RemoveTree(s.Store)
	}
	err = atomicfile.Stream(filepath.Join(s.Store, writtenFile), 0o600, func(out io.Writer) error {
		encoder := gob.NewEncoder(out)
		room := int64(maxTrimmedTotal)
		for _, e := range d.Edits {
			w := written{Name: e.Path, Was: s.records[e.Path].Was, Now: d.now[e.Path]}
			w.Kept = !e.Absent() && !e.IsDir() && w.Was.Size <= min(room, maxTrimmedFile)
			if w.Kept {
				room -= w.Was.Size
				w.Content = make([]byte, w.Was.Size)
				if _, err := s.pack.ReadAt(w.Content, s.records[e.Path].Offset); err != nil {
					return err
				}
			}
			if err := encoder.Encode(w); err != nil {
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

// inherit takes over what Trim left, and appends its content to the pack from offset end.
func (s *Snapshot) inherit(end int64) error {
	file, err := os.Open(filepath.Join(s.Store, writtenFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	replaced := map[string]bool{} // what lies below these now was not there before
	earlier := map[string]record{}
	for decoder := gob.NewDecoder(bufio.NewReader(file)); ; {
		var w written
		if err := decoder.Decode(&w); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("%s: %w", file.Name(), err)
		}
		now := s.records[w.Name].Was
		if now.Mode != w.Now.Mode || now.Mtime != w.Now.Mtime || now.Size != w.Now.Size {
			continue // someone has written it since, and their version stands
		}
		replaced[w.Name] = !isDir(w.Was.Mode)
		r := record{Was: w.Was, Offset: notKept}
		if w.Kept {
			if _, err := s.pack.WriteAt(w.Content, end); err != nil {
				return err
			}
			r.Offset, r.Unsure = end, true
			end += int64(len(w.Content))
		}
		if w.Was.Mode != 0 {
			earlier[w.Name] = r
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

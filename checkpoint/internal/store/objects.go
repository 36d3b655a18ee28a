package store

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"

	"agentrun/internal/atomicfile"
	"agentrun/internal/fspath"
	"agentrun/internal/gitdir"
)

const maxObject = 1 << 30

// BlobID names data as git does.
func BlobID(data []byte) plumbing.Hash { return objectID(plumbing.BlobObject, data) }

func objectID(kind plumbing.ObjectType, data []byte) plumbing.Hash {
	return plumbing.Hash(gitdir.ObjectID(kind, data, false))
}

func (s *Store) path(id plumbing.Hash) string {
	name := id.String()
	return s.dir + "/objects/" + name[:2] + "/" + name[2:]
}

// Has reports whether the store holds the object.
func (s *Store) Has(id plumbing.Hash) bool {
	if s.Head.IsZero() && !s.written.Load() {
		return false
	}
	return fspath.Exists(s.path(id))
}

// Put stores a blob.
func (s *Store) Put(data []byte) error {
	_, err := s.put(plumbing.BlobObject, data)
	return err
}

// Blob returns a blob's content, checked against its id.
func (s *Store) Blob(id plumbing.Hash) ([]byte, error) { return s.read(plumbing.BlobObject, id) }

func (s *Store) put(kind plumbing.ObjectType, data []byte) (plumbing.Hash, error) {
	id := objectID(kind, data)
	if s.Has(id) {
		return id, nil
	}
	s.written.Store(true)
	return id, s.placeWith(s.path(id), func(file *os.File) error { return gitdir.WriteLoose(file, kind, data) })
}

// place saves a file whole. The temporary file stands at the top, where git doesn't look.
func (s *Store) place(path string, data []byte) error {
	return s.placeWith(path, func(file *os.File) error {
		_, err := file.Write(data)
		return err
	})
}

func (s *Store) placeWith(path string, fill func(*os.File) error) error {
	// The store's own folder is not made again: if that has gone, the save must fail.
	if _, err := os.Stat(s.dir); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return atomicfile.Via(s.dir, path, 0o666, fill)
}

func (s *Store) read(kind plumbing.ObjectType, id plumbing.Hash) ([]byte, error) {
	file, err := os.Open(s.path(id))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	reader, err := objfile.NewReader(file)
	if err != nil {
		return nil, s.damaged(err)
	}
	defer reader.Close()
	_, size, err := reader.Header()
	if err != nil || size < 0 || size > maxObject {
		return nil, s.damaged(fmt.Errorf("object %s has a bad header", id))
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(reader, data); err != nil || objectID(kind, data) != id {
		return nil, s.damaged(fmt.Errorf("object %s does not match its name", id))
	}
	return data, nil
}

// putTree stores the folders before/ and after/, with the files whose content the store has.
func (s *Store) putTree(changes []Change) (id plumbing.Hash, err error) {
	files := map[string]State{}
	for _, c := range changes {
		for side, state := range map[string]State{"before/": c.Before, "after/": c.After} {
			if state.Exists() && s.Has(state.ID) {
				files[escape(side+c.Path)] = state
			}
		}
	}
	var entries []gitdir.Entry
	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		// A rollback's record may have one name as a file and as a folder, which no tree can.
		if i, _ := slices.BinarySearch(names, name+"/"); i == len(names) || !strings.HasPrefix(names[i], name+"/") {
			state := files[name]
			entries = append(entries, gitdir.Entry{Path: name, ID: string(state.ID[:]), Mode: state.GitMode()})
		}
	}
	id = gitdir.WriteTree(entries, func(tree []byte) {
		_, failure := s.put(plumbing.TreeObject, tree)
		err = cmp.Or(err, failure)
	})
	return id, err
}

// escape hides the names in a path that git fsck refuses or inspects, such as .GIT and .gitmodules.
func escape(path string) string {
	var out []byte
	for i, c := range []byte(path) {
		dotGit := c == '.' && i > 0 && path[i-1] == '/' && i+1 < len(path) && path[i+1]|0x20 == 'g'
		if dotGit || c < ' ' || c >= 0x7f || strings.IndexByte(`%~\:`, c) >= 0 {
			out = fmt.Appendf(out, "%%%02X", c)
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}

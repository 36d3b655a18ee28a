package store

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sort"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"
	"github.com/go-git/go-git/v5/plumbing/object"

	"agentrun/internal/atomicfile"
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
	_, err := os.Lstat(s.path(id))
	return err == nil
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

func (s *Store) putEncoded(encode func(plumbing.EncodedObject) error) (plumbing.Hash, error) {
	var encoded plumbing.MemoryObject
	if err := encode(&encoded); err != nil {
		return plumbing.ZeroHash, err
	}
	reader, _ := encoded.Reader() // memory can't fail
	data, _ := io.ReadAll(reader)
	return s.put(encoded.Type(), data)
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

// tree is a git tree in the making.
type tree map[string]*node

type node struct {
	state    State
	children tree
}

func (t tree) add(path string, state State) {
	name, rest, nested := strings.Cut(path, "/")
	name = escape(name)
	if !nested {
		t[name] = &node{state: state}
		return
	}
	if t[name] == nil || t[name].children == nil {
		t[name] = &node{children: tree{}}
	}
	t[name].children.add(rest, state)
}

// escape hides the names that git fsck refuses or inspects, such as .GIT and .gitmodules.
func escape(name string) string {
	var out []byte
	for i, c := range []byte(name) {
		dotGit := c == '.' && i == 0 && len(name) > 1 && name[1]|0x20 == 'g'
		if dotGit || c < ' ' || c >= 0x7f || strings.IndexByte(`%~\:`, c) >= 0 {
			out = fmt.Appendf(out, "%%%02X", c)
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}

func (s *Store) putTree(t tree) (plumbing.Hash, error) {
	entries := make([]object.TreeEntry, 0, len(t))
	for name, n := range t {
		entry := object.TreeEntry{Name: name, Mode: filemode.FileMode(n.state.GitMode()), Hash: n.state.ID}
		if n.children != nil {
			id, err := s.putTree(n.children)
			if err != nil {
				return id, err
			}
			entry.Mode, entry.Hash = filemode.Dir, id
		}
		entries = append(entries, entry)
	}
	sort.Sort(object.TreeEntrySorter(entries))
	return s.putEncoded((&object.Tree{Entries: entries}).Encode)
}

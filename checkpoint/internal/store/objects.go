package store

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"crypto/sha1"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sort"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"
	"github.com/go-git/go-git/v5/plumbing/object"
)

const maxObject = 1 << 30

// NewHash returns the hash that names an object of this type and size, ready for its content.
func NewHash(kind plumbing.ObjectType, size int64) hash.Hash {
	h := sha1.New()
	h.Write([]byte(kind.String() + " " + strconv.FormatInt(size, 10) + "\x00"))
	return h
}

// BlobID names data as git does.
func BlobID(data []byte) plumbing.Hash { return objectID(plumbing.BlobObject, data) }

func objectID(kind plumbing.ObjectType, data []byte) plumbing.Hash {
	h := NewHash(kind, int64(len(data)))
	h.Write(data)
	return plumbing.Hash(h.Sum(nil))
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
	return id, s.placeWith(s.path(id), func(file io.Writer) error {
		buffered := bufio.NewWriter(file)
		w := objfile.NewWriter(buffered)
		err := w.WriteHeader(kind, int64(len(data)))
		if err == nil {
			_, err = w.Write(data)
		}
		return cmp.Or(err, w.Close(), buffered.Flush())
	})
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
	return s.placeWith(path, func(file io.Writer) error {
		_, err := file.Write(data)
		return err
	})
}

func (s *Store) placeWith(path string, fill func(io.Writer) error) error {
	temp := filepath.Join(s.dir, ".agentrun-"+rand.Text()[:10])
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if err = errors.Join(fill(file), file.Close()); err == nil {
		err = os.Rename(temp, path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o777); err == nil {
			err = os.Rename(temp, path)
		}
	}
	if err != nil {
		_ = os.Remove(temp)
	}
	return err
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

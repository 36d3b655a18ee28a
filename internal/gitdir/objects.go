package gitdir

import (
	"bufio"
	"cmp"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-billy/v5/helper/mount"
	"github.com/go-git/go-billy/v5/helper/polyfill"
	"github.com/go-git/go-billy/v5/memfs"
	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"

	"agentrun/internal/fspath"
)

// ObjectDirs returns the repository's object folder and all that it borrows from.
func (r *Repo) ObjectDirs() []string {
	own, err := filepath.EvalSymlinks(filepath.Join(r.Common, "objects"))
	if r.Dir == "" || err != nil {
		return nil
	}
	return append([]string{own}, Alternates(own, func(string) bool { return true })...)
}

// History returns the object folders from which git could bring back files of dir, if it tracks any.
func History(dir string) []string {
	repo := Find(dir)
	if repo.Dir == "" || len(repo.Index().Under(repo.Prefix(dir)).Entries) == 0 {
		return nil
	}
	return repo.ObjectDirs()
}

// Alternates returns the object folders that the given one borrows from, directly or not.
// It passes over a folder that accept refuses, and does not read that one's list.
func Alternates(objects string, accept func(dir string) bool) []string {
	const maxLists = 100
	found := []string{objects}
	for i := 0; i < len(found) && i < maxLists; i++ {
		for line := range strings.Lines(readPointer(filepath.Join(found[i], "info", "alternates"))) {
			line = strings.TrimSpace(line)
			if line == "" || line[0] == '#' {
				continue
			}
			dir, err := filepath.EvalSymlinks(fspath.From(found[i], line))
			if err == nil && accept(dir) && !slices.Contains(found, dir) {
				found = append(found, dir)
			}
		}
	}
	return found[1:]
}

// noAlternates hides the list of alternates from go-git.
type noAlternates struct{ billy.Filesystem }

func (f noAlternates) Open(name string) (billy.File, error) {
	if filepath.Base(name) == "alternates" {
		return nil, errors.ErrUnsupported
	}
	return f.Filesystem.Open(name)
}

// Object returns an object's type and content.
func (r *Repo) Object(id plumbing.Hash) (kind plumbing.ObjectType, data []byte, err error) {
	err = r.find(func(storage *filesystem.ObjectStorage) error {
		found, err := storage.EncodedObject(plumbing.AnyObject, id)
		if err != nil {
			return err
		}
		reader, err := found.Reader()
		if err != nil {
			return err
		}
		defer reader.Close()
		kind, data = found.Type(), make([]byte, found.Size())
		_, err = io.ReadFull(reader, data)
		return err
	})
	return kind, data, err
}

// find calls use with each storage until one succeeds. It looks twice, as git may have repacked.
func (r *Repo) find(use func(*filesystem.ObjectStorage) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := plumbing.ErrObjectNotFound
	for fresh := false; !fresh && !r.SHA256; r.closeStorages() {
		fresh = r.storages == nil
		if fresh {
			for _, dir := range r.ObjectDirs() {
				files := polyfill.New(mount.New(memfs.New(), "objects", noAlternates{osfs.New(dir)}))
				r.storages = append(r.storages, filesystem.NewObjectStorageWithOptions(
					dotgit.NewWithOptions(files, dotgit.Options{KeepDescriptors: true}), cache.NewObjectLRU(4*cache.MiByte),
					filesystem.Options{KeepDescriptors: true, LargeObjectThreshold: 1 << 20}))
			}
		}
		for _, storage := range r.storages {
			err = use(storage)
			if err == nil {
				return nil
			}
		}
	}
	return err
}

func (r *Repo) closeStorages() {
	for _, storage := range r.storages {
		_ = storage.Close() // only read
	}
	r.storages = nil
}

// Close releases the pack files.
func (r *Repo) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closeStorages()
}

// Staged returns the blob of an index entry, or nil if it can't be read.
func (r *Repo) Staged(entry *Entry) []byte {
	if entry == nil || !entry.HasBlob() || r.SHA256 {
		return nil
	}
	_, data, _ := r.Object(plumbing.Hash([]byte(entry.ID)))
	return data
}

// Keeps reports whether Object can read the entry's blob, which a partial clone may lack.
func (r *Repo) Keeps(entry *Entry) bool {
	if !entry.HasBlob() || r.SHA256 {
		return false
	}
	return !r.partial || r.Has(plumbing.Hash([]byte(entry.ID)))
}

// Size returns an object's size without reading its content, or -1.
func (r *Repo) Size(id plumbing.Hash) (size int64) {
	err := r.find(func(storage *filesystem.ObjectStorage) (err error) {
		size, err = storage.EncodedObjectSize(id)
		return err
	})
	if err != nil {
		return -1
	}
	return size
}

// Has reports whether Object can read the object.
func (r *Repo) Has(id plumbing.Hash) bool {
	return r.find(func(storage *filesystem.ObjectStorage) error { return storage.HasEncodedObject(id) }) == nil
}

// HasCommit reports whether the repository that holds dir has the commit. It can't tell for SHA-256.
func HasCommit(dir, commit string) bool {
	repo := Find(dir)
	defer repo.Close()
	return repo.Has(plumbing.NewHash(commit))
}

// Encoded wraps an object's content for go-git's decoders.
func Encoded(kind plumbing.ObjectType, data []byte) plumbing.EncodedObject {
	var encoded plumbing.MemoryObject
	encoded.SetType(kind)
	_, _ = encoded.Write(data) // memory can't fail
	return &encoded
}

// WriteLoose writes an object as git keeps it in a file of its own.
func WriteLoose(file io.Writer, kind plumbing.ObjectType, data []byte) error {
	buffered := bufio.NewWriter(file)
	w := objfile.NewWriter(buffered)
	err := w.WriteHeader(kind, int64(len(data)))
	if err == nil {
		_, err = w.Write(data)
	}
	return cmp.Or(err, w.Close(), buffered.Flush())
}

// NewObjectHash returns the hash that names an object of this type and size, ready for its content.
func NewObjectHash(kind plumbing.ObjectType, size int64, useSHA256 bool) hash.Hash {
	h := newHash(useSHA256)
	h.Write([]byte(kind.String() + " " + strconv.FormatInt(size, 10) + "\x00"))
	return h
}

// ObjectID names an object in the repository's hash, as raw bytes.
func ObjectID(kind plumbing.ObjectType, data []byte, useSHA256 bool) []byte {
	h := NewObjectHash(kind, int64(len(data)), useSHA256)
	h.Write(data)
	return h.Sum(nil)
}

// Names reports whether the entry's id is that of data.
func (r *Repo) Names(entry *Entry, data []byte) bool {
	return entry != nil && entry.ID == string(ObjectID(plumbing.BlobObject, data, r.SHA256))
}

// Expand returns the ids of the objects whose names begin with these hexadecimal digits.
func (r *Repo) Expand(digits string) (ids []plumbing.Hash) {
	prefix, err := hex.DecodeString(digits[:len(digits)&^1])
	if err != nil || len(digits) < 4 || len(digits) > 40 {
		return nil
	}
	_ = r.find(func(storage *filesystem.ObjectStorage) error {
		found, _ := storage.HashesWithPrefix(prefix)
		for _, id := range found {
			if strings.HasPrefix(id.String(), strings.ToLower(digits)) && !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
		return plumbing.ErrObjectNotFound // goes on to the next storage
	})
	return ids
}

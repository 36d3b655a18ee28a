// Package gitdir reads a git repository of any shape without the git program, and makes new ones.
// It never writes to a repository that exists.
package gitdir

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/go-git/go-git/v5/storage/filesystem"

	"agentrun/internal/fspath"
)

const (
	bom            = "\xef\xbb\xbf"
	maxSmallFile   = 100 << 20 // git's own limit for ignore and attribute files
	maxPointerFile = 1 << 20   // and for a .git file
)

// Repo is a work tree and its git folder. A folder in no repository is a Repo with an empty Dir.
type Repo struct {
	Root   string // the work tree
	Dir    string // holds HEAD and the index
	Common string // holds objects, refs and config; Dir, except in a linked worktree
	Config Config
	SHA256 bool // objects are named by SHA-256, which go-git can't read

	Index    func() *Index // read once; empty if it is missing or unreadable
	indexErr atomic.Pointer[error]
	partial  bool

	mu       sync.Mutex                  // go-git's lazy maps have no lock
	storages []*filesystem.ObjectStorage // one for each object folder, since go-git reopens an alternate for every read
}

// Find returns the repository that holds dir.
func Find(dir string) *Repo {
	root := FindRoot(dir)
	return open(root, Locate(root))
}

// FindRoot returns the root of the work tree that holds dir, or dir if there is none.
func FindRoot(dir string) string {
	for root := dir; ; root = filepath.Dir(root) {
		if Locate(root) != "" {
			return root
		}
		if root == filepath.Dir(root) {
			return dir
		}
	}
}

// At returns the repository whose work tree, or bare git folder, is root; or nil.
func At(root string, bare bool) *Repo {
	dir := Locate(root)
	if dir == "" && bare && IsGitFolder(root) {
		dir = root
	}
	if dir == "" {
		return nil
	}
	return open(root, dir)
}

func open(root, dir string) *Repo {
	r := &Repo{Root: root, Dir: dir, Common: CommonDir(dir)}
	r.readConfig()
	for key := range r.Config {
		r.partial = r.partial || key == "extensions.partialclone" || strings.HasSuffix(key, ".promisor")
	}
	r.SHA256 = r.Config["extensions.objectformat"] == "sha256"
	r.Index = sync.OnceValue(r.readIndex)
	return r
}

// Locate returns the git folder that root's .git is or names, or "" if there is none.
func Locate(root string) string {
	dir := filepath.Join(root, ".git")
	if IsGitFolder(dir) {
		return dir
	}
	if target, ok := strings.CutPrefix(readPointer(dir), "gitdir: "); ok && IsGitFolder(fspath.From(root, target)) {
		return fspath.From(root, target)
	}
	return ""
}

// CommonDir returns the folder that holds a git folder's objects and refs: itself, except for a linked worktree's.
func CommonDir(dir string) string {
	if dir == "" {
		return ""
	}
	return fspath.From(dir, readPointer(filepath.Join(dir, "commondir")))
}

// readPointer reads a file that holds paths of other git folders.
func readPointer(path string) string {
	data, _, _ := fspath.ReadRegular(path, 0, maxPointerFile)
	return strings.TrimRight(string(data), "\r\n")
}

// IsGitFolder reports whether dir is a git folder, as opposed to a file that points to one.
func IsGitFolder(dir string) bool { return fspath.Exists(filepath.Join(dir, "HEAD")) }

// Prefix is dir's path within the work tree: empty, or ending in a slash.
func (r *Repo) Prefix(dir string) string {
	if dir == r.Root {
		return ""
	}
	return strings.TrimPrefix(strings.TrimPrefix(dir, r.Root), "/") + "/"
}

func newHash(useSHA256 bool) hash.Hash {
	if useSHA256 {
		return sha256.New()
	}
	return sha1.New()
}

// Head returns the content of HEAD: a commit's id, or "ref: " and a branch.
func (r *Repo) Head() string {
	if r.Dir == "" {
		return ""
	}
	return firstLine(filepath.Join(r.Dir, "HEAD"))
}

// Commit returns the id of the commit that is checked out, or "".
func (r *Repo) Commit() string {
	value := r.Head()
	for range 5 {
		name, symbolic := strings.CutPrefix(value, "ref: ")
		if !symbolic {
			return value
		}
		value = firstLine(filepath.Join(r.Common, name))
		if value == "" {
			value = r.packedRefs()[name]
		}
	}
	return ""
}

// Refs returns the id of every branch, remote branch and tag.
func (r *Repo) Refs() map[string]string {
	refs := r.packedRefs()
	for _, kind := range []string{"refs/heads", "refs/remotes", "refs/tags"} {
		_ = fs.WalkDir(os.DirFS(r.Common), kind, func(name string, _ fs.DirEntry, _ error) error {
			id := firstLine(filepath.Join(r.Common, name))
			if id != "" && !strings.HasPrefix(id, "ref: ") && !strings.HasSuffix(name, ".lock") {
				refs[name] = id
			}
			return nil
		})
	}
	delete(refs, "refs/stash")
	return refs
}

func (r *Repo) packedRefs() map[string]string {
	refs := map[string]string{}
	for line := range strings.Lines(string(readSmall(filepath.Join(r.Common, "packed-refs")))) {
		if id, name, ok := strings.Cut(strings.TrimSpace(line), " "); ok && id != "#" {
			refs[name] = id
		}
	}
	return refs
}

func firstLine(path string) string {
	line, _, _ := bytes.Cut(readSmall(path), []byte("\n"))
	return string(bytes.TrimSpace(line))
}

// readSmall returns a regular file's content, or nothing.
func readSmall(path string) []byte {
	data, _, _ := fspath.ReadRegular(path, 0, maxSmallFile)
	return data
}

// ReadRules returns an ignore or attribute file of the work tree. Like git, it follows no link.
func ReadRules(path string) string {
	data, _, _ := fspath.ReadRegular(path, syscall.O_NOFOLLOW, maxSmallFile)
	return string(data)
}

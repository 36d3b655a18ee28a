package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sys/unix"

	"agentrun/checkpoint/internal/store"
	"agentrun/internal/atomicfile"
	"agentrun/internal/diskspace"
	"agentrun/internal/fspath"
	"agentrun/internal/gitdir"
	"agentrun/internal/layer"
)

const (
	largeDir   = "large"
	linkSuffix = ".link"
	maxPacked  = 1 << 20 // a larger copy is a file of its own, so that it can be dropped
	// hugeBudget bounds the time and room spent on copying files that are too large to hash.
	hugeBudget = 2 << 30
)

// largeCopies holds copies of files over maxPacked, each named by its id. Those in live are of content that the view
// knows, and go when it no longer does. Those in kept are the last of their content, and stay until the run is pruned.
//
// A file over maxCopied that can't be cloned or copied gets a hard link, which outlives its deletion or
// replacement but not a write in place. Its id, which is made of its stamp, tells if that has happened.
type largeCopies struct {
	live, kept string

	mu     sync.Mutex
	budget int64                   // what is left for huge files
	spent  map[plumbing.Hash]int64 // by each of them
}

func newLargeCopies(private, kept string) *largeCopies {
	return &largeCopies{
		live: filepath.Join(private, largeDir), kept: filepath.Join(kept, largeDir),
		budget: hugeBudget, spent: map[plumbing.Hash]int64{},
	}
}

// find returns the file that holds the content, or "".
func (c *largeCopies) find(s store.State) string {
	if s.Size <= maxPacked {
		return ""
	}
	for _, dir := range []string{c.kept, c.live} {
		file := filepath.Join(dir, s.ID.String())
		if e, err := statAt(unix.AT_FDCWD, file); err == nil && e.IsRegular() && e.Size == s.Size {
			return file
		}
		if e, err := statAt(unix.AT_FDCWD, file+linkSuffix); err == nil && stampedState(e).ID == s.ID {
			return file + linkSuffix
		}
	}
	return ""
}

// save copies content that has been hashed.
func (c *largeCopies) save(s store.State, content io.Reader) error {
	if c.find(s) != "" {
		return nil
	}
	return c.create(s, func(file *os.File) error { return copySparse(file, content, s.Size) })
}

func (c *largeCopies) create(s store.State, fill func(*os.File) error) error {
	if err := os.MkdirAll(c.live, 0o700); err != nil {
		return err
	}
	if err := atomicfile.Via(c.live, filepath.Join(c.live, s.ID.String()), 0o600, fill); err != nil {
		return fmt.Errorf("copy a file to %s: %w", c.live, err)
	}
	return nil
}

// saveHuge does what it can for a file over maxCopied: a clone, a copy, a hard link or nothing.
func (c *largeCopies) saveHuge(dir int, name string, e entry) {
	if c.find(e.State) != "" {
		return
	}
	source, err := openAt(dir, name)
	if err != nil {
		return
	}
	defer source.Close()
	err = c.create(e.State, func(file *os.File) error {
		if cloneFile(file, source) != nil {
			if diskspace.Below(c.live, 2*uint64(e.Size)) || !c.spend(e.State) {
				return errLost
			}
			if err := copySparse(file, source, e.Size); err != nil {
				return err
			}
		}
		if now, _ := statAt(dir, name); now.stamp != e.stamp {
			return errMoving
		}
		return nil
	})
	if err != nil {
		c.refund(e.ID)
		_ = unix.Linkat(dir, name, unix.AT_FDCWD, filepath.Join(c.live, e.ID.String()+linkSuffix), 0)
	}
}

// spend takes a huge file's size out of the budget, if that much is left.
func (c *largeCopies) spend(s store.State) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.Size > c.budget {
		return false
	}
	c.budget, c.spent[s.ID] = c.budget-s.Size, s.Size
	return true
}

func (c *largeCopies) refund(id plumbing.Hash) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.budget += c.spent[id]
	delete(c.spent, id)
}

// keep makes the copy of some content, if there is one, outlive the run.
func (c *largeCopies) keep(s store.State) error {
	file := c.find(s)
	if filepath.Dir(file) != c.live {
		return nil
	}
	if err := os.MkdirAll(c.kept, 0o700); err != nil {
		return err
	}
	c.refund(s.ID)
	return os.Rename(file, filepath.Join(c.kept, filepath.Base(file)))
}

// moveIn moves a file of the workspace among the kept copies.
func (c *largeCopies) moveIn(from *disk, name string, s store.State) error {
	if err := os.MkdirAll(c.kept, 0o700); err != nil {
		return err
	}
	to, err := openDisk(c.kept)
	if err != nil {
		return err
	}
	defer to.Close()
	return transfer(from, name, to, s.ID.String())
}

// dropSuperseded deletes the live copies of content that the view no longer knows.
func (c *largeCopies) dropSuperseded(v *view) {
	files, _ := os.ReadDir(c.live)
	if len(files) == 0 {
		return
	}
	needed := map[plumbing.Hash]bool{}
	for _, entries := range v.folders {
		for _, e := range entries {
			if e.Size > maxPacked {
				needed[e.ID] = true
			}
		}
	}
	for _, s := range v.original {
		needed[s.ID] = true
	}
	for _, file := range files {
		if id := plumbing.NewHash(file.Name()); !needed[id] { // NewHash stops at a suffix
			c.refund(id)
			_ = os.Remove(filepath.Join(c.live, file.Name())) // the run's end tries again
		}
	}
}

// copySparse writes exactly size bytes, and leaves holes where they are zero.
func copySparse(file *os.File, content io.Reader, size int64) error {
	buffer := make([]byte, blockSize)
	for at := int64(0); at < size; {
		block := buffer[:min(blockSize, size-at)]
		if _, err := io.ReadFull(content, block); err != nil {
			return errors.Join(errMoving, err)
		}
		if block[0] != 0 || bytes.Count(block, []byte{0}) < len(block) {
			if _, err := file.WriteAt(block, at); err != nil {
				return err
			}
		}
		at += int64(len(block))
	}
	return file.Truncate(size)
}

// holds reports whether content, which has the state's size, is that state's. It is for a file over
// maxCopied whose stamp has changed.
func (c *largeCopies) holds(content io.Reader, s store.State) bool {
	if !s.Lost {
		id, err := hashOf(content, s.Size)
		return err == nil && id == s.ID
	}
	copied, err := os.Open(c.find(s))
	if err != nil {
		return false
	}
	defer copied.Close()
	return layer.SameBytes(copied, content)
}

// hashOf names size bytes of content as a blob.
func hashOf(content io.Reader, size int64) (plumbing.Hash, error) {
	hash := gitdir.NewObjectHash(plumbing.BlobObject, size, false)
	if _, err := io.CopyN(hash, content, size); err != nil {
		return plumbing.ZeroHash, errors.Join(errMoving, err)
	}
	return plumbing.Hash(hash.Sum(nil)), nil
}

// HoldsLink reports whether one of the file's hard links is the Tracker's own.
func (t *Tracker) HoldsLink(path string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return filepath.Ext(t.large.find(t.view.at(path).State)) == linkSuffix
}

// ShareLargeFiles gives a fork the large files that its run has kept. Both folders are an Options.Kept.
func ShareLargeFiles(kept, forkKept string) error {
	from, to := filepath.Join(kept, largeDir), filepath.Join(forkKept, largeDir)
	for _, name := range fspath.Names(from) {
		if err := os.MkdirAll(to, 0o700); err != nil {
			return err
		}
		if err := os.Link(filepath.Join(from, name), filepath.Join(to, name)); err != nil {
			return err
		}
	}
	return nil
}

// KeptFile is the last copy of a file.
type KeptFile struct{ Path, Copy string }

// KeepLargeFiles is for a workspace that is about to be deleted. It moves out the files that the run wrote
// and that are too large for the store, so that Materialize can bring them back.
func (t *Tracker) KeepLargeFiles() (kept []KeptFile, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	d, err := openDisk(t.dir)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	for _, name := range t.history.sortedPaths() {
		trail := t.history.paths[name]
		if len(trail.spans) == 0 || trail.last.Size <= maxPatched {
			continue
		}
		if now, _ := t.stateOf(d, name, trail.last); now.ID == trail.last.ID {
			err = errors.Join(err, t.large.moveIn(d, name, trail.last))
		}
		if file := t.large.find(trail.last); filepath.Dir(file) == t.large.kept {
			kept = append(kept, KeptFile{name, file})
		}
	}
	return kept, err
}

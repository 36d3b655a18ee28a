package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sys/unix"

	"agentrun/checkpoint/internal/store"
	"agentrun/internal/atomicfile"
	"agentrun/internal/gitdir"
	"agentrun/internal/layer"
)

const (
	linkMode  = unix.S_IFLNK | 0o777
	blockSize = 128 << 10 // how much of a file is in memory at once
)

var (
	errMoving = errors.New("it changed while it was read")
	buffers   = sync.Pool{New: func() any { return new([blockSize]byte) }}
)

// isTemporary recognises what an interrupted atomic save leaves behind.
func isTemporary(name string) bool {
	random, ok := strings.CutPrefix(name, atomicfile.TempPrefix)
	return ok && len(random) >= 8 && strings.Trim(random, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789") == ""
}

func typeOf(mode fs.FileMode) uint32 {
	switch mode.Type() {
	case 0:
		return unix.S_IFREG
	case fs.ModeDir:
		return unix.S_IFDIR
	case fs.ModeSymlink:
		return unix.S_IFLNK
	}
	return unix.S_IFIFO
}

// openAt opens a file in the open folder dir. It follows no link, and a pipe doesn't block it.
func openAt(dir int, name string) (*os.File, error) {
	fd, err := layer.OpenAt(dir, name, unix.O_NONBLOCK)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// statAt returns an entry with no ID.
func statAt(dir int, name string) (e entry, err error) {
	var st unix.Stat_t
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	}
	mode := uint32(st.Mode) //nolint:unconvert // 16 bits on macOS
	return newEntry(mode, st.Size, stamp{st.Ctim.Nano(), st.Mtim.Nano(), st.Ino}, st.Nlink > 1), err
}

// newEntry makes an entry of what a stat says. It leaves out a link's permission bits and a folder's size,
// which depend on the file system.
func newEntry(mode uint32, size int64, stamp stamp, linked bool) entry {
	e := entry{State: store.State{Mode: mode, Size: size}, stamp: stamp}
	switch {
	case e.IsLink():
		e.Mode = linkMode
	case e.IsDir():
		e.Size = 0
	case e.IsRegular() && linked:
		e.flags = isLinked
	}
	return e
}

// stampedState stands in for content that can't be read. Its id is made of the file's size, time and inode.
func stampedState(e entry) store.State {
	e.Lost, e.ID = true, store.BlobID(fmt.Appendf(nil, "unread %d %d %d", e.Size, e.mtime, e.ino))
	return e.State
}

// matches reports whether the index vouches that the file is what git last read there.
func (e entry) matches(staged *gitdir.Entry, index *gitdir.Index) bool {
	return staged != nil && staged.Plain() && staged.Mode&unix.S_IFMT == e.Mode&unix.S_IFMT &&
		staged.Ctime == e.ctime && staged.Mtime == e.mtime && staged.Ino == uint32(e.ino) &&
		int64(staged.Size) == e.Size && max(e.ctime, e.mtime) < index.Written
}

// file returns a file's entry. It reads the file only if neither the view nor the index vouches for it.
func (v *visit) file(name, path string, old entry) (entry, error) {
	now, err := v.stat(name, path)
	switch {
	case errors.Is(err, unix.ENOENT):
		return entry{}, nil
	case err != nil || now.IsDir():
		return old, nil
	case now.stamp == old.stamp && now.Size == old.Size && now.Mode == old.Mode && !old.is(isUnsure):
		return old, nil
	}
	var staged *gitdir.Entry
	if v.purpose == adopting && !v.source.removable && !v.source.SHA256 {
		staged = v.tracked.Find(v.source.name(path))
	}
	if now.matches(staged, &v.tracked) && v.verbatim(staged) && v.source.Keeps(staged) {
		now.ID = plumbing.Hash([]byte(staged.ID))
		return now, nil
	}
	if layer.Recent(now.ctime, v.began) {
		now.flags |= isUnsure
	}
	if now.Size > maxCopied {
		return v.hugeFile(name, old, now, now.matches(staged, &v.tracked)), nil
	}
	var saveErr error
	err = readAt(v.fd, name, &now, func(content io.Reader) {
		inIndex := staged != nil && staged.ID == string(now.ID[:]) && v.source.Keeps(staged)
		if v.purpose != adopting || inIndex || v.store.Has(now.ID) {
			return
		}
		now.flags |= isCopied
		if now.Size > maxPacked {
			saveErr = v.large.save(now.State, content)
		} else {
			saveErr = v.private.save(now.ID, now.Size, content)
		}
	})
	if outOfResources(err) {
		return old, fmt.Errorf("read %s: %w", path, err)
	}
	if errors.Is(saveErr, errMoving) {
		err, saveErr = saveErr, nil
	}
	if err != nil {
		if now.unwrittenSince(old) {
			now.ID, now.Lost = old.ID, old.Lost
		} else {
			now.State = stampedState(now)
		}
		now.flags |= isCopied
	} else if old.Lost && stampedState(now).ID == old.ID && v.purpose == comparing {
		now.ID, now.Lost, now.flags = old.ID, true, now.flags|isUnsure // it has only become readable
	}
	return now, saveErr
}

// stat looks at a file, unless it has just been copied here, and was looked at then.
func (v *visit) stat(name, path string) (entry, error) {
	if l := v.copied; l != nil {
		if file := l.copies[l.top.name(path)]; file != nil && file.Copy.Mode != 0 {
			return stampedEntry(file.Copy), nil
		}
	}
	return statAt(v.fd, name)
}

// unwrittenSince reports whether the file is the same one, with the same size and time.
func (e entry) unwrittenSince(old entry) bool {
	return old.isFile() && e.Size == old.Size && e.mtime == old.mtime && e.ino == old.ino
}

// hugeFile returns the entry of a file over maxCopied, which is read only to tell a touch from a write.
// One that the index calls clean is not copied: git has it, if only through a filter that agentrun can't run.
func (v *visit) hugeFile(name string, old, now entry, clean bool) entry {
	same := now.unwrittenSince(old)
	if !same && old.isFile() && now.Size == old.Size {
		if file, err := openAt(v.fd, name); err == nil {
			same = v.large.holds(io.LimitReader(file, now.Size), old.State)
			_ = file.Close()
		}
	}
	if same {
		now.ID, now.Lost = old.ID, old.Lost
	} else {
		now.State = stampedState(now)
	}
	now.flags |= isCopied
	if v.purpose == adopting && now.Lost && !clean && v.keepsHuge {
		v.large.saveHuge(v.fd, name, now)
	}
	return now
}

// verbatim reports whether git is known to store the file's bytes as they are.
func (v *visit) verbatim(staged *gitdir.Entry) bool {
	attributes, ok := v.attributes.Load(v.source)
	if !ok {
		attributes, _ = v.attributes.LoadOrStore(v.source, v.source.Attributes())
	}
	conversion, filtered := attributes.(*gitdir.Attributes).Conversion(staged.Path)
	if filtered || conversion.Filter != "" {
		return false
	}
	// Converting line endings can't keep the size. But go-git looks sizes up one at a time, so a small file
	// is quicker to read.
	const worthAsking = 64 << 10
	return !conversion.Text ||
		staged.Size >= worthAsking && v.source.Size(plumbing.Hash([]byte(staged.ID))) == int64(staged.Size)
}

// readAt hashes a file or link into e.ID, and then calls use with the content.
func readAt(dir int, name string, e *entry, use func(io.Reader)) error {
	if e.Size < blockSize {
		buffer := buffers.Get().(*[blockSize]byte)
		defer buffers.Put(buffer)
		content := buffer[:e.Size]
		if e.IsLink() { // not every file system gives the target's size
			content = buffer[:]
		}
		n, err := layer.ReadAt(dir, name, e.Mode, content)
		if err != nil {
			return err
		}
		e.ID, e.Size = store.BlobID(content[:n]), int64(n)
		use(bytes.NewReader(content[:n]))
		return nil
	}
	file, err := openAt(dir, name)
	if err != nil {
		return err
	}
	defer file.Close()
	e.ID, err = hashOf(file, e.Size)
	if err == nil {
		use(io.NewSectionReader(file, 0, e.Size))
	}
	return err
}

package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"agentrun/checkpoint/internal/store"
	"agentrun/internal/secret"
)

// Nobody can tell who wrote a file during an action, so undoing one never deletes. It moves what it finds
// to a numbered folder under takenDir, from where Shelve passes it on.
const (
	takenDir    = "taken"
	withheldDir = "reverted"
)

// numbered fills folders named parent/prefixN. It begins another when a path comes a second time.
type numbered struct {
	parent, prefix string
	perm           fs.FileMode
	to             *disk // nil until the first path
}

// makeRoom gets n.to ready for the path.
func (n *numbered) makeRoom(name string) error {
	if n.to != nil && !n.to.hasRoomFor(name) {
		n.leave()
	}
	for number := 1; n.to == nil; number++ {
		dir := filepath.Join(n.parent, n.prefix+strconv.Itoa(number))
		if err := os.MkdirAll(n.parent, n.perm); err != nil {
			return err
		}
		err := os.Mkdir(dir, n.perm)
		if err == nil {
			n.to, err = openDisk(dir)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return n.to.MkdirAll(path.Dir(name), 0o777)
}

// leave closes the present folder, and removes it if it got no file.
func (n *numbered) leave() {
	if n.to != nil {
		_ = n.to.Close() // nothing is buffered
		removeEmptyTree(n.to.Name())
		n.to = nil
	}
}

// taker moves paths out of the workspace.
type taker struct {
	numbered
	from *disk
}

// TakenDir returns the folder within an Options.Kept that Shelve empties. Other code that takes files out of the
// workspace may put a folder of them there, named with a prefix such as "protected-" that replaces Shelf.Prefix.
func TakenDir(kept string) string { return filepath.Join(kept, takenDir) }

// TakenDir is the function of that name, for this Tracker.
func (t *Tracker) TakenDir() string { return TakenDir(t.kept) }

// newTaker's prefix is a key of whyTaken. from is nil if the taker will only write.
func (t *Tracker) newTaker(from *disk, prefix string) *taker {
	return &taker{numbered{parent: t.TakenDir(), prefix: prefix, perm: 0o700}, from}
}

// close leaves no folder behind that holds nothing.
func (k *taker) close() {
	if k.to != nil {
		k.leave()
		_, _ = os.Remove(k.parent), os.Remove(filepath.Dir(k.parent))
	}
}

// take moves a path out of the workspace. If it can't, the path stays as it is.
func (k *taker) take(name string) error {
	e, err := k.from.stat(name)
	if err != nil || !e.Exists() {
		return err
	}
	err = k.makeRoom(name)
	if err == nil {
		err = transfer(k.from, name, k.to, name)
	}
	if err != nil {
		return fmt.Errorf("%s was left as it is, since it could not be kept in %s: %w", name, k.parent, err)
	}
	return nil
}

// write keeps content that is at no path of the workspace any more.
func (k *taker) write(name string, content io.Reader) error {
	if err := k.makeRoom(name); err != nil {
		return err
	}
	file, err := k.to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// transfer moves a file, link or folder. It renames if it can, which also catches a write that is under way.
func transfer(from *disk, name string, to *disk, dest string) error {
	e, err := from.lstat(name)
	if err != nil || !e.Exists() {
		return err
	}
	if err := to.MkdirAll(path.Dir(dest), 0o777); err != nil {
		return err
	}
	if e.IsDir() {
		_ = from.Chmod(name, 0o700) // a closed folder can't be moved; the rename reports it
	}
	// A file with other names is copied, or it would go on changing with them.
	if !e.is(isLinked) {
		err := from.withWriteAccess(path.Dir(name), func() error { return across(from, name, to, dest, unix.Renameat) })
		if !errors.Is(err, unix.EXDEV) {
			return err
		}
	}
	switch {
	case e.IsDir():
		children, err := from.names(name)
		for _, child := range children {
			err = errors.Join(err, transfer(from, name+"/"+child, to, dest+"/"+child))
		}
		if err != nil {
			return err
		}
	case e.IsRegular() || e.IsLink():
		if err := copySettled(from, name, to, dest); err != nil {
			return err
		}
	}
	return from.withWriteAccess(path.Dir(name), func() error { return from.Remove(name) })
}

// across makes a system call that takes two paths, each as a folder and a name in it.
func across(from *disk, name string, to *disk, dest string, call func(int, string, int, string) error) error {
	source, err := from.Open(path.Dir(name))
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := to.Open(path.Dir(dest))
	if err != nil {
		return err
	}
	defer target.Close()
	return call(int(source.Fd()), path.Base(name), int(target.Fd()), path.Base(dest))
}

// copySettled copies a file again for as long as it changes meanwhile.
func copySettled(from *disk, name string, to *disk, dest string) error {
	const attempts = 10
	for range attempts {
		before, err := from.lstat(name)
		if err == nil && before.IsRegular() && before.Mode&0o400 == 0 {
			err = from.Chmod(name, permissions(before.Mode|0o400))
		}
		if err == nil {
			err = copyAsFile(from, name, before.State, to, dest, nil)
		}
		if err != nil {
			return err
		}
		if after, err := from.lstat(name); err != nil || after.stamp == before.stamp && after.Size == before.Size {
			return err
		}
	}
	return errMoving
}

// copyAsFile writes a file's content, or a link's target, to a regular file. The mask may be nil.
func copyAsFile(from *disk, name string, s store.State, to *disk, dest string, mask *secret.Masker) error {
	content, err := from.open(name, s)
	if err != nil {
		return err
	}
	defer content.Close()
	file, err := to.OpenFile(dest, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, shelvedMode(s))
	if err != nil {
		return err
	}
	masked := mask.Writer(file)
	_, err = io.Copy(masked, content)
	if err = errors.Join(err, masked.Close(), file.Close()); err != nil {
		_ = to.Remove(dest) // half a copy must not pass for a whole one
	}
	return err
}

func shelvedMode(s store.State) fs.FileMode {
	if s.GitMode() == 0o100755 {
		return 0o755
	}
	return 0o644
}

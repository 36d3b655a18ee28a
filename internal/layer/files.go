package layer

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"agentrun/internal/fspath"
)

// Stat is enough of a path's metadata to tell that it has not changed. Its zero value is an absent path.
type Stat struct {
	Mode, UID, GID     uint32
	Size, Mtime, Ctime int64
	Ino                uint64
}

// A file system's clock advances in ticks. These are upper bounds for one that keeps nanoseconds, and one that doesn't.
const FineTick, coarseTick = 25 * time.Millisecond, 2100 * time.Millisecond

// Recent reports whether a file with this ctime could be written again without its stat changing.
func Recent(ctime int64, now time.Time) bool {
	tick := FineTick
	if ctime%1e7 == 0 {
		tick = coarseTick
	}
	return ctime >= now.Add(-tick).UnixNano()
}

// IsReadable reports whether this user can read the file, link or folder.
func IsReadable(path string) bool {
	return isLink(Lstat(path).Mode) || unix.Access(path, unix.R_OK) == nil
}

// Lstat returns the zero Stat for a path that can't be looked at.
func Lstat(path string) Stat { return lstatAt(unix.AT_FDCWD, path) }

func lstatAt(dir int, name string) Stat {
	var st unix.Stat_t
	err := error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		err = unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err != nil {
		return Stat{}
	}
	mode := uint32(st.Mode) //nolint:unconvert // 16 bits on macOS
	return Stat{mode, st.Uid, st.Gid, st.Size, st.Mtim.Nano(), st.Ctim.Nano(), st.Ino}
}

// OpenAt opens a name in the open folder dir for reading. It follows no link.
func OpenAt(dir int, name string, flags int) (int, error) {
	for {
		fd, err := unix.Openat(dir, name, flags|unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// ReadAt fills content with the start of a file or a link's target, and returns how much there was.
// It uses system calls directly, since an os.File would double their number.
func ReadAt(dir int, name string, mode uint32, content []byte) (done int, err error) {
	if isLink(mode) {
		return unix.Readlinkat(dir, name, content)
	}
	fd, err := OpenAt(dir, name, unix.O_NONBLOCK)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	for done < len(content) {
		n, err := unix.Read(fd, content[done:])
		if n <= 0 && !errors.Is(err, unix.EINTR) {
			return done, os.NewSyscallError("read", err)
		}
		done += max(n, 0)
	}
	return done, nil
}

// FileEdit returns the edit that gives name what the file or link at path holds.
func FileEdit(name, path string) Edit {
	st := Lstat(path)
	return Edit{Path: name, Mode: st.Mode, ModTime: st.Mtime, Open: func() (io.ReadCloser, error) {
		if isLink(st.Mode) {
			target, err := os.Readlink(path)
			return io.NopCloser(strings.NewReader(target)), err
		}
		return os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	}}
}

// HeldAt reports whether path holds what the edit says, as far as git would see.
func (e Edit) HeldAt(path string) bool {
	now := FileEdit(e.Path, path)
	const seen = syscall.S_IFMT | 0o100
	switch {
	case e.IsDir() || e.Absent():
		return now.Mode&syscall.S_IFMT == e.Mode&syscall.S_IFMT
	case now.Mode&seen != e.Mode&seen:
		return false
	}
	want, err := e.Open()
	if err != nil {
		return false
	}
	defer want.Close()
	have, err := now.Open()
	if err != nil {
		return false
	}
	defer have.Close()
	return SameBytes(want, have)
}

// SameBytes reports whether both can be read to their end, and hold the same.
func SameBytes(a, b io.Reader) bool {
	bufA, bufB := make([]byte, 32<<10), make([]byte, 32<<10)
	for {
		n, errA := io.ReadFull(a, bufA)
		m, errB := io.ReadFull(b, bufB)
		if !bytes.Equal(bufA[:n], bufB[:m]) {
			return false
		}
		if errA != nil || errB != nil {
			return errors.Is(errA, errB)
		}
	}
}

// create makes the edit's file or link at path, where there is none.
func (e Edit) create(path string) error {
	if isWhiteout(e.Mode) {
		return os.NewSyscallError("mknod", unix.Mknod(path, syscall.S_IFCHR, 0))
	}
	content, err := e.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	if e.IsLink() {
		target, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		return errors.Join(os.Symlink(string(target), path), touch(path, e.ModTime))
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(fs.FileMode(e.Mode&0o777)), file.Close(), touch(path, e.ModTime))
}

// touch sets the modification time of a file or of a link itself. With 0 it does nothing.
func touch(path string, nanos int64) error {
	if nanos == 0 {
		return nil
	}
	at := unix.NsecToTimespec(nanos)
	err := unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW)
	return os.NewSyscallError("set the time of "+path, err)
}

func chmod(path string, mode uint32) error {
	return os.NewSyscallError("chmod "+path, syscall.Chmod(path, mode&0o7777))
}

// chown gives path the owner of like. Only root can, and only root needs to.
func chown(path string, like Stat) {
	if like.Mode != 0 && os.Geteuid() == 0 {
		_ = os.Lchown(path, int(like.UID), int(like.GID))
	}
}

// Copy copies a file, a link or a tree with its modes and times, to where there is nothing.
// It leaves out sockets and their like, and the paths that skip names, if it is given.
func Copy(from, to string, skip func(path string) bool) error {
	st := Lstat(from)
	switch {
	case skip != nil && skip(from):
		return nil
	case isRegular(st.Mode) || isLink(st.Mode):
		return FileEdit("", from).create(to)
	case !isDir(st.Mode):
		return nil
	}
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := os.Mkdir(to, 0o700); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := Copy(from+"/"+entry.Name(), to+"/"+entry.Name(), skip); err != nil {
			return err
		}
	}
	return errors.Join(chmod(to, st.Mode), touch(to, st.Mtime))
}

// move renames, or between file systems copies and then removes. Whenever it is
// killed, a whole copy is at from or at to.
func move(from, to string) error {
	st := Lstat(from)
	if isDir(st.Mode) && st.Mode&0o200 == 0 { // a folder that can't be written can't get a new parent
		_ = chmod(from, st.Mode|0o200)
		defer chmod(to, st.Mode) //nolint:errcheck // it is gone if the move failed
	}
	err := os.Rename(from, to)
	if !errors.Is(err, syscall.EXDEV) {
		return err
	}
	partial := filepath.Join(filepath.Dir(to), ".agentrun-MOVINGHERE")
	if err := errors.Join(fspath.RemoveTree(partial), Copy(from, partial, nil)); err != nil {
		return errors.Join(err, fspath.RemoveTree(partial))
	}
	chown(partial, st)
	if err := os.Rename(partial, to); err != nil && !errors.Is(err, fs.ErrNotExist) { // a socket is not copied
		return err
	}
	return fspath.RemoveTree(from)
}

// withWritableParent runs change while the folder that holds path can be written.
func withWritableParent(path string, change func() error) error {
	parent := filepath.Dir(path)
	if st := Lstat(parent); isDir(st.Mode) && st.Mode&0o300 != 0o300 && chmod(parent, st.Mode|0o700) == nil {
		defer chmod(parent, st.Mode) //nolint:errcheck // it has just worked
	}
	return change()
}

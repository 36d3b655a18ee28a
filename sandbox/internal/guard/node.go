package guard

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"agentrun/internal/atomicfile"
	"agentrun/internal/fspath"
	"agentrun/internal/gitdir"
	"agentrun/internal/layer"
)

// A node is a file, link or folder as it was.
type node struct {
	info    fs.FileInfo
	settled layer.Stat // zero unless the file was old enough that any further change must move its ctime
	content []byte
}

// coarsestTick is the worst resolution of file times to expect.
const coarsestTick = 2 * time.Second

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

// readFile returns the node of a file or link.
func readFile(path string, info fs.FileInfo) (n *node, err error) {
	n = &node{info: info}
	if stat := layer.Lstat(path); time.Since(time.Unix(0, stat.Ctime)) > coarsestTick {
		n.settled = stat
	}
	n.content, err = readContent(path, info)
	return n, err
}

func (n *node) untouched(path string) bool {
	return n != nil && n.settled.Mode != 0 && n.settled == layer.Lstat(path)
}

func readContent(path string, info fs.FileInfo) ([]byte, error) {
	switch info.Mode().Type() {
	case 0:
		return os.ReadFile(path)
	case fs.ModeSymlink:
		target, err := os.Readlink(path)
		return []byte(target), err
	}
	return nil, nil
}

// restore gives path the content and mode of the node, and reports whether it differed. A nil node is an absent path.
func (n *node) restore(path string, k *keeper) (differed bool, err error) {
	if n.untouched(path) {
		return false, nil
	}
	now, err := os.Lstat(path)
	switch {
	case err != nil && !absent(err):
		return false, err
	case n == nil && err != nil:
		return false, nil
	case n == nil:
		return true, removeAdded(path, k)
	case err == nil && now.IsDir() && n.info.IsDir():
		if now.Mode() == n.info.Mode() {
			return false, nil
		}
		return true, os.Chmod(path, n.info.Mode())
	}
	differed = true
	if err == nil && now.Mode() == n.info.Mode() && now.Size() <= 2*n.info.Size() {
		content, err := readContent(path, now)
		if err == nil && bytes.Equal(content, n.content) {
			return false, nil
		}
		// Even git diff rewrites the index, with fresh file times.
		differed = filepath.Base(path) != "index" || !gitdir.SameEntries(n.content, content)
	}
	if differed {
		k.keep(path)
	}
	if now != nil && (!now.Mode().IsRegular() || !n.info.Mode().IsRegular()) {
		if err := fspath.RemoveTree(path); err != nil {
			return true, err
		}
	}
	return differed, n.create(path)
}

// renamedTo returns the new path of a git folder that a command has renamed in place, or "".
// It must be renamed back, since a snapshot doesn't hold its objects.
func (n *node) renamedTo(git string) string {
	if now, err := os.Lstat(git); n == nil || err == nil && os.SameFile(n.info, now) {
		return ""
	}
	entries, _ := os.ReadDir(filepath.Dir(git))
	for _, entry := range entries {
		path := filepath.Join(filepath.Dir(git), entry.Name())
		if info, err := entry.Info(); err == nil && os.SameFile(n.info, info) {
			if _, err := os.Lstat(filepath.Join(path, "objects")); err == nil { // not just a reused inode
				return path
			}
		}
	}
	return ""
}

// removeAdded removes path, unless a link leads to it: then it is some other folder's file.
func removeAdded(path string, k *keeper) error {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Lstat(dir); err == nil && info.Mode().Type() == fs.ModeSymlink {
			return nil
		}
	}
	k.keep(path)
	return fspath.RemoveTree(path)
}

func (n *node) create(path string) error {
	switch n.info.Mode().Type() {
	case fs.ModeDir:
		return errors.Join(os.Mkdir(path, 0o700), os.Chmod(path, n.info.Mode()), keepOwner(path, n.info))
	case fs.ModeSymlink:
		return os.Symlink(string(n.content), path)
	case 0:
		return replace(path, n.content, n.info)
	}
	return nil
}

// Rewrite changes a regular file's content at once, and keeps its mode, owner and time.
func Rewrite(path string, content []byte) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if !fspath.HasNoLinks(path) || !info.Mode().IsRegular() {
		return errors.New("it is no longer a regular file in its own place")
	}
	return replace(path, content, info)
}

func replace(path string, content []byte, like fs.FileInfo) error {
	return atomicfile.Via(filepath.Dir(path), path, 0o600, func(f *os.File) error {
		_, err := f.Write(content)
		// Git trusts the index's entries by comparing their times with the index's own.
		return errors.Join(err, keepOwner(f.Name(), like), f.Chmod(like.Mode()),
			os.Chtimes(f.Name(), time.Time{}, like.ModTime()))
	})
}

func keepOwner(path string, like fs.FileInfo) error {
	if stat, ok := like.Sys().(*syscall.Stat_t); ok && os.Geteuid() == 0 && stat.Uid != 0 {
		return os.Lchown(path, int(stat.Uid), int(stat.Gid))
	}
	return nil
}

// Package fspath holds the small operations on paths that many packages need.
package fspath

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"agentrun/internal/xslices"
)

// Real makes path absolute, and follows the links in as much of it as exists.
func Real(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		parent, err := Real(filepath.Dir(path))
		return filepath.Join(parent, filepath.Base(path)), err
	} else if err != nil {
		return path, nil // whoever uses the path reports what is wrong with it
	}
	return resolved, nil
}

// From returns the clean path that a process in dir would mean by path.
func From(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// ExpandHome replaces a leading ~ with the user's home folder, if that is known.
func ExpandHome(path string) string {
	home, err := os.UserHomeDir()
	if err != nil || !strings.HasPrefix(path+"/", "~/") {
		return path
	}
	return strings.TrimSuffix(home, "/") + path[1:]
}

// Rel returns path relative to folder, if it lies in the folder or is the folder itself, whose name is ".".
// It goes by spelling alone and does no I/O. Nothing lies in the folder "".
func Rel(folder, path string) (name string, inside bool) {
	if folder == "" {
		return "", false
	}
	folder, path = filepath.Clean(folder), filepath.Clean(path)
	name, inside = path, true
	if folder == path {
		name = "."
	} else if folder != "." {
		name, inside = strings.CutPrefix(path, strings.TrimSuffix(folder, "/")+"/")
	}
	if !inside || !filepath.IsLocal(name) {
		return "", false
	}
	return name, true
}

// Inside reports whether path is the folder, or lies in it, as Rel sees it.
func Inside(folder, path string) bool {
	_, inside := Rel(folder, path)
	return inside
}

// InsideAny reports whether path is Inside one of the folders.
func InsideAny(folders []string, path string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return Inside(folder, path) })
}

// Exists reports whether anything has that name, even a link that leads nowhere.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// IsDir reports whether path is a folder, or a link that leads to one.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Names returns the sorted names in a folder, as far as it can be read.
func Names(dir string) []string {
	entries, _ := os.ReadDir(dir)
	return xslices.Map(entries, fs.DirEntry.Name)
}

// ReadRegular reads a regular file of up to limit bytes. Anything else is fs.ErrInvalid,
// and a pipe in the file's place doesn't block it. The flags are added to those for opening.
func ReadRegular(path string, flags int, limit int64) ([]byte, fs.FileInfo, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|flags, 0)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return nil, nil, fs.ErrInvalid
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, nil, err
	}
	return data, info, nil
}

// RemoveTree is os.RemoveAll, also for read-only folders such as a Go module cache.
func RemoveTree(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll reports what stays closed
		}
		return nil
	})
	return os.RemoveAll(path)
}

// HasNoLinks reports whether the clean, absolute path exists, and no part of it is a symbolic link.
// A command can put a link in place of any folder that it may write, to lead the runner elsewhere.
func HasNoLinks(path string) bool {
	resolved, err := filepath.EvalSymlinks(path)
	return err == nil && resolved == path
}

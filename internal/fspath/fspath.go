// Package fspath answers small questions about paths.
package fspath

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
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

// Inside reports whether path is the folder, or lies in it.
func Inside(folder, path string) bool {
	rel, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(rel)
}

// Exists reports whether anything has that name, even a link that leads nowhere.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Package atomicfile saves a file whole or not at all.
package atomicfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// TempPrefix begins the name of every temporary file, so that one left by a killed process can be recognised.
const TempPrefix = ".agentrun-"

// TempName returns a new name for a temporary file in dir.
func TempName(dir string) string { return filepath.Join(dir, TempPrefix+rand.Text()[:10]) }

// Write saves data at path, through a temporary file beside it and a rename.
func Write(path string, data []byte, perm fs.FileMode) error {
	return Stream(path, perm, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Stream is Write for content that fill produces.
func Stream(path string, perm fs.FileMode, fill func(io.Writer) error) error {
	return Via(filepath.Dir(path), path, perm, func(file *os.File) error {
		buffer := bufio.NewWriter(file)
		if err := fill(buffer); err != nil {
			return err
		}
		return buffer.Flush()
	})
}

// Via is Stream with the temporary file in tempDir, and given to fill as it is.
func Via(tempDir, path string, perm fs.FileMode, fill func(*os.File) error) error {
	temp := TempName(tempDir)
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	err = errors.Join(fill(file), file.Close())
	if err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		_ = os.Remove(temp)
	}
	return err
}

// Sweep removes the temporary files that a killed process left in dir.
func Sweep(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), TempPrefix) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

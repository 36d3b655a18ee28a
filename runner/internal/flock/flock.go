// Package flock locks workspaces, logs and batches. The kernel drops the locks of a process that dies.
package flock

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"agentrun/runner/internal/statedir"
)

// HeldError says that another run is changing the workspace.
type HeldError struct {
	Workspace string
	Holder    string // its id, if it keeps its state where we do
}

func (e *HeldError) Error() string {
	if e.Holder == "" {
		return "another process is changing " + e.Workspace
	}
	return fmt.Sprintf("run %s is changing %s", e.Holder, e.Workspace)
}

// Workspace claims dir for the holder. It locks the folder itself, which
// leaves no file behind and holds across users. The folders above it, up to
// top, are shared, so that a run on a whole repository and one on a part exclude each other.
func Workspace(dir, top, holder string) (release func(), err error) {
	var files []*os.File
	var notes []string
	release = func() {
		for _, note := range notes {
			_ = os.Remove(note)
		}
		for _, file := range files {
			_ = Release(file)
		}
	}
	for path, mode := dir, syscall.LOCK_EX; ; path, mode = filepath.Dir(path), syscall.LOCK_SH {
		file, err := os.Open(path)
		if err != nil {
			release()
			return nil, err
		}
		note := filepath.Join(statedir.Locks(), fmt.Sprintf("%x", sha256.Sum256([]byte(path)))[:24])
		files = append(files, file)
		if !Take(file, mode) {
			release()
			name, _ := os.ReadFile(note)
			return nil, &HeldError{Workspace: path, Holder: string(name)}
		}
		// The note only gives the next run a name to show, so failing to write it is no loss.
		if os.MkdirAll(filepath.Dir(note), 0o700) == nil && os.WriteFile(note, []byte(holder), 0o600) == nil {
			notes = append(notes, note)
		}
		if path == top || path == filepath.Dir(path) {
			return release, nil
		}
	}
}

// Take locks the file in a mode such as LOCK_EX, and reports whether it could.
// It waits a moment, since a process that only looks, or is dying, holds a lock briefly.
func Take(file *os.File, mode int) bool {
	for range 20 {
		if Try(file, mode) {
			return true
		}
		time.Sleep(10 * time.Millisecond)
	}
	return false
}

// Await locks the file for this process alone, however long that takes.
func Await(file *os.File) {
	for err := error(syscall.EINTR); errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
	}
}

// Try is Take without the wait. It counts a file system without locks as unlocked.
func Try(file *os.File, mode int) bool {
	return !errors.Is(syscall.Flock(int(file.Fd()), mode|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// Release unlocks and closes the file. Closing is not enough: a child between fork and exec shares the descriptor.
func Release(file *os.File) error {
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
	return file.Close()
}

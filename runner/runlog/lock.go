package runlog

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Locks are flocks, so the kernel drops those of a dead process.

// LockedError says that another run is changing the workspace.
type LockedError struct {
	Workspace string
	holder    string // its id, if it keeps its state where we do
}

func (e *LockedError) Error() string {
	if e.holder == "" {
		return "another process is changing " + e.Workspace
	}
	return fmt.Sprintf("run %s is changing %s", e.holder, e.Workspace)
}

// LockWorkspace claims dir for the holder. It locks the folder itself, which
// leaves no file behind and holds across users. The folders above it, up to
// top, are shared, so that a run on a whole repository and one on a part exclude each other.
func LockWorkspace(dir, top, holder string) (release func(), err error) {
	var files []*os.File
	var notes []string
	release = func() {
		for _, note := range notes {
			_ = os.Remove(note)
		}
		for _, file := range files {
			_ = unlock(file)
		}
	}
	for path, mode := dir, syscall.LOCK_EX; ; path, mode = filepath.Dir(path), syscall.LOCK_SH {
		file, err := os.Open(path)
		if err != nil {
			release()
			return nil, err
		}
		note := filepath.Join(stateDir(), "locks", fmt.Sprintf("%x", sha256.Sum256([]byte(path)))[:24])
		if files = append(files, file); !lock(file, mode) {
			release()
			name, _ := os.ReadFile(note)
			return nil, &LockedError{Workspace: path, holder: string(name)}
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

// lock waits a moment, since Live and a dying process hold a lock briefly.
func lock(file *os.File, mode int) bool {
	for range 20 {
		if tryLock(file, mode) {
			return true
		}
		time.Sleep(10 * time.Millisecond)
	}
	return false
}

// tryLock counts a file system without locks as unlocked.
func tryLock(file *os.File, mode int) bool {
	return !errors.Is(syscall.Flock(int(file.Fd()), mode|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// unlock doesn't leave it to Close: a child between fork and exec shares the descriptor.
func unlock(file *os.File) error {
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
	return file.Close()
}

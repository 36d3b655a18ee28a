package runlog

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"agentrun/runner/internal/flock"
	"agentrun/runner/internal/statedir"
)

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

// LockWorkspace claims dir for the holder. It locks the folder itself, which leaves no file
// behind and holds across users. The folders above it, up to top, the root of its repository,
// are shared, so that a run on a whole repository and one on a part exclude each other.
func LockWorkspace(dir, top, holder string) (release func(), err error) {
	var files []*os.File
	var notes []string
	release = func() {
		for _, note := range notes {
			_ = os.Remove(note)
		}
		for _, file := range files {
			_ = flock.Release(file)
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
		if !flock.Take(file, mode) {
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

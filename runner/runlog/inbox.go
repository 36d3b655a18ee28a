package runlog

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"agentrun/internal/atomicfile"
)

// Steer leaves a message for the run in dir, which takes it at its next step.
func Steer(dir, message string) error {
	inbox := filepath.Join(dir, inboxDir)
	if err := os.MkdirAll(inbox, 0o700); err != nil {
		return err
	}
	name := fmt.Sprintf("%d-%d.txt", time.Now().UnixNano(), os.Getpid())
	return atomicfile.Write(filepath.Join(inbox, name), []byte(message), 0o600)
}

// Waiting returns the files of the messages that the run has not taken, oldest first.
func Waiting(dir string) []string {
	entries, _ := os.ReadDir(filepath.Join(dir, inboxDir))
	var paths []string
	for _, entry := range entries {
		if entry.Type().IsRegular() && filepath.Ext(entry.Name()) == ".txt" {
			paths = append(paths, filepath.Join(dir, inboxDir, entry.Name()))
		}
	}
	return paths
}

// Deliver passes each waiting message to take, and only then deletes it, so
// that a crash loses none.
func Deliver(dir string, take func(message string)) {
	for _, path := range Waiting(dir) {
		if message, err := os.ReadFile(path); err == nil {
			take(string(message))
			_ = os.Remove(path)
		}
	}
}

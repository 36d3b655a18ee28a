// Package inbox holds the messages that steer a live run, as files in its run folder.
package inbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"agentrun/internal/atomicfile"
	"agentrun/runner/internal/statedir"
)

const inboxDir = "inbox"

// Send leaves a message for the run in dir, which takes it at its next step.
func Send(dir, message string) error {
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

// MoveOut makes the inbox a link to a folder that commands can't write, so that none can steer the run.
func MoveOut(dir, id string) error {
	inbox := filepath.Join(dir, inboxDir)
	if err := moveMessages(dir, statedir.Work(id)); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(inbox), os.Symlink(filepath.Join(statedir.Work(id), inboxDir), inbox))
}

// MoveBack undoes MoveOut, if that was done.
func MoveBack(dir, id string) error {
	inbox := filepath.Join(dir, inboxDir)
	if info, err := os.Lstat(inbox); err != nil || info.IsDir() {
		return nil
	}
	if err := os.Remove(inbox); err != nil || len(Waiting(statedir.Work(id))) == 0 {
		return err
	}
	return moveMessages(statedir.Work(id), dir)
}

// moveMessages copies before it deletes, since the two may be on different file systems.
func moveMessages(from, to string) error {
	if err := os.MkdirAll(filepath.Join(to, inboxDir), 0o700); err != nil {
		return err
	}
	for _, path := range Waiting(from) {
		message, err := os.ReadFile(path)
		if err == nil {
			err = atomicfile.Write(filepath.Join(to, inboxDir, filepath.Base(path)), message, 0o600)
		}
		if err != nil {
			return err
		}
		_ = os.Remove(path) // at worst it is delivered twice
	}
	return nil
}

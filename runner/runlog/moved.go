package runlog

import (
	"errors"

	"agentrun/internal/fspath"
	"agentrun/runner/internal/flock"
	"agentrun/runner/internal/inbox"
	"agentrun/runner/internal/statedir"
)

// These are the public names of work that other packages do.

// Steer leaves a message for the run in dir, which takes it at its next step.
func Steer(dir, message string) error { return inbox.Send(dir, message) }

// Waiting returns the files of the messages that the run has not taken, oldest first.
func Waiting(dir string) []string { return inbox.Waiting(dir) }

// Deliver passes each waiting message to take, and then deletes it.
func Deliver(dir string, take func(message string)) { inbox.Deliver(dir, take) }

// MoveInboxOut moves the inbox to where the run's commands can't write it.
func MoveInboxOut(dir, id string) error { return inbox.MoveOut(dir, id) }

// MoveInboxBack undoes MoveInboxOut.
func MoveInboxBack(dir, id string) error { return inbox.MoveBack(dir, id) }

// PrivateRoot holds each run's PrivateDir.
func PrivateRoot() string { return statedir.PrivateRoot() }

// PrivateDir holds what must not be uploaded with a run's folder.
func PrivateDir(id string) string { return statedir.Private(id) }

// WorkDir holds what a live run's commands work with.
func WorkDir(id string) string { return statedir.Work(id) }

// TempDir names a new temporary folder that CleanUp will delete.
func TempDir(id string) (string, error) { return statedir.Temp(id) }

// CleanUp deletes what a run needs only while it is live.
func CleanUp(id string) error { return statedir.CleanUp(id) }

// RemoveTree is os.RemoveAll, also for read-only folders.
func RemoveTree(dir string) error { return fspath.RemoveTree(dir) }

// LockedError says that another run is changing the workspace.
type LockedError struct {
	Workspace string
	holder    string
}

func (e *LockedError) Error() string {
	return (&flock.HeldError{Workspace: e.Workspace, Holder: e.holder}).Error()
}

// LockWorkspace claims dir for the holder, as a run does. top is the root of its repository.
func LockWorkspace(dir, top, holder string) (release func(), err error) {
	release, err = flock.Workspace(dir, top, holder)
	if held, ok := errors.AsType[*flock.HeldError](err); ok {
		return nil, &LockedError{held.Workspace, held.Holder}
	}
	return release, err
}

package runlog

import (
	"agentrun/internal/fspath"
	"agentrun/runner/internal/statedir"
)

// These are the public names of what statedir and fspath do.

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

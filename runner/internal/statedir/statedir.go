// Package statedir lays out the folder in which a user's runs keep their state, and cleans up after them.
package statedir

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"agentrun/internal/fspath"
)

// root falls back to the temp folder, since a container may have no home that it can write.
func root() string {
	base := os.Getenv("XDG_STATE_HOME")
	if filepath.IsAbs(base) {
		return filepath.Join(base, "agentrun")
	}
	home, err := os.UserHomeDir()
	dir := filepath.Join(home, ".local", "state", "agentrun")
	if err == nil && os.MkdirAll(dir, 0o700) == nil {
		return dir
	}
	temp := filepath.Join(os.TempDir(), fmt.Sprintf("agentrun-state-%d", os.Getuid()))
	if makeOwn(temp) == nil {
		return temp
	}
	return filepath.Join("/", dir) // using it fails, with a path that explains itself
}

// Runs is where runs go without --out.
func Runs() string { return filepath.Join(root(), "runs") }

// Locks holds the names of the runs that have locked a workspace.
func Locks() string { return filepath.Join(root(), "locks") }

// PrivateRoot holds, per run, what must not be uploaded with its folder: the
// copies of uncommitted files.
func PrivateRoot() string { return filepath.Join(root(), "private") }

// Private is one run's folder under PrivateRoot.
func Private(id string) string { return filepath.Join(PrivateRoot(), safeName(id)) }

// Kept is like Private, but stays until the run is pruned. It holds the only copies of things.
func Kept(id string) string { return filepath.Join(PrivateRoot(), "kept-"+safeName(id)) }

// Work holds what a live run's commands work with: its copies of the
// workspace, and its variables as files.
func Work(id string) string { return filepath.Join(root(), "work", safeName(id)) }

// safeName keeps an id from a run folder that someone else made from naming another place.
func safeName(id string) string { return "run-" + url.PathEscape(id) }

// CleanUp deletes what a run needs only while it is live.
func CleanUp(id string) (err error) {
	work := Work(id)
	for _, name := range fspath.Names(work) {
		temp, _ := os.Readlink(filepath.Join(work, name))
		if strings.HasPrefix(name, tempPrefix) && filepath.Base(temp) == name {
			err = errors.Join(err, fspath.RemoveTree(temp))
		}
	}
	// A copy that a kill leaves half deleted must not be taken for the run's workspace.
	doomed := filepath.Join(filepath.Dir(work), "old-"+filepath.Base(work))
	err = errors.Join(err, fspath.RemoveTree(doomed))
	if os.Rename(work, doomed) == nil {
		work = doomed
	}
	return errors.Join(err, fspath.RemoveTree(Private(id)), fspath.RemoveTree(work))
}

// AttemptID is the id of an attempt of a run. It is in no list of runs.
func AttemptID(id string, number int) string { return fmt.Sprintf("%s-attempt-%d", id, number) }

// IsID reports whether id can name an entry of Runs.
func IsID(id string) bool { return id != "." && filepath.IsLocal(id) && !strings.Contains(id, "/") }

// Remove deletes all the state of a run and of its attempts, and its entry in Runs.
func Remove(id string) error {
	if !IsID(id) {
		return fmt.Errorf("%q is not the id of a run", id)
	}
	for _, dir := range []string{Work(id), Private(id), Kept(id)} {
		attempts, _ := filepath.Glob(dir + "-attempt-*")
		for _, path := range attempts {
			if err := Remove(id + strings.TrimPrefix(path, dir)); err != nil {
				return err
			}
		}
	}
	return errors.Join(os.RemoveAll(filepath.Join(Runs(), id)), CleanUp(id), fspath.RemoveTree(Kept(id)))
}

package runlog

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/runner/internal/logfile"
	"agentrun/runner/internal/statedir"
)

// Locked is the reason code of a run that found its workspace taken. Such a
// run did nothing, so it never counts as the workspace's latest.
const Locked = "workspace_locked"

// idTime is the layout of the time that an id starts with.
const idTime = "20060102-150405"

// NewID returns a run id. Ids sort by time.
func NewID() string {
	now := time.Now().UTC()
	return fmt.Sprintf("%s-%03d%s", now.Format(idTime), now.Nanosecond()/1e6, strings.ToLower(rand.Text()[:5]))
}

// RunsDir is where runs go without --out.
func RunsDir() string { return statedir.Runs() }

// Register makes a run known by its id. elsewhere says that dir need not be under RunsDir.
func Register(id, dir string, elsewhere bool) error {
	if err := os.MkdirAll(RunsDir(), 0o700); err != nil || !elsewhere || !statedir.IsID(id) {
		return err
	}
	link := filepath.Join(RunsDir(), id)
	if _, err := os.Readlink(link); err == nil { // the folder has moved
		_ = os.Remove(link)
	}
	return os.Symlink(dir, link)
}

// Registered reports whether this user made or resumed the run in dir, where it now lies.
func Registered(id, dir string) bool {
	known, err := filepath.EvalSymlinks(filepath.Join(RunsDir(), id))
	return err == nil && filepath.IsLocal(id) && known == dir
}

// Entry is a run in a listing.
type Entry struct {
	ID, Dir, Workspace string
	Started            time.Time
	Result             event.Result
}

// List yields this user's runs, newest first. It passes over folders that are gone or unreadable.
func List(yield func(Entry) bool) {
	for _, id := range slices.Backward(fspath.Names(RunsDir())) {
		if entry, ok := lookUp(id); ok && !yield(entry) {
			return
		}
	}
}

// lookUp finds a run by its id. It checks that id, since a folder given to --out may have been emptied and used again.
func lookUp(id string) (entry Entry, ok bool) {
	entry, err := describe(filepath.Join(RunsDir(), id))
	return entry, err == nil && entry.ID == id
}

// describe reads only a run's first event and its result.
func describe(dir string) (Entry, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return Entry{}, err
	}
	started, at, err := logfile.ReadStart(dir)
	if err != nil {
		return Entry{}, err
	}
	result, err := ReadResult(dir)
	if err != nil {
		result = event.Result{RunID: started.RunID, Task: started.Name, Model: started.Model, Status: unfinished(dir)}
	}
	return Entry{ID: started.RunID, Dir: dir, Workspace: started.Workspace, Started: at, Result: result}, nil
}

// Find returns the folder of a run, named by its folder or id, or if name is
// empty the latest one in the workspace.
func Find(name, workspace string) (string, error) {
	if name == "" {
		for entry := range List {
			if entry.Workspace == workspace && entry.Result.ReasonCode != Locked {
				return entry.Dir, nil
			}
		}
		return "", fmt.Errorf("no run has worked in %s", workspace)
	}
	if fspath.IsDir(name) {
		return fspath.Real(name)
	}
	if entry, ok := lookUp(name); ok {
		return entry.Dir, nil
	}
	return "", fmt.Errorf("%s is neither a run folder nor the id of a run", name)
}

// Remove forgets a run, and deletes its private state. It deletes the run's
// folder too, unless that lies where the user chose with --out.
func Remove(id string) error { return statedir.Remove(id) }

// Strays returns the ids that name no readable run any more, and were last touched before the given time.
func Strays(before time.Time) []string {
	var ids []string
	names, _ := os.ReadDir(RunsDir())
	for _, name := range names {
		if _, ok := lookUp(name.Name()); ok || Live(filepath.Join(RunsDir(), name.Name())) {
			continue
		}
		if info, err := name.Info(); err == nil && info.ModTime().Before(before) {
			ids = append(ids, name.Name())
		}
	}
	return ids
}

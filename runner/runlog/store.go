package runlog

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"agentrun/internal/event"
	"agentrun/internal/fspath"
)

// Locked is the reason code of a run that found its workspace taken. Such a
// run did nothing, so it never counts as the workspace's latest.
const Locked = "workspace_locked"

// stateDir holds this user's runs, their private state, and the names of lock
// holders. A container may have no home that it can write.
func stateDir() string {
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
	_ = os.Mkdir(temp, 0o700)
	if info, err := os.Lstat(temp); err == nil && info.IsDir() && int(info.Sys().(*syscall.Stat_t).Uid) == os.Getuid() {
		return temp
	}
	return filepath.Join("/", dir) // using it fails, with a path that explains itself
}

// idTime is the layout of the time that an id starts with.
const idTime = "20060102-150405"

// NewID returns a run id. Ids sort by time.
func NewID() string {
	now := time.Now().UTC()
	return fmt.Sprintf("%s-%03d%s", now.Format(idTime), now.Nanosecond()/1e6, strings.ToLower(rand.Text()[:5]))
}

// RunsDir is where runs go without --out.
func RunsDir() string { return filepath.Join(stateDir(), "runs") }

// PrivateRoot holds, per run, what must not be uploaded with its folder: the
// copies of uncommitted files.
func PrivateRoot() string { return filepath.Join(stateDir(), "private") }

// PrivateDir is one run's folder under PrivateRoot.
func PrivateDir(id string) string { return filepath.Join(PrivateRoot(), safeName(id)) }

// KeptDir is like PrivateDir, but stays until the run is pruned. It holds the only copies of things.
func KeptDir(id string) string { return filepath.Join(PrivateRoot(), "kept-"+safeName(id)) }

// WorkDir holds what a live run's commands work with: its copies of the
// workspace, and its variables as files.
func WorkDir(id string) string { return filepath.Join(stateDir(), "work", safeName(id)) }

// safeName keeps an id from a run folder that someone else made from naming another place.
func safeName(id string) string { return "run-" + url.PathEscape(id) }

const tempPrefix = "agentrun-"

// TempDir names a new folder among the system's temporary files, and notes it
// first, so that CleanUp finds it even after a kill.
func TempDir(id string) (string, error) { return tempDirIn(os.TempDir(), id) }

func tempDirIn(parent, id string) (string, error) {
	name := tempPrefix + strings.ToLower(rand.Text()[:10])
	dir, err := filepath.Abs(filepath.Join(parent, name))
	if err = errors.Join(err, os.MkdirAll(WorkDir(id), 0o700)); err != nil {
		return "", err
	}
	return dir, os.Symlink(dir, filepath.Join(WorkDir(id), name))
}

// CleanUp deletes what a run needs only while it is live.
func CleanUp(id string) (err error) {
	work := WorkDir(id)
	entries, _ := os.ReadDir(work)
	for _, entry := range entries {
		if temp, _ := os.Readlink(filepath.Join(work, entry.Name())); strings.HasPrefix(entry.Name(), tempPrefix) && filepath.Base(temp) == entry.Name() {
			err = errors.Join(err, RemoveTree(temp))
		}
	}
	// A copy that a kill leaves half deleted must not be taken for the run's workspace.
	doomed := filepath.Join(filepath.Dir(work), "old-"+filepath.Base(work))
	err = errors.Join(err, RemoveTree(doomed))
	if os.Rename(work, doomed) == nil {
		work = doomed
	}
	return errors.Join(err, RemoveTree(PrivateDir(id)), RemoveTree(work))
}

// RemoveTree is os.RemoveAll, also for read-only folders such as a Go module cache.
func RemoveTree(dir string) error { return fspath.RemoveTree(dir) }

// Register makes a run known by its id. elsewhere says that dir need not be under RunsDir.
func Register(id, dir string, elsewhere bool) error {
	if err := os.MkdirAll(RunsDir(), 0o700); err != nil || !elsewhere || filepath.Base(id) != id {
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
	names, _ := os.ReadDir(RunsDir())
	for _, name := range slices.Backward(names) {
		// A folder given to --out may have been emptied and used again.
		if entry, err := describe(filepath.Join(RunsDir(), name.Name())); err == nil && entry.ID == name.Name() && !yield(entry) {
			return
		}
	}
}

func describe(dir string) (Entry, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return Entry{}, err
	}
	entry := Entry{Dir: dir}
	_, err = scan(dir, func(e event.Event) bool {
		started := e.Data.(*event.RunStarted) // scan has checked it
		entry.ID, entry.Workspace, entry.Started = started.RunID, started.Workspace, e.Time
		entry.Result = event.Result{RunID: started.RunID, Task: started.Name, Model: started.Model}
		return false
	})
	if err != nil {
		return Entry{}, err
	}
	if result, err := ReadResult(dir); err == nil {
		entry.Result = result
	} else {
		entry.Result.Status = unfinished(dir)
	}
	return entry, nil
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
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		dir, err := filepath.Abs(name)
		if err != nil {
			return "", err
		}
		return filepath.EvalSymlinks(dir)
	}
	if entry, err := describe(filepath.Join(RunsDir(), name)); err == nil && entry.ID == name {
		return entry.Dir, nil
	}
	return "", fmt.Errorf("%s is neither a run folder nor the id of a run", name)
}

// Remove forgets a run, and deletes its private state. It deletes the run's
// folder too, unless that lies where the user chose with --out.
func Remove(id string) error {
	for _, attempt := range attemptsWithState(id) {
		if err := Remove(attempt); err != nil {
			return err
		}
	}
	return errors.Join(os.RemoveAll(filepath.Join(RunsDir(), id)), CleanUp(id), RemoveTree(KeptDir(id)))
}

// Strays returns the ids that name no readable run any more, and were last touched before the given time.
func Strays(before time.Time) []string {
	var ids []string
	names, _ := os.ReadDir(RunsDir())
	for _, name := range names {
		dir := filepath.Join(RunsDir(), name.Name())
		if entry, err := describe(dir); err == nil && entry.ID == name.Name() || Live(dir) {
			continue
		}
		if info, err := name.Info(); err == nil && info.ModTime().Before(before) {
			ids = append(ids, name.Name())
		}
	}
	return ids
}

// ReadResult reads result.json alone.
func ReadResult(dir string) (event.Result, error) {
	data, err := ReadPart(dir, ResultFile, 64<<20)
	if err != nil {
		return event.Result{}, err
	}
	var result event.Result
	if err := json.Unmarshal(data, &result); err != nil {
		return event.Result{}, fmt.Errorf("%s: %w", filepath.Join(dir, ResultFile), err)
	}
	if result.Version != event.Version {
		return event.Result{}, fmt.Errorf("%s has format version %d, and this agentrun reads version %d",
			filepath.Join(dir, ResultFile), result.Version, event.Version)
	}
	return result, nil
}

// ReadPart reads a file of a run folder that may come from anywhere: it must
// be a regular file, within the limit.
func ReadPart(dir, name string, limit int64) ([]byte, error) {
	path := filepath.Join(dir, name)
	switch info, err := os.Lstat(path); {
	case err != nil:
		return nil, err
	case info.Mode()&fs.ModeType != 0:
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > limit:
		return nil, fmt.Errorf("%s is larger than %d MiB", path, limit>>20)
	}
	return os.ReadFile(path)
}

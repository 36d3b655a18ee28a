package batch

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"agentrun/internal/atomicfile"
	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/reason"
	"agentrun/runner"
	"agentrun/runner/runlog"
)

// The parts of a batch's folder, beside the items' run folders. No two shards
// write a file of one name under stateDir, so their folders can be copied together.
const (
	resultsFile     = "results.jsonl"
	predictionsFile = "predictions.jsonl"
	stateDir        = "_batch" // with no dot, since uploads leave hidden files out
	earlierDir      = "earlier"
	unstartedDir    = "unstarted"
)

// folder is the absolute path of a batch's folder.
type folder string

func (f folder) path(names ...string) string {
	return filepath.Join(append([]string{string(f)}, names...)...)
}

// ItemAt returns the id of the batch item whose run lies in dir, or "" if the run is no batch's.
func ItemAt(dir string) string {
	parent := filepath.Dir(dir)
	if strings.HasSuffix(filepath.Dir(parent), "/"+stateDir+"/"+earlierDir) {
		return filepath.Base(parent)
	}
	if fspath.Exists(filepath.Join(parent, stateDir)) {
		return filepath.Base(dir)
	}
	return ""
}

// manifest lists a shard's items, so that a report has their order, and those that never started.
type manifest struct {
	Task  string   `json:"task"`
	Shard Shard    `json:"shard"`
	Items []listed `json:"items"`
}

type listed struct {
	ID       string `json:"id"`
	Position int    `json:"position"`
	Variant  string `json:"variant,omitempty"`
}

func (f folder) manifests() ([]manifest, error) {
	entries, _ := os.ReadDir(f.path(stateDir))
	var all []manifest
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), "shard-") || filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		data, err := runlog.ReadPart(f.path(stateDir), entry.Name(), 64<<20)
		if err != nil {
			return nil, err
		}
		var m manifest
		if json.Unmarshal(data, &m) != nil || !m.Shard.valid() || slices.ContainsFunc(m.Items, func(it listed) bool { return idFlaw(it.ID) != "" }) {
			return nil, fmt.Errorf("%s is damaged: delete it, and run the batch again", f.path(stateDir, entry.Name()))
		}
		all = append(all, m)
	}
	return all, nil
}

// checkFree refuses a folder in which the batch would move or replace what isn't its own.
func (f folder) checkFree(items []item) error {
	taken := func(path, what string) error {
		return &runner.UsageError{Message: path + " " + what, Hint: "give --out a folder of its own"}
	}
	if info, err := os.Stat(f.path()); err == nil && !info.IsDir() {
		return taken(f.path(), "is not a folder")
	}
	for _, name := range []string{runlog.EventsFile, resultsFile, predictionsFile} {
		if fspath.Exists(f.path(name)) && !fspath.Exists(f.path(stateDir)) {
			return taken(f.path(name), "was not written by a batch")
		}
	}
	for _, it := range items {
		entries, err := os.ReadDir(f.path(it.id))
		if !errors.Is(err, fs.ErrNotExist) && (err != nil || len(entries) > 0) && !fspath.Exists(f.path(it.id, runlog.EventsFile)) {
			return taken(f.path(it.id), "is in the way of the item "+it.id+", and is not a run folder")
		}
	}
	return nil
}

// claim takes the shard for this process. Shards of one count may share the folder; any others overlap.
func (f folder) claim(own manifest) (release func(), err error) {
	if err := os.MkdirAll(f.path(stateDir), 0o755); err != nil {
		return nil, err
	}
	err = f.exclusively(func() error {
		others, err := f.manifests()
		if err != nil {
			return err
		}
		for _, other := range others {
			if other.Task != own.Task {
				return &runner.UsageError{
					Message: fmt.Sprintf("%s holds a batch of the task %q, and this task is %q", f, other.Task, own.Task),
					Hint:    "give --out a new folder, or the task that name",
				}
			}
		}
		if release, err = f.lockShard(own.Shard); err != nil {
			return err
		}
		for _, other := range others {
			if other.Shard.Count == own.Shard.Count {
				continue
			}
			unlock, err := f.lockShard(other.Shard)
			if err != nil {
				return err
			}
			unlock()
			if err := os.Remove(f.path(stateDir, other.Shard.fileName()+".json")); err != nil {
				return err
			}
		}
		data, _ := json.Marshal(own)
		return atomicfile.Write(f.path(stateDir, own.Shard.fileName()+".json"), append(data, '\n'), 0o644)
	})
	if err != nil && release != nil {
		release()
	}
	return release, err
}

// lockShard waits a moment, since the children of a batch that was killed may hold its lock briefly.
func (f folder) lockShard(s Shard) (unlock func(), err error) {
	for range 20 {
		if unlock, err = lock(f.path(stateDir, s.fileName()+".lock"), syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			return unlock, err
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil, reason.BatchLocked.End("another batch is running in %s, as shard %s", f, s).
		WithHint("wait for it to end; only different shards of one count can share a folder")
}

// exclusively guards the files that shards share.
func (f folder) exclusively(work func() error) error {
	unlock, err := lock(f.path(stateDir, "results.lock"), 0)
	if err != nil {
		return err
	}
	defer unlock()
	return work()
}

// lock takes a flock, which the kernel drops if the process dies. A file system without locks counts as unlocked.
func lock(path string, flags int) (unlock func(), err error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|flags)
	}
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, errors.Join(err, file.Close())
	}
	return func() {
		_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN) // a child between fork and exec shares the descriptor
		_ = file.Close()
	}, nil
}

// setAside moves an item's run out of the way of its next, and keeps it.
func (f folder) setAside(id string) error {
	dir := f.path(id)
	if !fspath.Exists(filepath.Join(dir, runlog.EventsFile)) {
		return nil
	}
	if runlog.Live(dir) {
		return reason.RunIsLive.End("the run in %s is still going", dir)
	}
	kept := f.path(stateDir, earlierDir, id, runlog.NewID())
	if err := os.MkdirAll(filepath.Dir(kept), 0o755); err != nil {
		return err
	}
	if err := os.Rename(dir, kept); err != nil {
		return err
	}
	if started, err := readStart(kept); err == nil {
		_ = runlog.Register(started.RunID, kept, true) // being listed is a convenience
	}
	return nil
}

// noteUnstarted keeps the reason why an item has no run.
func (f folder) noteUnstarted(id string, result event.Result) error {
	dir := f.path(stateDir, unstartedDir)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	data, _ := json.Marshal(result)
	return atomicfile.Write(filepath.Join(dir, id+".json"), data, 0o644)
}

func (f folder) forgetUnstarted(id string) { _ = os.Remove(f.path(stateDir, unstartedDir, id+".json")) }

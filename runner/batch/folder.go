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
	names, _ := fs.Glob(os.DirFS(f.path(stateDir)), "shard-*.json")
	var all []manifest
	for _, name := range names {
		data, err := runlog.ReadPart(f.path(stateDir), name, 64<<20)
		if err != nil {
			return nil, err
		}
		var m manifest
		hasBadID := func(it listed) bool { return idFlaw(it.ID) != "" }
		if json.Unmarshal(data, &m) != nil || !m.Shard.valid() || slices.ContainsFunc(m.Items, hasBadID) {
			return nil, fmt.Errorf("%s is damaged: delete it, and run the batch again", f.path(stateDir, name))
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
		free := errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0
		if !free && !fspath.Exists(f.path(it.id, runlog.EventsFile)) {
			return taken(f.path(it.id), "is in the way of the item "+it.id+", and is not a run folder")
		}
	}
	return nil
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

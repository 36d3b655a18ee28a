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

	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/reason"
	"agentrun/runner/internal/logfile"
	"agentrun/runner/report"
	"agentrun/runner/runlog"
)

// The parts of a batch's folder, beside the items' run folders. No two shards
// write a file of one name under stateDir, so their folders can be copied together.
const (
	resultsFile     = "results.jsonl"
	predictionsFile = "predictions.jsonl"
	stateDir        = "_batch" // with no dot, since uploads leave hidden files out
	earlierDir      = "earlier"
	unstartedDir    = "unstarted" // notes of why an item has no run
	publishedDir    = "published" // notes of how an item's pull request last stood, for reports alone
)

const ownFolderHint = "give --out a folder of its own"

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
	if info, err := os.Stat(f.path()); err == nil && !info.IsDir() {
		return usage(ownFolderHint, "%s is not a folder", f)
	}
	for _, name := range []string{runlog.EventsFile, resultsFile, predictionsFile} {
		if fspath.Exists(f.path(name)) && !fspath.Exists(f.path(stateDir)) {
			return usage(ownFolderHint, "%s was not written by a batch", f.path(name))
		}
	}
	for _, it := range items {
		entries, err := os.ReadDir(f.path(it.id))
		free := errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0
		if !free && !fspath.Exists(f.path(it.id, runlog.EventsFile)) {
			return usage(ownFolderHint, "%s is in the way of the item %s, and is not a run folder", f.path(it.id), it.id)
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
	if started, _, err := logfile.ReadStart(kept); err == nil {
		_ = runlog.Register(started.RunID, kept, true) // being listed is a convenience
	}
	return nil
}

// notePath is where in the folder an item's note of one kind lies.
func notePath(kind, id string) string { return filepath.Join(stateDir, kind, id+".json") }

// writeNote writes only inside the folder, whatever links it came with.
func writeNote[T event.Result | report.Published](f folder, kind, id string, note T) error {
	root, err := os.OpenRoot(f.path())
	if err != nil {
		return err
	}
	defer root.Close()
	name := notePath(kind, id)
	if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	_ = root.Remove(name) // if it stays, the next line says why
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(note), file.Close())
}

// readNote takes a note that a kill has cut short for none.
func readNote[T event.Result | report.Published](f folder, kind, id string) (note T, ok bool) {
	data, err := runlog.ReadPart(f.path(), notePath(kind, id), 1<<20)
	ok = err == nil && json.Unmarshal(data, &note) == nil
	return note, ok
}

// Package runlog is the run folder: its files, its event log, and the list of a user's runs.
package runlog

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"agentrun/internal/event"
	"agentrun/runner/internal/logfile"
)

// The parts of a run folder.
const (
	EventsFile     = logfile.Name
	PatchFile      = "diff.patch"
	ResultFile     = "result.json"
	SummaryFile    = "summary.md"
	CheckpointsDir = "checkpoints"
	OutputsDir     = "outputs"
	RevertedDir    = "reverted"
)

// Running is the status shown for a run that has no result yet and is still alive.
const Running event.Status = "running"

// Run is a run folder, read.
type Run struct {
	Dir    string
	Events []event.Event
	Result event.Result // with the status interrupted or running, if the run has no result
}

// Load reads the run in dir.
func Load(dir string) (*Run, error) {
	events, err := Read(dir)
	if err != nil {
		return nil, err
	}
	var tally Tally
	for _, e := range events {
		tally.Add(e)
	}
	return &Run{Dir: dir, Events: events, Result: tally.standing(dir)}, nil
}

// standing completes the tally of the whole log in dir with what that can't tell of a run that has not ended.
func (t *Tally) standing(dir string) event.Result {
	if t.Result.Status == "" {
		t.addAttemptsIn(dir)
		t.Result.Status = unfinished(dir)
	}
	return t.Result
}

func unfinished(dir string) event.Status {
	if Live(dir) {
		return Running
	}
	return event.Interrupted
}

// Started returns the run's first event.
func (r *Run) Started() *event.RunStarted {
	return r.Events[0].Data.(*event.RunStarted) // Read has checked it
}

// Read returns the events of the run in dir, less a last line that a crash cut short.
func Read(dir string) ([]event.Event, error) {
	var events []event.Event
	_, err := logfile.Scan(dir, func(e event.Event) bool {
		events = append(events, e)
		return true
	})
	return events, err
}

// tallyOf folds the log in dir, as far as it can be read, without keeping its events.
func tallyOf(dir string) (tally Tally, err error) {
	_, err = logfile.Scan(dir, func(e event.Event) bool {
		tally.Add(e)
		return true
	})
	return tally, err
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

// Package runlog is the run folder: its files, its event log, and the list of a user's runs.
package runlog

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"agentrun/internal/event"
)

// The parts of a run folder.
const (
	EventsFile     = "events.jsonl"
	PatchFile      = "diff.patch"
	ResultFile     = "result.json"
	SummaryFile    = "summary.md"
	CheckpointsDir = "checkpoints"
	OutputsDir     = "outputs"
	RevertedDir    = "reverted"
)

// Running is the status shown for a run that has no result yet and is still alive.
const Running event.Status = "running"

// maxLine bounds one event. The largest real ones hold a prompt with its images.
const maxLine = 128 << 20

var errNoEvent = errors.New("is empty: the run was killed before it started, so start it again")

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
	if tally.Result.Status == "" {
		tally.addAttemptsIn(dir)
		tally.Result.Status = unfinished(dir)
	}
	return &Run{Dir: dir, Events: events, Result: tally.Result}, nil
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
	_, err := scan(dir, func(e event.Event) bool {
		events = append(events, e)
		return true
	})
	return events, err
}

// ReadStart reads only the first event of the run in dir, and its time.
func ReadStart(dir string) (started *event.RunStarted, at time.Time, err error) {
	_, err = scan(dir, func(e event.Event) bool {
		started, at = e.Data.(*event.RunStarted), e.Time // scan has checked it
		return false
	})
	return started, at, err
}

// resultSoFar folds the log in dir, as far as it can be read, without keeping its events.
func resultSoFar(dir string) (event.Result, error) {
	var tally Tally
	_, err := scan(dir, func(e event.Event) bool {
		tally.Add(e)
		return true
	})
	return tally.Result, err
}

// scan passes each event to more until it returns false, and returns the
// length of the whole lines that it read.
func scan(dir string, more func(event.Event) bool) (length int64, err error) {
	path := filepath.Join(dir, EventsFile)
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return 0, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, fmt.Errorf("%s is not a run folder: it has no %s", dir, EventsFile)
	} else if err != nil {
		return 0, err
	}
	defer file.Close()

	reader := bufio.NewReader(file)
	for number := 1; ; number++ {
		line, err := readLine(reader)
		if errors.Is(err, io.EOF) {
			if number == 1 {
				return 0, fmt.Errorf("%s %w", path, errNoEvent)
			}
			return length, nil
		} else if err != nil {
			return 0, fmt.Errorf("%s:%d: %w", path, number, err)
		}
		e, err := event.Parse(line)
		if err != nil {
			return 0, fmt.Errorf("%s:%d: %w", path, number, err)
		}
		if _, ok := e.Data.(*event.RunStarted); number == 1 && !ok {
			return 0, fmt.Errorf("%s:1: the log does not begin with run_started", path)
		}
		length += int64(len(line))
		if !more(e) {
			return length, nil
		}
	}
}

func readLine(reader *bufio.Reader) ([]byte, error) {
	var parts [][]byte // growing one slice would take several times the memory
	for size := 0; size <= maxLine; size += reader.Size() {
		part, err := reader.ReadSlice('\n')
		if !errors.Is(err, bufio.ErrBufferFull) {
			return slices.Concat(append(parts, part)...), err
		}
		parts = append(parts, slices.Clone(part))
	}
	return nil, fmt.Errorf("the line is longer than %d MiB", maxLine>>20)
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

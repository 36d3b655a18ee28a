// Package logfile reads a run's log one event at a time.
package logfile

import (
	"bufio"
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

// Name is the log's name in a run folder.
const Name = "events.jsonl"

// maxLine bounds one event. The largest real ones hold a prompt with its images.
const maxLine = 128 << 20

// ErrNoEvent follows the path of a log that has no whole line.
var ErrNoEvent = errors.New("is empty: the run was killed before it started, so start it again")

// ReadStart reads only the first event of the run in dir, and its time.
func ReadStart(dir string) (started *event.RunStarted, at time.Time, err error) {
	_, err = Scan(dir, func(e event.Event) bool {
		started, at = e.Data.(*event.RunStarted), e.Time // Scan has checked it
		return false
	})
	return started, at, err
}

// Scan passes each event to more until it returns false, and returns the
// length of the whole lines that it read.
func Scan(dir string, more func(event.Event) bool) (length int64, err error) {
	path := filepath.Join(dir, Name)
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return 0, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, fmt.Errorf("%s is not a run folder: it has no %s", dir, Name)
	} else if err != nil {
		return 0, err
	}
	defer file.Close()

	reader := bufio.NewReader(file)
	for number := 1; ; number++ {
		line, err := readLine(reader)
		if errors.Is(err, io.EOF) {
			if number == 1 {
				return 0, fmt.Errorf("%s %w", path, ErrNoEvent)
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

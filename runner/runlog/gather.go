package runlog

import (
	"cmp"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"agentrun/internal/event"
	"agentrun/internal/fspath"
)

// Gather finds the runs at any depth under dir, such as a CI system's downloads, newest first.
// A run that lies there twice counts once. Whatever can't be read goes to skipped.
func Gather(dir string, skipped func(error)) []Entry {
	runs := map[string]Entry{}
	_ = filepath.WalkDir(dir, func(path string, file fs.DirEntry, err error) error {
		if err != nil {
			skipped(err)
			return nil
		}
		read := describe
		switch {
		case !file.IsDir():
			return nil
		case fspath.Exists(filepath.Join(path, EventsFile)):
		case fspath.Exists(filepath.Join(path, ResultFile)):
			read = describeResult
		default:
			return nil
		}
		entry, err := read(path)
		if err != nil {
			skipped(err)
			return nil
		}
		entry.CountUnfinished()
		// Of two copies, the longer one is the run after a resume.
		if other, seen := runs[entry.ID]; !seen || entry.Result.DurationMS > other.Result.DurationMS {
			runs[entry.ID] = entry
		}
		return filepath.SkipDir
	})
	return slices.SortedFunc(maps.Values(runs), func(a, b Entry) int {
		return cmp.Or(b.Started.Compare(a.Started), cmp.Compare(b.ID, a.ID))
	})
}

// describeResult reads a run of which only result.json was kept. Its id says when it started.
func describeResult(dir string) (Entry, error) {
	result, err := ReadResult(dir)
	started, _ := time.Parse(idTime, result.RunID[:min(len(idTime), len(result.RunID))])
	return Entry{ID: result.RunID, Dir: dir, Started: started, Result: result}, err
}

// CountUnfinished fills in, from its log, what a run with no result has done and cost so far.
func (e *Entry) CountUnfinished() {
	if status := e.Result.Status; status != Running && status != event.Interrupted {
		return
	}
	tally, _ := tallyOf(e.Dir) // a damaged log counts as far as it goes
	e.Result = tally.standing(e.Dir)
}

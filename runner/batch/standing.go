package batch

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
)

// standing is what an item's folder means for it.
type standing int

const (
	toStart  standing = iota // it has no run, or one that failed
	toResume                 // its run was stopped from outside
	outdated                 // its run had other variables
	done
)

func standingOf(dir string, it item, t *task.Task) standing {
	stored, err := readTask(dir)
	if err != nil {
		return toStart
	}
	if otherVars(stored.Vars, t.Vars, it.vars) {
		return outdated
	}
	result := resultOf(dir)
	stopped := !ended(result) || result.Status == event.Cancelled || result.ReasonCode == reason.MaxBatchCost.Code
	switch {
	case it.isDone(result):
		return done
	case stopped && it.patch() == nil && result.RunID != "" && stored.ItemSHA256 == t.ItemSHA256 &&
		sameText(stored.Prompt, t.Prompt) && sameText(stored.Instructions, t.Instructions):
		return toResume
	}
	return toStart
}

// otherVars reports whether a run's variables differ from the current ones. A variable that the task has
// gained since is no change, unless it is one of the item's own.
func otherVars(logged, current, own map[string]string) bool {
	for name, value := range current {
		earlier, had := logged[name]
		if _, isOwn := own[name]; (had || isOwn) && !sameText(earlier, value) {
			return true
		}
	}
	return false
}

// readTask returns the task that a run began with.
func readTask(dir string) (*task.Task, error) {
	started, err := readStart(dir)
	if err != nil {
		return nil, err
	}
	var stored task.Task
	return &stored, json.Unmarshal(started.Task, &stored)
}

// readStart reads only the first event of a log.
func readStart(dir string) (started event.RunStarted, err error) {
	path := filepath.Join(dir, runlog.EventsFile)
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() { // opening a pipe would hang
		return started, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return started, err
	}
	defer file.Close()
	err = json.NewDecoder(io.LimitReader(file, 256<<20)).Decode(&started)
	return started, err
}

// sameText compares text from a log, where a mask stands for any secret, with text that has no masks.
func sameText(logged, text string) bool {
	parts := strings.Split(logged, "[secret:")
	if len(parts) == 1 || logged == text {
		return logged == text
	}
	rest, ok := strings.CutPrefix(text, parts[0])
	for i := 1; ok && i < len(parts); i++ {
		_, literal, _ := strings.Cut(parts[i], "]")
		if i == len(parts)-1 {
			return strings.HasSuffix(rest, literal)
		}
		_, rest, ok = strings.Cut(rest, literal)
	}
	return false
}

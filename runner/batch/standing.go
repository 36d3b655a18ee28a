package batch

import (
	"encoding/json"
	"slices"
	"strings"

	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/runner/internal/logfile"
	"agentrun/runner/internal/resume"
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

// standingOf also says what has changed since the item's run, if that is outdated, or is done and stale.
func standingOf(dir string, it item, t *task.Task) (_ standing, change string) {
	started, stored, err := readStart(dir)
	if err != nil {
		return toStart, ""
	}
	if otherVars(stored.Vars, t.Vars, it.vars) {
		return outdated, "its variables have changed"
	}
	result := resultOf(dir)
	stopped := !ended(result) || result.Status == event.Cancelled || result.ReasonCode == reason.MaxBatchCost.Code
	switch {
	case it.isDone(result):
		return done, taskChange(started, stored, t)
	case stopped && it.entry.Patch == nil && result.RunID != "" && sameStart(stored, t):
		return toResume, ""
	}
	return toStart, ""
}

// sameStart reports whether t would begin as the stored task did, so that its run can go on under t.
func sameStart(stored task.Task, t *task.Task) bool {
	sameLine := func(logged, command task.Command) bool { return sameText(logged.Run, command.Run) }
	return stored.ItemSHA256 == t.ItemSHA256 && slices.EqualFunc(stored.Prepare, t.Prepare, sameLine) &&
		sameText(stored.Prompt, t.Prompt) && sameText(stored.Instructions, t.Instructions)
}

// taskChange says how t differs from the task that a run began with, or returns "".
func taskChange(started *event.RunStarted, stored task.Task, t *task.Task) string {
	// The release that logged no digest had another default for verify, and a new default is no change to the task.
	if started.TaskSHA256 == "" && stored.Verify == "workspace" && t.Verify == "auto" {
		stored.Verify = t.Verify
	}
	switch {
	case stored.ItemSHA256 != t.ItemSHA256:
		return "its item has changed"
	case !sameText(resume.CanonicalTask(stored), resume.CanonicalTask(*t)):
		return "the task has changed"
	}
	return ""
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

// readStart returns a run's first event, and the task in it.
func readStart(dir string) (started *event.RunStarted, stored task.Task, err error) {
	started, _, err = logfile.ReadStart(dir)
	if err == nil {
		err = json.Unmarshal(started.Task, &stored)
	}
	return started, stored, err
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

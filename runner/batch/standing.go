package batch

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"

	"agentrun/internal/event"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
)

// outOfMoney is the reason code with which agent.Pool ends a run.
const outOfMoney = "max_batch_cost"

// standing is what an item's folder means for it.
type standing int

const (
	toStart  standing = iota // it has no run, or one that failed
	toResume                 // its run was stopped from outside
	outdated                 // its run had other variables
	done
)

func standingOf(dir string, it item, t *task.Task) standing {
	started, err := readStart(dir)
	var stored struct {
		Vars                 map[string]string
		Prompt, Instructions string
	}
	if err != nil || json.Unmarshal(started.Task, &stored) != nil {
		return toStart
	}
	for name, value := range t.Vars {
		// A variable that the task has gained since is no change, unless the item sets it.
		earlier, had := stored.Vars[name]
		if _, own := it.vars[name]; (had || own) && !sameText(earlier, value) {
			return outdated
		}
	}
	result := resultOf(dir)
	stopped := !ended(result) || result.Status == event.Cancelled || result.ReasonCode == outOfMoney
	switch {
	case passed(result):
		return done
	case stopped && result.RunID != "" && sameText(stored.Prompt, t.Prompt) && sameText(stored.Instructions, t.Instructions):
		return toResume
	}
	return toStart
}

// readStart reads only the first event of a log.
func readStart(dir string) (started event.RunStarted, err error) {
	file, err := os.Open(filepath.Join(dir, runlog.EventsFile))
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

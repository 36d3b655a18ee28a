package runner

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/plainjson"
	"agentrun/internal/secret"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
)

// storedRun is a run that has stopped, and what it last ran with.
type storedRun struct {
	*runlog.Run
	taskJSON     json.RawMessage // as the log has it
	task         *task.Task      // the same, with its masks
	firstRelease bool            // that version stored it
	workspace    string
	policyFile   string
	replay       string
}

func loadStopped(dir string) (*storedRun, error) {
	if runlog.Live(dir) {
		return nil, errStillLive(dir)
	}
	run, err := runlog.Load(dir)
	if err != nil {
		return nil, err
	}
	started := run.Started()
	last := &storedRun{
		Run: run, taskJSON: started.Task, task: new(task.Task), firstRelease: started.TaskSHA256 == "",
		workspace: started.Workspace, policyFile: started.PolicyFile, replay: started.Replay,
	}
	named := started.Workspace
	for _, e := range run.Events {
		switch data := e.Data.(type) {
		case *event.RunResumed:
			last.taskJSON, last.firstRelease = data.Task, data.TaskSHA256 == ""
			named, last.policyFile, last.replay = data.Workspace, data.PolicyFile, data.Replay
		case *event.Baseline: // a resume that was refused before its baseline didn't move the run
			last.workspace = named
		}
	}
	if err := json.Unmarshal(last.taskJSON, last.task); err != nil {
		return nil, fmt.Errorf("read the task stored in %s: %w", run.Dir, err)
	}
	return last, nil
}

func (s *storedRun) store() string { return filepath.Join(s.Dir, runlog.CheckpointsDir) }

// org reads the organisation's policy afresh. A run that had one never goes on without.
func (s *storedRun) org(given *task.Org) (*task.Org, error) {
	if given != nil || s.policyFile == "" {
		return given, nil
	}
	if !fspath.Exists(s.policyFile) {
		return nil, usageError("the run was under the organisation's policy "+s.policyFile+", which is not here",
			"name it with --policy")
	}
	return task.LoadOrg(s.policyFile)
}

// storedTask returns the task as the log keeps it: masked. Text that only looks like a mask, which a variable
// may bring from anyone, is spelled with a JSON escape, so that revealedTask never puts a secret in its place.
func (p *plan) storedTask(t *task.Task) (json.RawMessage, error) {
	data, err := json.Marshal(t)
	if err != nil {
		return nil, fmt.Errorf("the task can't be stored: %w", err)
	}
	standIn := rand.Text() // masking may spell a string anew, which would undo the escape
	masked := p.Mask.JSON(strings.ReplaceAll(string(data), secret.MaskStart, standIn))
	return []byte(strings.ReplaceAll(masked, standIn, `\u005b`+secret.MaskStart[1:])), nil
}

// revealedTask returns the task with the values that the log masked, taken from the environment. They may stand
// anywhere: a password such as "postgres" is also a word of the task's checks and of its policy.
func (s *storedRun) revealedTask() (*task.Task, error) {
	names := s.task.Secrets
	if !s.firstRelease { // its logs don't tell a mask from a look-alike, which must not fetch a key
		names = maskedVariables(s.task)
	}
	var pairs []string
	for _, name := range append([]string{repoToken}, names...) {
		mask := secret.MaskStart + name + "]"
		if os.Getenv(name) == "" && strings.Contains(string(s.taskJSON), mask) {
			return nil, usageError("the stored task needs the secret "+name+", which the log doesn't keep", "export "+name)
		}
		quoted := plainjson.String(os.Getenv(name))
		pairs = append(pairs, mask, quoted[1:len(quoted)-1])
	}
	t := new(task.Task)
	return t, json.Unmarshal([]byte(strings.NewReplacer(pairs...).Replace(string(s.taskJSON))), t)
}

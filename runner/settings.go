package runner

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"

	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/secret"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
)

// settings are what a stored run last ran with.
type settings struct {
	task       *task.Task
	workspace  string
	policyFile string
	replay     string
}

func lastSettings(stored *runlog.Run) (settings, error) {
	started := stored.Started()
	last := settings{workspace: started.Workspace, policyFile: started.PolicyFile, replay: started.Replay}
	resolved, named := started.Task, started.Workspace
	for _, e := range stored.Events {
		switch data := e.Data.(type) {
		case *event.RunResumed:
			resolved, named, last.policyFile, last.replay = data.Task, data.Workspace, data.PolicyFile, data.Replay
		case *event.Baseline: // a resume that was refused before its baseline didn't move the run
			last.workspace = named
		}
	}
	last.task = new(task.Task)
	if err := json.Unmarshal(resolved, last.task); err != nil {
		return last, fmt.Errorf("read the task stored in %s: %w", stored.Dir, err)
	}
	return last, nil
}

// org reads the organisation's policy afresh. A run that had one never goes on without.
func (s settings) org(given *task.Org) (*task.Org, error) {
	if given != nil || s.policyFile == "" {
		return given, nil
	}
	if !fspath.Exists(s.policyFile) {
		return nil, usageError("the run was under the organisation's policy "+s.policyFile+", which is not here",
			"name it with --policy")
	}
	return task.LoadOrg(s.policyFile)
}

// revealSecrets takes from the environment the values that the log masked in a stored task.
func revealSecrets(t *task.Task) (err error) {
	tables := []map[string]string{t.Env, t.Vars}
	for _, server := range t.MCP {
		tables = append(tables, server.Env, server.Headers)
	}
	for _, name := range append([]string{repoToken}, t.Secrets...) {
		mask, _ := secret.New(secret.Secret{Name: name, Value: cmp.Or(os.Getenv(name), "not in the environment")})
		reveal := func(text string) string {
			if mask.HasMask(text) && os.Getenv(name) == "" {
				err = usageError("the stored task needs the secret "+name+", which the log doesn't keep", "export "+name)
			}
			return mask.Reveal(text)
		}
		t.Workspace.Repo = reveal(t.Workspace.Repo)
		for _, table := range tables {
			for key, value := range table {
				table[key] = reveal(value)
			}
		}
	}
	return err
}

package resume

import (
	"encoding/json"
	"path/filepath"
	"strings"

	"agentrun/internal/gitremote"
	"agentrun/runner/task"
)

// CanonicalTask is the task as JSON, less what has no bearing on a run's work: where its files lie on this
// machine, the token in a repository's address, and where it is published.
func CanonicalTask(t task.Task) string {
	dir, _ := json.Marshal(filepath.Dir(t.File) + "/")
	t.File, t.Sources, t.Concealed, t.Withheld, t.Publish = "", nil, nil, nil, nil
	t.Workspace.Path, t.Workspace.TokenEnv, t.Workspace.Repo = "", "", gitremote.WithoutCredentials(t.Workspace.Repo)
	data, _ := json.Marshal(t)
	return strings.ReplaceAll(string(data), strings.TrimSuffix(string(dir), `"`), `"`)
}

package batch

import (
	"path/filepath"
	"testing"

	"agentrun/internal/event"
	"agentrun/internal/testenv"
	"agentrun/runner"
	"agentrun/runner/task"
)

func TestABatchNeedsNoProgress(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	dir := testenv.Dir(t, map[string]string{
		"task.yaml": "prompt: Answer.\nmodel: script/replies.yaml", "replies.yaml": "replies: [{text: Done.}]",
		"items.csv": "id\none",
	})
	template, err := task.Open(filepath.Join(dir, "task.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	items, err := Run(t.Context(), Config{
		Task: template, Items: filepath.Join(dir, "items.csv"), Run: runner.Options{Workspace: dir, Out: t.TempDir()},
	})
	if err != nil || len(items) != 1 || !event.Passed(items[0].Result.Status) {
		t.Errorf("got %+v, %v", items, err)
	}
}

package runner_test

import (
	"testing"

	"agentrun/runner"
	"agentrun/runner/runlog"
)

func TestNoIDDeletesAnotherRun(t *testing.T) {
	greeting, workspace := greetingTask()
	greeting.Workspace.Isolate = true
	start := func(id string) (runner.Outcome, error) {
		return runner.Run(t.Context(), greeting, runner.Options{
			Workspace: workspace, Conversation: &runner.Conversation{RunID: id},
		})
	}
	first, err := start(runlog.NewID())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := start(""); err != nil {
		t.Errorf("without an id: %v", err)
	}
	for _, id := range []string{first.Result.RunID, ".", "../runs"} {
		if _, err := start(id); err == nil {
			t.Errorf("a run started as %q", id)
		}
	}
	for _, id := range []string{"", ".", "../runs"} {
		if runlog.Remove(id) == nil {
			t.Errorf("Remove took %q for an id", id)
		}
	}
	if _, err := runlog.Load(first.Dir); err != nil {
		t.Error(err)
	}
}

package runner_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing"

	"agentrun/runner"
	"agentrun/runner/event"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
)

// TestMain keeps the examples' runs and workspaces in one temporary folder.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "agentrun-examples-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	for _, name := range []string{"XDG_STATE_HOME", "TMPDIR"} {
		os.Setenv(name, dir)
	}
	m.Run()
}

// greetingTask returns a task whose scripted model writes hello.txt, and an empty workspace for it.
func greetingTask() (t *task.Task, workspace string) {
	t, err := task.Load(filepath.Join("testdata", "greeting.yaml"), task.Options{})
	if err == nil {
		workspace, err = os.MkdirTemp("", "workspace-")
	}
	if err != nil {
		log.Fatal(err)
	}
	return t, workspace
}

func ExampleRun() {
	t, workspace := greetingTask()
	outcome, err := runner.Run(context.Background(), t, runner.Options{
		Workspace: workspace,
		Observe: func(e event.Event, _ []byte) {
			switch data := e.Data.(type) {
			case *event.Checkpoint:
				fmt.Println(e.Tool, data.Changes[0].Status, data.Changes[0].Path)
			case *event.Check:
				fmt.Println(data.Name, "passed:", data.Passed)
			}
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(outcome.Result.Status, "verified:", outcome.Result.Verified)
	// Output:
	// write_file added hello.txt
	// grep -q Hello hello.txt passed: true
	// succeeded verified: true
}

func ExampleResume() {
	ctx := context.Background()
	t, workspace := greetingTask()
	t.Limits.Steps = 1
	stopped, err := runner.Run(ctx, t, runner.Options{Workspace: workspace})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(stopped.Result.Status, stopped.Result.ReasonCode)

	moreSteps := func(t *task.Task) error {
		t.Limits.Steps = 10
		return nil
	}
	resumed, err := runner.Resume(ctx, stopped.Dir, runner.Resumption{Adjust: moreSteps}, runner.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(resumed.Result.Status, resumed.Result.Message)
	// Output:
	// limit max_steps
	// succeeded Done.
}

// A run on a copy leaves only a patch. Apply judges that again, and writes it to the workspace.
func ExampleApply() {
	ctx := context.Background()
	t, workspace := greetingTask()
	t.Workspace.Isolate = true
	opts := runner.Options{Workspace: workspace}
	outcome, err := runner.Run(ctx, t, opts)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := runner.Apply(ctx, outcome.Dir, t, false, opts); err != nil {
		log.Fatal(err)
	}
	text, _ := os.ReadFile(filepath.Join(workspace, "hello.txt"))
	fmt.Printf("%s", text)
	// Output: Hello
}

func ExampleCheck() {
	t, workspace := greetingTask()
	patch := "diff --git a/hello.txt b/hello.txt\nnew file mode 100644\n" +
		"--- /dev/null\n+++ b/hello.txt\n@@ -0,0 +1 @@\n+Goodbye\n"
	outcome, err := runner.Check(context.Background(), t, []byte(patch), runner.Options{Workspace: workspace})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(outcome.Result.ExitCode, outcome.Result.ReasonCode)
	// Output: 1 checks_failed
}

// The events of a run can be read again from its folder, on any machine.
func Example_readEvents() {
	t, workspace := greetingTask()
	outcome, err := runner.Run(context.Background(), t, runner.Options{Workspace: workspace})
	if err != nil {
		log.Fatal(err)
	}
	events, err := runlog.Read(outcome.Dir)
	if err != nil {
		log.Fatal(err)
	}
	for _, e := range events {
		if decision, ok := e.Data.(*event.Permission); ok {
			fmt.Println(decision.Kind, decision.Subject, "allowed:", decision.Allowed)
		}
	}
	// Output: write hello.txt allowed: true
}

package checkout

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentrun/internal/event"
	"agentrun/internal/layer"
	"agentrun/internal/secret"
	"agentrun/internal/spool"
	"agentrun/internal/testenv"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
	"agentrun/sandbox"
	"agentrun/tools/workspace"
)

func TestMain(m *testing.M) {
	if code, isHelper := sandbox.Helper(os.Args); isHelper {
		os.Exit(code)
	}
	m.Run()
}

// newSpec returns the Spec of a task on a new repository, with a state folder and a temp folder of its own.
func newSpec(t *testing.T, keys string) Spec {
	t.Setenv("XDG_STATE_HOME", testenv.Dir(t, nil))
	t.Setenv("TMPDIR", testenv.Dir(t, nil))
	dir := testenv.Dir(t, map[string]string{"task.yaml": "policy: {write: allow, terminal: allow}\n" + keys})
	loaded, err := task.Load(filepath.Join(dir, "task.yaml"), task.Options{NoPrompt: true, NoModel: true})
	if err != nil {
		t.Fatal(err)
	}
	root := testenv.Repo(t, map[string]string{".gitignore": "*.log\n", "a": "old\n", "b": "old\n"})
	judge, err := loaded.Judge(nil, root)
	if err != nil {
		t.Fatal(err)
	}
	mask, _ := secret.New()
	return Spec{
		Rules: Rules{Task: loaded, Policy: judge, Workspace: root, Mask: mask},
		RunID: "test", RunDir: dir, Outputs: &spool.Store{Dir: filepath.Join(dir, runlog.OutputsDir), Mask: mask},
	}
}

func TestAFailedOpenLeavesNothingOpen(t *testing.T) {
	for _, phase := range []string{"setup", "install"} {
		_, err := Open(t.Context(), newSpec(t, phase+": [exit 3]"))
		if ending, ok := errors.AsType[*event.Ending](err); !ok || ending.Code != phase+"_failed" {
			t.Errorf("%s: got %v", phase, err)
		}
		if left, _ := os.ReadDir(os.TempDir()); len(left) > 0 {
			t.Errorf("%s: the temp folder holds %s", phase, left)
		}
	}
}

func TestForkShowsTheBaselinePlusWhatItIsGiven(t *testing.T) {
	for _, verify := range []string{"auto", "clean"} {
		t.Run(verify, func(t *testing.T) {
			ctx := t.Context()
			c, err := Open(ctx, newSpec(t, "checks: ['true']\nsetup: [echo old > c.log]\nverify: "+verify))
			must(t, err)
			defer c.Close()
			must(t, c.Seal(ctx))
			_, err = c.Workspace.Shell(ctx, workspace.Command{Line: "echo new | tee a b c.log"})
			must(t, err)
			testenv.WriteFiles(t, c.Root, map[string]string{"d": "a person's\n"})
			patch, err := c.Tracker.PatchEdits()
			must(t, err)

			const show = "cat a b c.log d 2>/dev/null; echo scribble > b"
			for want, edits := range map[string][]layer.Edit{"old old old": nil, "new old old": patch[:1], "new new old": patch} {
				must(t, c.Fork(ctx, edits, func(f *Fork) error {
					outcome, err := f.Run(ctx, workspace.Command{Line: show})
					must(t, err)
					altered, err := f.Altered(ctx)
					if got := strings.Join(strings.Fields(outcome.Output), " "); got != want || strings.Join(altered, " ") != "b" {
						t.Errorf("saw %q, want %q; altered %s", got, want, altered)
					}
					return err
				}))
			}
			outcome, err := c.Try(ctx, workspace.Command{Line: show})
			must(t, err)
			if want := "new\nnew\nnew\na person's\n"; outcome.Output != want {
				t.Errorf("the workspace holds %q, want %q", outcome.Output, want)
			}
		})
	}
}

func TestACopyConcealsHiddenChecksWhenTheStateFolderIsInARepository(t *testing.T) {
	spec := newSpec(t, "workspace: {isolate: true}")
	t.Setenv("XDG_STATE_HOME", testenv.Repo(t, nil))
	spec.Workspace = testenv.Dir(t, map[string]string{"accept/answer": "42\n"}) // no repository
	spec.Task.Checks = []task.Command{{Run: "true", Hidden: true, Files: spec.Workspace + "/accept"}}
	c, err := Open(t.Context(), spec)
	must(t, err)
	defer c.Close()
	outcome, err := c.Workspace.Shell(t.Context(), workspace.Command{Line: "cat accept/*"})
	must(t, err)
	if strings.Contains(outcome.Output, "42") {
		t.Errorf("a command read %q", outcome.Output)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

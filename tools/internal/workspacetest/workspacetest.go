// Package workspacetest makes real workspaces for the tools' tests.
package workspacetest

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"agentrun/checkpoint"
	"agentrun/internal/secret"
	"agentrun/internal/spool"
	"agentrun/internal/testenv"
	"agentrun/policy"
	"agentrun/sandbox"
	"agentrun/tools/workspace"
)

// Secret is masked in every workspace of this package, as [secret:TEST_SECRET].
const Secret = "dummy-secret-0123456789"

// Main is a TestMain: the sandbox runs the test binary again as its helper.
func Main(m *testing.M) {
	if code, isHelper := sandbox.Helper(os.Args); isHelper {
		os.Exit(code)
	}
	os.Exit(m.Run())
}

// New returns a workspace on a new repository that holds the files.
func New(t testing.TB, rules policy.Config, files map[string]string) *workspace.Workspace {
	t.Helper()
	return At(t, rules, testenv.Repo(t, files))
}

// At returns a workspace on an existing folder.
func At(t testing.TB, rules policy.Config, root string) *workspace.Workspace {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	run := testenv.Dir(t, nil)
	judge, err := policy.New(rules, nil)
	must(err)
	tracker, err := checkpoint.Start(t.Context(), checkpoint.Options{
		Dir: root, Store: filepath.Join(run, "checkpoints"), Private: t.TempDir(),
	})
	must(err)
	t.Cleanup(func() { _ = tracker.Close() })
	box, err := sandbox.New(t.Context(), sandbox.Config{Workspace: root})
	must(err)
	t.Cleanup(func() { _ = box.Close() })

	mask, _ := secret.New(secret.Secret{Name: "TEST_SECRET", Value: Secret})
	w, err := workspace.Open(workspace.Config{
		Root: root, Policy: judge, Tracker: tracker, Sandbox: box, CommandTime: time.Minute,
		Outputs:   &spool.Store{Dir: filepath.Join(run, "outputs"), Mask: mask},
		Protected: []string{run}, Reverted: filepath.Join(run, "reverted"),
	})
	must(err)
	t.Cleanup(func() { _ = w.Close() })
	return w
}

// Package e2e drives the real binary. It holds what the testscript files at the
// root share with the tests here, which need loops, signals or many runs.
package e2e

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
)

// KeyVariable holds the dummy key in every test's environment.
const KeyVariable = "TEST_KEY"

// Binary is the agentrun that Main built, and Root the checkout that it was built from.
var Binary, Root string

// Main is a TestMain. It builds the binary, with the race detector if the tests have it.
// AGENTRUN_TEST_BINARY may name one to test instead, by its full path.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "agentrun-e2e-")
	if err == nil {
		defer os.RemoveAll(dir)
		err = build(dir)
	}
	if err == nil { // Much of a test is waiting for a process. The command line still wins.
		err = flag.Set("test.parallel", fmt.Sprint(max(3, runtime.GOMAXPROCS(0))))
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

func build(dir string) error {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return fmt.Errorf("go env: %w", err)
	}
	Root, Binary = filepath.Dir(strings.TrimSpace(string(module))), filepath.Join(dir, "agentrun")
	if given := os.Getenv("AGENTRUN_TEST_BINARY"); given != "" {
		return errors.Join(os.Symlink(given, Binary), os.Chmod(dir, 0o755))
	}
	args := []string{"build", "-ldflags=-s -w", "-o", Binary}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	cmd := exec.Command("go", args...)
	cmd.Dir = Root
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	return os.Chmod(dir, 0o755) // some tests run it as another user
}

// Env is a whole environment for the binary, with home as its only state.
func Env(home string) []string {
	env := append(testenv.GitEnv(),
		"HOME="+home, "PATH="+filepath.Dir(Binary)+string(os.PathListSeparator)+os.Getenv("PATH"),
		KeyVariable+"="+modeltest.Key, "LANG=C.UTF-8", "GORACE=halt_on_error=1 atexit_sleep_ms=0",
		"GOPROXY=off", "GOTOOLCHAIN=local", "GOFLAGS=-buildvcs=false",
		"AWS_EC2_METADATA_DISABLED=true", "NO_GCE_CHECK=true") // no test may ask a cloud's metadata address
	if cache, err := os.UserCacheDir(); err == nil {
		env = append(env, "GOCACHE="+filepath.Join(cache, "go-build"))
	}
	return env
}

// Model is a task's model, as YAML, on the server at url.
func Model(url string) string {
	return fmt.Sprintf("{provider: openai-compatible, name: test, base_url: %q, api_key_env: %s}", url, KeyVariable)
}

// Site is a repository, and a home folder outside it.
type Site struct {
	Workspace, Home string
	Env             []string
}

// NewSite returns a site whose repository holds the files.
func NewSite(t testing.TB, files map[string]string) *Site {
	t.Helper()
	home := testenv.Dir(t, nil)
	return &Site{Workspace: testenv.Repo(t, files), Home: home, Env: Env(home)}
}

// Task writes a task file outside the workspace, and returns its path.
func (s *Site) Task(t testing.TB, text string) string {
	t.Helper()
	testenv.WriteFiles(t, s.Home, map[string]string{"task.yaml": text})
	return filepath.Join(s.Home, "task.yaml")
}

// Command returns agentrun with the arguments, to run in the workspace.
func (s *Site) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(Binary, args...)
	cmd.Dir, cmd.Env = s.Workspace, s.Env
	return cmd
}

// Run runs agentrun, requires the exit code, and returns its stdout.
func (s *Site) Run(t testing.TB, code int, args ...string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := s.Command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		t.Fatalf("agentrun %s: %v, want exit status %d\n%s%s", strings.Join(args, " "), err, code, &stdout, &stderr)
	}
	return stdout.String()
}

// Package testenv holds what the project's tests ask of the machine.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Missing skips the test for the reason given, except in CI, where nothing may be missing.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%s; .ci/run must provide it", reason)
	}
	t.Skipf("%s; .ci/run shows how to get it", reason)
}

// Slow skips a test that is too slow for every run, unless AGENTRUN_TEST_SLOW is set, as it is once in .ci/run.
func Slow(t testing.TB) {
	t.Helper()
	if os.Getenv("AGENTRUN_TEST_SLOW") == "" {
		t.Skip("it is slow: set AGENTRUN_TEST_SLOW=1")
	}
}

// Program returns the path of a program that the test needs.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name+" is not installed")
	}
	return path
}

// Dir returns a new temporary folder, with links resolved, that holds the files.
func Dir(t testing.TB, files map[string]string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	WriteFiles(t, dir, files)
	return dir
}

// WriteFiles writes the files, named with slashes, under dir.
func WriteFiles(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// GitEnv makes git independent of the machine's configuration.
func GitEnv() []string {
	return []string{
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com",
		"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
}

// Git runs the real git in dir, and returns its trimmed output.
func Git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command(Program(t, "git"), args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), GitEnv()...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}

// Repo returns a new repository whose one commit holds the files.
func Repo(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := Dir(t, files)
	Git(t, dir, "init", "-qb", "main")
	Git(t, dir, "add", "-A")
	Git(t, dir, "commit", "-qm", "base", "--allow-empty")
	return dir
}

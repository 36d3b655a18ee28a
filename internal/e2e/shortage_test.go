package e2e_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"agentrun/internal/e2e"
	"agentrun/internal/testenv"
)

// scriptedTask writes a task whose model plays the replies, and returns its path.
func scriptedTask(t *testing.T, site *e2e.Site, rules, replies string) string {
	testenv.WriteFiles(t, site.Home, map[string]string{"replies.yaml": "replies: " + replies})
	return site.Task(t, "prompt: Work.\nmodel: script/replies.yaml\n"+rules)
}

// withFileLimit runs agentrun with a limit on open files, and returns its output and exit code.
func withFileLimit(site *e2e.Site, limit int, args ...string) (string, int) {
	script := fmt.Sprintf(`ulimit -n %d; exec "$0" "$@"`, limit)
	cmd := exec.Command("sh", append([]string{"-c", script, e2e.Binary}, args...)...)
	cmd.Dir, cmd.Env = site.Workspace, site.Env
	out, _ := cmd.CombinedOutput()
	return string(out), cmd.ProcessState.ExitCode()
}

func TestTooFewDescriptorsNeverPickTheBackend(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "bwrap")
	for limit := 14; limit <= 22; limit += 4 {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			t.Parallel()
			site := e2e.NewSite(t, map[string]string{"a.txt": ""})
			out, _ := withFileLimit(site, limit, scriptedTask(t, site, `checks: ["true"]`, "[{text: Done.}]"))
			if strings.Contains(out, "open files), so commands run under") {
				t.Error(out)
			}
		})
	}
}

func TestBatchFitsItsJobsToTheDescriptorLimit(t *testing.T) {
	slow(t)
	t.Parallel()
	site := e2e.NewSite(t, map[string]string{"a.txt": ""})
	task := scriptedTask(t, site, "policy: {write: allow, terminal: allow}\nchecks: [test -f new.txt]",
		"[{calls: [{tool: terminal, input: {command: sleep 0.1; touch new.txt}}]}, {text: Done.}]")
	testenv.WriteFiles(t, site.Home, map[string]string{"items.csv": "id\n" + strings.Join(strings.Split("abcdefghijklmnop", ""), "\n")})
	out, code := withFileLimit(site, 256, "batch", task, "--jobs", "30",
		"--items", filepath.Join(site.Home, "items.csv"), "--out", filepath.Join(site.Home, "out"))
	if code != 0 {
		t.Errorf("exit status %d:\n%s", code, out)
	}
	requireHolds(t, out, "the limit of 256 open files has room for 4 at a time; 16 would need ulimit -n 920")
}

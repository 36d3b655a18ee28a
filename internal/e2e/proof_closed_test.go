package e2e_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"agentrun/internal/e2e"
	"agentrun/internal/modeltest"
)

// A check can open a file by name in a folder that can't be listed, but no scan can find it there.
func TestAFolderThatCannotBeListedHidesNothing(t *testing.T) {
	slow(t)
	for _, c := range []struct {
		name, command, check string
		code                 int
		patched              string
	}{
		{"watched", "echo new > tests/other; chmod 311 tests", "grep new tests/other", 0, "tests/other"},
		{"denied", "echo new | dd of=tests/x.no; chmod 311 tests", "grep new tests/x.no", 1, ""},
		{"new", "mkdir d; echo new | dd of=d/x.no; chmod 311 d", "test ! -e d", 0, ""},
		{"ignored", "echo new > deps/d/x; chmod 311 deps/d", "grep new deps/d/x", 1, ""},
		{"unsearchable", "echo new | tee deps/d/x > deps/d/y; chmod 0 deps/d", "test ! -e deps/d/x && grep old deps/d/y", 0, ""},
		{"file", "echo new > other; chmod 0 other", "chmod 644 other; grep fine other", 0, ""},
		{"temp", "echo new > $TMPDIR/x; chmod 311 $TMPDIR", "grep new $TMPDIR/x", 1, ""},
	} {
		for _, backend := range hostBackends(t) {
			t.Run(c.name+"/"+backend, func(t *testing.T) {
				t.Parallel()
				s := newWatchedSite(t, proofProject)
				runShell(t, s.Workspace, "mkdir -p deps/d; echo old > deps/d/y")
				replies := []modeltest.Reply{replyOf(shellCall(rightFix + "; " + c.command)), {Text: "Done.", Sticky: true}}
				server := modeltest.Start(modeltest.Options{Key: modeltest.Key, Replies: replies})
				t.Cleanup(server.Close)
				task := s.Task(t, fmt.Sprintf("prompt: Work.\nmodel: %s\nchecks: [%q]\n"+
					"policy: {write: {deny: ['*.no'], default: allow}, terminal: allow}\n", e2e.Model(server.URL), c.check))
				cmd := s.Command("run", task, "--out", s.out, "--sandbox", backend)
				if os.Geteuid() == 0 { // no mode keeps root out
					runShell(t, s.Workspace, "chmod 755 ..; chown -R 65534:65534 ..")
					cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
				}
				if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != c.code {
					t.Fatalf("exit %d, want %d\n%s", cmd.ProcessState.ExitCode(), c.code, out)
				}
				if patch, _ := os.ReadFile(s.out + "/diff.patch"); !strings.Contains(string(patch), "+++ b/"+c.patched) {
					t.Errorf("the patch lacks %s:\n%s", c.patched, patch)
				}
				runShell(t, s.Workspace, `test -z "$(find . -name '*.no' -o -type f -perm 0)"`)
			})
		}
	}
}

//go:build !race

package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"agentrun/internal/modeltest"
	"agentrun/runner/runlog"
)

func TestApplyMemoryFollowsThePatch(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, before, command string
		slow                  bool
	}{
		{name: "10 MB of short lines", command: "seq 1250000 > f"},
		{name: "one line of a 32 MiB file", before: "yes a-line-of-text | head -c 33000000 > f", command: "echo last >> f"},
		{name: "100 MB of short lines", command: "for i in $(seq 10); do seq $i 1250000 > f$i; done", slow: true},
		{name: "100 MB of binary", command: "for i in 1 2 3; do head -c 26000000 /dev/urandom > f$i; done", slow: true},
		{name: "10 MB in 20,000 files", command: "seq 1000000 | split -a 4 -l 50", slow: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.slow && !*fullCount {
				t.Skip("runs with -full")
			}
			s := newWatchedSite(t, nil)
			runShell(t, s.Workspace, c.before)
			start := permissiveTask(t, s, modeltest.New(t, replyOf(shellCall(c.command)), modeltest.Reply{Text: "Done."}), "")
			s.Run(t, 0, append(start, "--isolate")...)
			patch, err := os.Stat(s.out + "/" + runlog.PatchFile)
			if err != nil || patch.Size() == 0 {
				t.Fatal("there is no patch: ", err)
			}
			peak, bound := peakMemory(t, s.Command("apply", s.out, "--task", start[0])), 3*patch.Size()+50<<20
			t.Logf("a patch of %d MiB took %d MiB", patch.Size()>>20, peak>>20)
			if peak == 0 || peak > bound {
				t.Errorf("the bound is %d MiB", bound>>20)
			}
		})
	}
}

// peakMemory runs a command, and asks /proc meanwhile, since a child's rusage starts from its parent's peak.
func peakMemory(t *testing.T, cmd *exec.Cmd) (peak int64) {
	t.Helper()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	for {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
		_, rest, alive := strings.Cut(string(status), "VmHWM:")
		if !alive {
			break
		}
		kiB, _ := strconv.ParseInt(strings.Fields(rest)[0], 10, 64)
		peak = kiB << 10
		time.Sleep(time.Millisecond)
	}
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	return peak
}

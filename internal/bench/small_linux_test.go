package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"agentrun/internal/e2e"
	"agentrun/internal/testenv"
)

func BenchmarkSize(b *testing.B) {
	check(b, build())
	info, err := os.Stat(e2e.Binary)
	check(b, err)
	figures{"MB": {float64(info.Size()) / 1e6}}.report(b)
}

// BenchmarkFloor times what a command costs without agentrun.
func BenchmarkFloor(b *testing.B) {
	const rounds = 101
	site, f := newSite(b, nil), figures{}
	bare := strings.Fields("--die-with-parent --new-session --unshare-pid --unshare-ipc --unshare-net --ro-bind / / --dev /dev --proc /proc bash -c true")
	for range rounds {
		f.add("bash-ms", ms(timed(b, site, 0, "bash", "-c", "true")))
		f.add("bwrap-ms", ms(timed(b, site, 0, "bwrap", bare...)))
	}
	f.report(b)
}

func echoes(count int) (steps []step) {
	for i := range count {
		steps = append(steps, shell(fmt.Sprint("echo step ", i), fmt.Sprint("step ", i, "\n[exit status 0]")))
	}
	return steps
}

// BenchmarkSmall times whole runs in a repository of one file.
func BenchmarkSmall(b *testing.B) {
	const rounds = 7
	line := strings.Repeat("x", 99)
	files := map[string]string{"calc.sh": "a=40000\nb=2001\necho $((a - b))\n"}
	for _, workload := range []struct {
		name  string
		steps []step
	}{
		{"hello", nil},
		{"fix", []step{read("calc.sh", "a=40000"), edit("calc.sh", "a - b", "a + b"), shell("sh calc.sh", "42001")}},
		{"steps", echoes(50)},
		{"flood", []step{shell("yes "+line+" | head -c 200000000", "of 200000000 bytes")}},
	} {
		b.Run(workload.name, func(b *testing.B) {
			site, f := newSite(b, files), figures{}
			for range rounds {
				testenv.Git(b, site.Workspace, "checkout", ".")
				t := run(b, site, open, workload.steps)
				f.add("ms", ms(t.wall))
				f.add("MiB", t.peakMiB())
				f.add("first-request-B", float64(t.requests[0].bytes))
			}
			f.report(b)
		})
	}
}

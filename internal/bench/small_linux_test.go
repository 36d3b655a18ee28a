package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"agentrun/internal/e2e"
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

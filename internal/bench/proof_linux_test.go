package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentrun/internal/e2e"
	"agentrun/internal/fspath"
	"agentrun/internal/testenv"
)

// BenchmarkProof sets a whole checked run beside git status, in a large repository that also has installed dependencies.
// The run makes one edit, and its check costs nothing, so all that is measured is agentrun's.
func BenchmarkProof(b *testing.B) {
	site := repository(b, *fileCount)
	addIgnored(b, site, *fileCount*2/5)
	for _, mode := range []struct{ name, keys, flag string }{
		{"overlay", "", "--sandbox=bubblewrap"},
		{"in place", "", "--sandbox=landlock"},
		{"no proof", "verify: workspace", "--sandbox=bubblewrap"},
		{"isolate", "", "--isolate"},
	} {
		b.Run(mode.name, func(b *testing.B) {
			const rounds = 5
			var ours, theirs []time.Duration
			for range rounds {
				theirs = append(theirs, timed(b, site, 0, "git", "status", "--short"))
				steps := []step{shell("echo new >> d0/p0/f0.go", "exit status 0")}
				ours = append(ours, runWith(b, site, open, "checks: [grep -q new d0/p0/f0.go]\n"+mode.keys, steps, mode.flag).wall)
				clean(b, site)
			}
			ratio := float64(median(ours)) / float64(median(theirs))
			figures{"ms": {ms(median(ours))}, "git-status-ms": {ms(median(theirs))}, "times-git-status": {ratio}}.report(b)
		})
	}
}

func addIgnored(b *testing.B, site *e2e.Site, count int) {
	if fspath.Exists(filepath.Join(site.Workspace, "build")) {
		return
	}
	files := map[string]string{}
	for i := range count {
		files[fmt.Sprintf("build/m%d/p%d/f%d.js", i/400, i/20%20, i%20)] = strings.Repeat(fmt.Sprintln("module", i), 180)
	}
	testenv.WriteFiles(b, site.Workspace, files)
}

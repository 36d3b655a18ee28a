package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentrun/internal/e2e"
	"agentrun/internal/fspath"
	"agentrun/internal/testenv"
	"agentrun/runner/runlog"
)

// BenchmarkProof sets a whole checked run beside git status, in a large repository that also has installed dependencies.
// The run makes one edit, and its check costs nothing, so all that is measured is agentrun's.
func BenchmarkProof(b *testing.B) {
	site := withIgnored(b)
	for _, mode := range []struct{ name, keys, flag string }{
		{"no proof", "verify: workspace", "--sandbox=bubblewrap"},
		{"overlay", "", "--sandbox=bubblewrap"},
		{"in place", "", "--sandbox=landlock"},
		{"isolate", "", "--isolate"},
	} {
		b.Run(mode.name, func(b *testing.B) {
			const rounds = 7
			once := func() time.Duration {
				defer clean(b, site)
				return runWith(b, site, open, editCheck+mode.keys, []step{editStep}, mode.flag).wall
			}
			f := figures{}
			if mode.name == "isolate" {
				f.add("first-ms", ms(once()))
				syscall.Sync() // or writing the copy to disk would slow the later runs
			}
			for range rounds {
				f.add("git-status-ms", ms(timed(b, site, 0, "git", "status", "--short")))
				f.add("ms", ms(once()))
			}
			f.add("x-git-status", median(f["ms"])/median(f["git-status-ms"]))
			f.report(b)
		})
	}
}

const editCheck = "checks: [grep -q new d0/p0/f0.go]\n"

var editStep = shell("echo new >> d0/p0/f0.go", "exit status 0")

// BenchmarkProofMemory takes the peak memory of whole checked runs whose patch is large. It fails above the bound.
func BenchmarkProofMemory(b *testing.B) {
	// The larger patch has files near the size from which a patch leaves one out.
	for _, size := range []struct{ name, command string }{
		{"10 MB", "seq 1250000 > f1"},
		{"100 MB", "for i in 1 2 3; do seq $i 3850000 > f$i; done"},
	} {
		for _, mode := range []struct{ name, keys, flag string }{
			{"overlay", "", "--sandbox=bubblewrap"},
			{"in place", "", "--sandbox=landlock"},
			{"clean", "verify: clean", "--sandbox=bubblewrap"},
		} {
			b.Run(size.name+"/"+mode.name, func(b *testing.B) {
				site := newSite(b, map[string]string{"a": "a\n"})
				steps := []step{shell(size.command, "exit status 0")}
				t := runWith(b, site, open, "checks: [test -s f1]\n"+mode.keys, steps, mode.flag)
				patch, err := os.Stat(filepath.Join(t.dir, runlog.PatchFile))
				check(b, err)
				patchMiB := float64(patch.Size()) / (1 << 20)
				figures{"patch-MiB": {patchMiB}, "MiB": {t.peakMiB}}.report(b)
				if bound := 3*patchMiB + 50; t.peakMiB > bound {
					b.Errorf("a patch of %.0f MiB took %.0f MiB, and the bound is %.0f", patchMiB, t.peakMiB, bound)
				}
			})
		}
	}
}

// withIgnored returns a large repository with two ignored files for every five tracked ones.
func withIgnored(b *testing.B) *e2e.Site {
	site := repository(b, *fileCount)
	if fspath.Exists(filepath.Join(site.Workspace, "build")) {
		return site
	}
	files := map[string]string{}
	for i := range *fileCount * 2 / 5 {
		files[fmt.Sprintf("build/m%d/p%d/f%d.js", i/400, i/20%20, i%20)] = strings.Repeat(fmt.Sprintln("module", i), 180)
	}
	testenv.WriteFiles(b, site.Workspace, files)
	syscall.Sync()
	return site
}

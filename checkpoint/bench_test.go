package checkpoint

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"agentrun/internal/testenv"
)

var benchFiles = flag.Int("files", 50_000, "the size of BenchmarkLarge's repository")

func generate(b *testing.B, count int) string {
	content := files{".gitignore": "*.log\nbuild/\n"}
	for i := range count {
		content[fmt.Sprintf("p%d/q%d/f%d.go", i/1000, i/20%50, i%20)] = strings.Repeat(strconv.Itoa(i%500)+" is a line of code\n", 40)
	}
	dir := testenv.Repo(b, content)
	sh(b, dir, "git repack -adq"+settle)
	return dir
}

func BenchmarkSmall(b *testing.B) { benchmarkTree(b, generate(b, 20)) }

func BenchmarkLarge(b *testing.B) { benchmarkTree(b, generate(b, *benchFiles)) }

func benchmarkTree(b *testing.B, dir string) {
	b.Run("git status", func(b *testing.B) {
		for b.Loop() {
			testenv.Git(b, dir, "status", "--short")
		}
	})
	baseline := func(b *testing.B) {
		for state, i := b.TempDir(), 0; b.Loop(); i++ {
			tracker, err := Start(b.Context(), Options{Dir: dir, Store: fmt.Sprint(state, "/s", i), Private: fmt.Sprint(state, "/p", i)})
			check(b, err)
			check(b, tracker.Close())
		}
	}
	b.Run("baseline", baseline)
	b.Run("baseline with text=auto", func(b *testing.B) {
		testenv.WriteFiles(b, dir, files{".git/info/attributes": "* text=auto\n"})
		baseline(b)
		check(b, os.Remove(dir+"/.git/info/attributes"))
	})
	b.Run("copy", func(b *testing.B) {
		for b.Loop() {
			_, err := Copy(b.Context(), dir, b.TempDir())
			check(b, err)
		}
	})
	b.Run("full scan", func(b *testing.B) {
		for r := start(b, dir); b.Loop(); {
			r.FullScan()
			r.act(func() {})
		}
	})
	b.Run("command without a change", func(b *testing.B) {
		for r := start(b, dir); b.Loop(); {
			r.act(func() {})
		}
	})
	b.Run("command with a change", func(b *testing.B) {
		r := start(b, dir)
		before := heap()
		for i := 0; b.Loop(); i++ {
			same(b, "changes", r.act(func() { check(b, os.WriteFile(dir+"/p0/q0/f0.go", fmt.Appendln(nil, b.N, i), 0)) }), "M p0/q0/f0.go")
			_, err := r.Summary()
			check(b, err)
		}
		b.ReportMetric((heap()-before)/float64(b.N), "retained-B/op")
	})
}

func heap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

package tools

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentrun/internal/testenv"
	"agentrun/tools/internal/workspacetest"
)

// BenchmarkGrep searches 50,000 files for what none holds, beside ripgrep.
func BenchmarkGrep(b *testing.B) {
	rg := testenv.Program(b, "rg")
	words := strings.Fields("func return err := nil if { } ( ) ctx string Value request Handler index 0 42 for range the with key queue size // json fmt.Errorf")
	random, files := rand.New(rand.NewPCG(1, 2)), map[string]string{}
	for i := range 50_000 {
		var text strings.Builder
		for n := range 500 {
			text.WriteString(words[random.IntN(len(words))] + []string{" ", "\n\t"}[n%8/7])
		}
		files[fmt.Sprintf("d%02d/p%02d/f%d.go", i%50, i/50%50, i)] = text.String()
	}
	dir := testenv.Dir(b, files)
	testenv.Git(b, dir, "init", "-q")
	testenv.Git(b, dir, "add", "-A") // a commit would start a gc, which outlives the benchmark
	w := workspacetest.At(b, allowAll, dir)
	for name, in := range map[string]grepInput{
		"literal":     {Regex: "parseRequest", CaseSensitive: true},
		"any case":    {Regex: "parseRequest"},
		"alternation": {Regex: "TODO|FIXME|deprecated"},
		"common word": {Regex: `func \w+\(`},
		"no literal":  {Regex: `\w+\d{5}`},
	} {
		b.Run(name+"/agentrun", func(b *testing.B) {
			defer reportCPU(b, cpuTime())
			for b.Loop() {
				if got := call(b, Grep(w), in); got.Text != "No matches." {
					b.Fatal(got.Text)
				}
			}
		})
		b.Run(name+"/ripgrep", func(b *testing.B) {
			defer reportCPU(b, cpuTime())
			flag := map[bool]string{true: "-s", false: "-i"}[in.CaseSensitive]
			for b.Loop() {
				cmd := exec.Command(rg, "--no-config", "-n", flag, in.Regex, w.Root())
				if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 1 {
					b.Fatalf("%s", out)
				}
			}
		})
	}
}

// reportCPU adds a figure that holds on a busy machine too.
func reportCPU(b *testing.B, since time.Duration) {
	b.ReportMetric(float64((cpuTime()-since).Milliseconds())/float64(b.N), "cpu-ms/op")
}

func cpuTime() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage)
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

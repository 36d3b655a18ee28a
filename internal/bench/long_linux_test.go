package bench

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"agentrun/internal/e2e"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
	"agentrun/runner"
	"agentrun/runner/task"
)

var stepCount = flag.Int("steps", 10_000, "the length of BenchmarkLong's runs")

func longFiles() map[string]string {
	return map[string]string{"count.txt": "count 0.\n", "book.txt": strings.Repeat("A line of a long book, to fill the window.\n", 40)}
}

// longSteps repeats a read, an edit, a search and a command that changes a file.
func longSteps(count int) (steps []step) {
	for i := 0; len(steps) < count; i++ {
		before, after := fmt.Sprintf("count %d.", i), fmt.Sprintf("count %d.", i+1)
		steps = append(steps,
			read("book.txt", "long book"), edit("count.txt", before, after),
			step{modeltest.Call{Tool: "grep", Input: map[string]string{"regex": "^count"}}, after},
			shell("tr c C < count.txt | tee copy.txt", after[1:]))
	}
	return steps
}

// BenchmarkLong sets the second tenth of a long run beside its last. By the second, the window has filled.
func BenchmarkLong(b *testing.B) {
	b.Run("flat", func(b *testing.B) {
		t := run(b, newSite(b, longFiles()), open, longSteps(*stepCount))
		f := figures{"s": {t.wall.Seconds()}, "peak-MiB": {t.peakMiB}, "folder-MiB": {folderKiB(b, t.dir) / 1024}}
		tenth := *stepCount / 10
		for prefix, from := range map[string]int{"early-": tenth, "late-": 9 * tenth} {
			f.add(prefix+"ms/step", ms(t.requests[from+tenth].at-t.requests[from].at)/float64(tenth))
			f.add(prefix+"cpu-ms/step", ms(t.requests[from+tenth].cpu-t.requests[from].cpu)/float64(tenth))
			for _, r := range t.requests[from : from+tenth] {
				f.add(prefix+"MiB", r.resident)
			}
		}
		f.report(b)
	})
	b.Run("leaks", func(b *testing.B) {
		early, late := requireNoLeaks(b, *stepCount)
		f := figures{}
		for kind := range early {
			f.add("early-"+kind, float64(early[kind]))
			f.add("late-"+kind, float64(late[kind]))
		}
		f.report(b)
	})
}

func TestALongRunLeaksNothing(t *testing.T) {
	testenv.Slow(t)
	testenv.Program(t, "bwrap")
	requireNoLeaks(t, 300)
}

// requireNoLeaks runs in this process, where goroutines can be counted. A run
// may hold no more late than early, and nothing once it has ended.
func requireNoLeaks(tb testing.TB, count int) (early, late holdings) {
	workspace, home, temp := testenv.Repo(tb, longFiles()), testenv.Dir(tb, nil), testenv.Dir(tb, nil)
	for name, value := range map[string]string{"HOME": home, "XDG_STATE_HOME": home, "TMPDIR": temp, e2e.KeyVariable: modeltest.Key} {
		tb.Setenv(name, value)
	}
	// The median of several counts, since a step's goroutines may still be ending, or the spare sandbox starting.
	const samples = 20
	var earlySamples, lateSamples []holdings
	server := serve(tb, longSteps(count), func(done int, _ modeltest.Request) {
		if done >= samples && done < 2*samples {
			earlySamples = append(earlySamples, held(temp))
		} else if done > count-samples {
			lateSamples = append(lateSamples, held(temp))
		}
	})
	testenv.WriteFiles(tb, home, map[string]string{"task.yaml": taskText(server, open)})
	loaded, err := task.Load(filepath.Join(home, "task.yaml"), task.Options{})
	check(tb, err)

	before := held(temp)
	outcome, err := runner.Run(tb.Context(), loaded, runner.Options{Workspace: workspace})
	if err != nil || outcome.Result.ExitCode != 0 || outcome.Result.Steps <= count {
		tb.Fatalf("%v, after %d steps: %s", err, outcome.Result.Steps, outcome.Result.Reason)
	}
	server.Close()
	early, late = medianHoldings(earlySamples), medianHoldings(lateSamples)
	for kind := range before {
		if early[kind] <= before[kind] {
			tb.Errorf("the run's %s are not seen: %d before it, and %d during it", kind, before[kind], early[kind])
		}
		if late[kind] > early[kind] {
			tb.Errorf("%s grew from %d to %d during the run", kind, early[kind], late[kind])
		}
		for deadline := time.Now().Add(5 * time.Second); held(temp)[kind] > before[kind]; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				tb.Fatalf("%s: %d before the run, and %d after it", kind, before[kind], held(temp)[kind])
			}
		}
	}
	return early, late
}

// holdings counts each kind of thing that can leak.
type holdings map[string]int

func medianHoldings(samples []holdings) holdings {
	h := holdings{}
	for kind := range samples[0] {
		var counts []int
		for _, sample := range samples {
			counts = append(counts, sample[kind])
		}
		h[kind] = median(counts)
	}
	return h
}

func held(temp string) holdings {
	descriptors, _ := os.ReadDir("/proc/self/fd")
	h := holdings{"goroutines": runtime.NumGoroutine(), "descriptors": len(descriptors), "processes": children(), "temp-files": -1}
	_ = filepath.WalkDir(temp, func(string, fs.DirEntry, error) error {
		h["temp-files"]++
		return nil
	})
	return h
}

// children includes those that have ended and were never waited for.
func children() (count int) {
	statuses, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range statuses {
		if status, _ := os.ReadFile(path); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", os.Getpid())) {
			count++
		}
	}
	return count
}

package bench

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"agentrun/internal/e2e"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
)

// BenchmarkBatch runs 200 items of five steps, 50 at a time, with a model that takes a second to reply.
func BenchmarkBatch(b *testing.B) {
	const items, jobs, delay = 200, 50, time.Second
	files := map[string]string{"calc.sh": "echo $((40000 - 2001))\n"}
	for i := range 99 {
		files[fmt.Sprintf("p%d/f%d.txt", i/10, i)] = fmt.Sprintln("file", i)
	}
	site := newSite(b, files)
	steps := []step{read("calc.sh", "40000"), shell("sh calc.sh", "37999"), edit("calc.sh", " - ", " + "), shell("sh calc.sh", "42001")}
	wall, peak := runBatch(b, site, "", steps, items, jobs, delay)
	ideal := delay * time.Duration((len(steps)+1)*items/jobs)
	figures{"s": {wall.Seconds()}, "x-ideal": {wall.Seconds() / ideal.Seconds()}, "MiB": {peak}}.report(b)
}

// BenchmarkBatchOfLargeTree runs 50 checked items, two at a time, in BenchmarkProof's repository.
func BenchmarkBatchOfLargeTree(b *testing.B) {
	const items, jobs = 50, 2
	site := withIgnored(b)
	// A file that was copied again has a new time, so the times that the items see count the full copies.
	stamps := filepath.Join(site.Home, "stamps")
	keys := fmt.Sprintf("checks: [grep -q new d0/p0/f0.go, 'stat -c %%y d0/p1/f0.go >> %s/seen']\n", stamps)
	wall, peak := runBatch(b, site, keys, []step{editStep}, items, jobs, 0, stamps)
	seen, err := os.ReadFile(filepath.Join(stamps, "seen"))
	check(b, err)
	copies := len(slices.Compact(slices.Sorted(strings.Lines(string(seen)))))
	figures{"s": {wall.Seconds()}, "full-copies": {float64(copies)}, "MiB": {peak}}.report(b)
	const maxMiB = 400 // far less than it takes to keep every item's view of the tree
	if copies > jobs || peak > maxMiB {
		b.Errorf("%d jobs made %d full copies, and took %.0f MiB", jobs, copies, peak)
	}
}

func runBatch(
	b *testing.B, site *e2e.Site, keys string, steps []step, items, jobs int, delay time.Duration, writable ...string,
) (wall time.Duration, peakMiB float64) {
	list := "id\n"
	for i := range items {
		list += fmt.Sprintln(i)
	}
	testenv.WriteFiles(b, site.Home, map[string]string{"items.csv": list})
	server := modeltest.Serve(b, modeltest.Options{NoRecord: true, Func: func(req modeltest.Request) modeltest.Reply {
		reply := play(b, steps, req.Step()-1, req)
		reply.Delay = delay
		return reply
	}})
	text := taskText(server, open, writable...) + "vars: {id: {required: true}}\nexpect: changes\n" + keys
	cmd := site.Command("batch", site.Task(b, text),
		"--items", filepath.Join(site.Home, "items.csv"), "--jobs", fmt.Sprint(jobs), "--out", filepath.Join(site.Home, "out"))
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	began := time.Now()
	check(b, cmd.Start())
	peakMiB, err := waitForPeak(cmd)
	if err != nil || server.Count() != items*(len(steps)+1) {
		b.Fatalf("%v, after %d requests\n%s", err, server.Count(), &stderr)
	}
	return time.Since(began), peakMiB
}

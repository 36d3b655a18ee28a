package bench

import (
	"bytes"
	"fmt"
	"path/filepath"
	"testing"
	"time"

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
	site, list := newSite(b, files), "id\n"
	for i := range items {
		list += fmt.Sprintln(i)
	}
	testenv.WriteFiles(b, site.Home, map[string]string{"items.csv": list})
	steps := []step{read("calc.sh", "40000"), shell("sh calc.sh", "37999"), edit("calc.sh", " - ", " + "), shell("sh calc.sh", "42001")}
	server := modeltest.Serve(b, modeltest.Options{NoRecord: true, Func: func(req modeltest.Request) modeltest.Reply {
		reply := play(b, steps, req.Step()-1, req)
		reply.Delay = delay
		return reply
	}})

	var stderr bytes.Buffer
	task := site.Task(b, taskText(server, open)+"vars: {id: {required: true}}\nexpect: changes\n")
	cmd := site.Command("batch", task, "--items", filepath.Join(site.Home, "items.csv"), "--jobs", fmt.Sprint(jobs), "--out", filepath.Join(site.Home, "out"))
	cmd.Stderr = &stderr
	began := time.Now()
	check(b, cmd.Start())
	peak := make(chan float64)
	go func() {
		var last float64
		for _, top := memory(cmd.Process.Pid); top > 0; _, top = memory(cmd.Process.Pid) {
			last = top
			time.Sleep(50 * time.Millisecond)
		}
		peak <- last
	}()
	err := cmd.Wait()
	wall, replies, top := time.Since(began), len(steps)+1, <-peak
	if err != nil || server.Count() != items*replies {
		b.Fatalf("%v, after %d requests\n%s", err, server.Count(), &stderr)
	}
	figures{
		"s": {wall.Seconds()}, "x-ideal": {wall.Seconds() / (delay.Seconds() * float64(replies*items/jobs))},
		"MiB": {top},
	}.report(b)
}

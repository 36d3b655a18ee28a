package e2e_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentrun/internal/e2e"
	"agentrun/internal/event"
)

// floodingTask logs more lines than a pipe and agentrun's queue hold, and then runs the command.
func floodingTask(t *testing.T, site *e2e.Site, limit, command string) string {
	var calls []string
	for i := range 600 {
		calls = append(calls, fmt.Sprintf("{tool: read_file, input: {path: a.txt, end_line: %d}}", i+1))
	}
	return scriptedTask(t, site, "policy: {terminal: allow}\nlimits: {time: "+limit+"}",
		"[{calls: ["+strings.Join(calls, ", ")+"]}, {calls: [{tool: terminal, input: {command: '"+command+"'}}]}, {text: Done.}]")
}

func TestTimeLimitEndsARunThatNobodyReads(t *testing.T) {
	t.Parallel()
	site := e2e.NewSite(t, map[string]string{"a.txt": "text\n"})
	run := filepath.Join(site.Home, "run")
	unread, pipe, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer unread.Close()
	defer pipe.Close()
	cmd := site.Command(floodingTask(t, site, "1s", "sleep 60"), "--json", "--out", run)
	cmd.Stdout, cmd.Stderr = pipe, pipe
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != (&event.Ending{Status: event.Limit}).ExitCode() {
		t.Fatal(err)
	}
	if result := auditedResult(t, run); result.ReasonCode != "max_time" {
		t.Errorf("it ended with %s", result.ReasonCode)
	}
}

func TestASlowReaderGetsTheWholeLog(t *testing.T) {
	t.Parallel()
	site := e2e.NewSite(t, map[string]string{"a.txt": "text\n"})
	run := filepath.Join(site.Home, "run")
	cmd := site.Command(floodingTask(t, site, "1s", "sleep 60"), "--json", "--out", run)
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var read bytes.Buffer
	for range 40 { // until well past the limit and the patience with a reader that has stopped
		_, _ = io.CopyN(&read, stdout, 4096)
		time.Sleep(80 * time.Millisecond)
	}
	_, _ = io.Copy(&read, stdout)
	_ = cmd.Wait()
	if logged := contentOf(t, run, "events.jsonl"); read.String() != logged {
		t.Errorf("it read %d of %d bytes", read.Len(), len(logged))
	}
}

package e2e_test

import (
	"bytes"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"agentrun/internal/e2e"
	"agentrun/internal/event"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
	"agentrun/runner/runlog"
)

// batchSite is a batch whose items each write a file and then answer.
type batchSite struct {
	*e2e.Site
	server *modeltest.Server
	args   []string
	out    string
	ids    []string
}

// newBatchSite lets intercept see each request first, and answer in the model's place.
func newBatchSite(t *testing.T, items int, intercept func(modeltest.Request) *modeltest.Reply) *batchSite {
	b := &batchSite{Site: e2e.NewSite(t, map[string]string{"a.txt": "a\n"})}
	b.server = modeltest.Serve(t, modeltest.Options{Key: modeltest.Key, NoRecord: true, Func: func(r modeltest.Request) modeltest.Reply {
		if reply := intercept(r); reply != nil {
			return *reply
		} else if r.Last().Role == "tool" && !r.Last().IsError && !strings.Contains(strings.ToLower(r.Last().Text), "interrupt") {
			return modeltest.Reply{Text: "Done."}
		}
		return modeltest.Reply{Calls: []modeltest.Call{{Tool: "write_file", Input: map[string]string{"path": "new.txt", "content": r.Messages[0].Text + "\n"}}}}
	}})
	for i := range items {
		b.ids = append(b.ids, fmt.Sprint("item-", i))
	}
	testenv.WriteFiles(t, b.Home, map[string]string{"items.csv": "id\n" + strings.Join(b.ids, "\n")})
	task := b.Task(t, "vars: {id: {required: true}}\nprompt: Write {{ vars.id }}.\npolicy: {write: allow}\nexpect: changes\nmodel: "+e2e.Model(b.server.URL))
	b.out = filepath.Join(b.Home, "out")
	b.args = []string{"batch", task, "--items", filepath.Join(b.Home, "items.csv"), "--out", b.out}
	return b
}

func (b *batchSite) with(flags ...string) []string { return slices.Concat(b.args, flags) }

func (b *batchSite) start(t *testing.T, flags ...string) *exec.Cmd {
	cmd := b.Command(b.with(flags...)...)
	cmd.Stderr = new(bytes.Buffer)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	return cmd
}

func awaitBatch(t *testing.T, ready func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !ready(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the batch never got there")
		}
	}
}

func (b *batchSite) results() []byte {
	data, _ := os.ReadFile(filepath.Join(b.out, "results.jsonl"))
	return data
}

// requireEachOnce wants every item to have passed, in order, with its own patch, one prompt and one answer.
func (b *batchSite) requireEachOnce(t *testing.T) (resumed int) {
	t.Helper()
	var listed []string
	for line := range bytes.Lines(b.results()) {
		var row struct{ ID, Status string }
		if err := json.Unmarshal(line, &row); err != nil || row.Status != "succeeded" {
			t.Fatalf("%v in %s", err, line)
		}
		listed = append(listed, row.ID)
	}
	if !slices.Equal(listed, b.ids) {
		t.Fatalf("results.jsonl lists %v", listed)
	}
	for _, id := range b.ids {
		dir := filepath.Join(b.out, id)
		if _, err := e2e.Audit(dir); err != nil {
			t.Errorf("%s: %v", id, err)
		}
		events, _ := runlog.Read(dir)
		counts := map[string]int{}
		for _, e := range events {
			if counts[e.Data.Type()]++; e.Data.Type() == "assistant_message" && e.Data.(*event.AssistantMessage).Text == "Done." {
				counts["answer"]++
			}
		}
		patch, _ := os.ReadFile(filepath.Join(dir, runlog.PatchFile))
		if counts["user_message"] != 1 || counts["answer"] != 1 || counts["checkpoint"] > 1 || !bytes.Contains(patch, []byte("+Write "+id+".\n")) {
			t.Errorf("%s has the events %v, and the patch:\n%s", id, counts, patch)
		}
		resumed += counts["run_resumed"]
	}
	return resumed
}

func TestBatchKilledHalfwayFinishesEachItemOnce(t *testing.T) {
	t.Parallel()
	items, jobs := 100, 25
	if *fullCount {
		items, jobs = 300, 50
	}
	var answers atomic.Int64
	var killed atomic.Bool
	b := newBatchSite(t, items, func(r modeltest.Request) *modeltest.Reply {
		// Past the half, answers hang: the kill finds items that have made their call, and others just starting.
		if !killed.Load() && r.Step() == 2 && answers.Add(1) > int64(items/2) {
			return &modeltest.Reply{Hang: true}
		}
		return nil
	})
	cmd := b.start(t, "--jobs", fmt.Sprint(jobs))
	awaitBatch(t, func() bool { return answers.Load() > int64(items/2+5) })
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	killed.Store(true)
	early := b.results()
	if shown := b.Run(t, 0, "show", b.out); !strings.Contains(shown, "interrupted") || !strings.Contains(shown, "not started") {
		t.Errorf("show:\n%s", shown)
	}

	cmd = b.start(t, "--jobs", fmt.Sprint(jobs))
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, cmd.Stderr)
	}
	if resumed := b.requireEachOnce(t); resumed < 5 {
		t.Errorf("%d items were resumed", resumed)
	}
	late := b.results()
	for line := range bytes.Lines(early) {
		if !bytes.Contains(late, line) {
			t.Errorf("a result has changed: %s", line)
		}
	}
	// Only what was under way may be asked again: a request, or a call and the request after it.
	if count := b.server.Count(); count > 2*items+jobs {
		t.Errorf("%d requests", count)
	}
	peakKiB := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	t.Logf("peak memory: %d MiB", peakKiB>>10)
	if runtime.GOOS == "linux" && !batchUnderRace() && peakKiB > 300<<10 {
		t.Errorf("it took %d MiB", peakKiB>>10)
	}
}

func batchUnderRace() bool {
	info, err := buildinfo.ReadFile(e2e.Binary)
	return err == nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func TestBatchSignalCancelsAllAndAnotherBatchIsKeptOut(t *testing.T) {
	t.Parallel()
	var hanging atomic.Int64
	var stopped atomic.Bool
	b := newBatchSite(t, 12, func(r modeltest.Request) *modeltest.Reply {
		if !stopped.Load() && r.Step() == 2 {
			hanging.Add(1)
			return &modeltest.Reply{Hang: true}
		}
		return nil
	})
	cmd := b.start(t, "--jobs", "8")
	awaitBatch(t, func() bool { return hanging.Load() == 8 })
	b.Run(t, 7, b.with()...)
	b.Run(t, 7, b.with("--shard", "1/2")...)

	_ = cmd.Process.Signal(syscall.SIGTERM)
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 143 || bytes.Count(b.results(), []byte(`"status":"cancelled"`)) != 8 {
		t.Fatalf("%v\n%s%s", cmd.ProcessState, cmd.Stderr, b.results())
	}
	stopped.Store(true)
	b.Run(t, 0, b.with()...)
	if resumed := b.requireEachOnce(t); resumed != 8 || b.server.Count() != 2*12+8 {
		t.Errorf("%d resumed, %d requests", resumed, b.server.Count())
	}
}

func TestBatchShardsShareAFolder(t *testing.T) {
	t.Parallel()
	// No shard gets an answer until all three are running.
	var asking atomic.Int64
	together := make(chan struct{})
	b := newBatchSite(t, 20, func(modeltest.Request) *modeltest.Reply {
		if asking.Add(1) == 3 {
			close(together)
		}
		select {
		case <-together:
			return nil
		case <-time.After(time.Minute):
			return &modeltest.Reply{Status: 400}
		}
	})
	var shards []*exec.Cmd
	for _, shard := range []string{"1/3", "2/3", "3/3"} {
		shards = append(shards, b.start(t, "--shard", shard, "--jobs", "1"))
	}
	for _, cmd := range shards {
		if err := cmd.Wait(); err != nil {
			t.Fatalf("%v\n%s", err, cmd.Stderr)
		}
	}
	if b.requireEachOnce(t); b.server.Count() != 40 {
		t.Errorf("%d requests", b.server.Count())
	}
}

func TestBatchLimitsRequestsAndBacksOffTogether(t *testing.T) {
	t.Parallel()
	const pause = 500 * time.Millisecond
	var mu sync.Mutex
	var open, most, early int
	var limited time.Time
	b := newBatchSite(t, 8, func(r modeltest.Request) *modeltest.Reply {
		mu.Lock()
		defer mu.Unlock()
		if limited.IsZero() {
			limited = time.Now()
			return &modeltest.Reply{Status: 429, Headers: map[string]string{"retry-after-ms": fmt.Sprint(pause.Milliseconds())}}
		}
		if time.Since(limited) < pause {
			early++
		}
		open++
		most = max(most, open)
		mu.Unlock()
		time.Sleep(60 * time.Millisecond)
		mu.Lock()
		open--
		return nil
	})
	b.Run(t, 0, b.with("--jobs", "8", "--max-requests", "2")...)
	b.requireEachOnce(t)
	// With no pause about 16 would come early. Those already on their way may.
	if most > 2 || early > 4 {
		t.Errorf("%d requests at a time, and %d during the pause", most, early)
	}
}

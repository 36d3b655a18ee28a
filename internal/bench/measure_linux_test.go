package bench

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"agentrun/internal/e2e"
	"agentrun/internal/event"
	"agentrun/internal/modeltest"
	"agentrun/runner/runlog"
	"agentrun/sandbox"
)

var binary = flag.String("binary", "", "measure this agentrun, named by its full path, and build none")

func TestMain(m *testing.M) {
	if code, isHelper := sandbox.Helper(os.Args); isHelper {
		os.Exit(code)
	}
	m.Run()
	if *binary == "" && e2e.Binary != "" {
		_ = os.RemoveAll(filepath.Dir(e2e.Binary))
	}
}

// build makes the binary as .goreleaser.yaml does.
var build = sync.OnceValue(func() error {
	if e2e.Binary = *binary; e2e.Binary != "" {
		return nil
	}
	dir, err := os.MkdirTemp("", "agentrun-bench-")
	if err != nil {
		return err
	}
	e2e.Binary = filepath.Join(dir, "agentrun")
	cmd := exec.Command("go", "build", "-trimpath", "-tags=urfave_cli_no_docs", "-ldflags=-s -w", "-o", e2e.Binary, "agentrun")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	return nil
})

func newSite(b *testing.B, files map[string]string) *e2e.Site {
	check(b, build())
	return e2e.NewSite(b, files)
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// step is one call of the model's, and a text that its result must hold.
type step struct {
	modeltest.Call
	want string
}

func shell(command, want string) step {
	return step{modeltest.Call{Tool: "terminal", Input: map[string]string{"command": command}}, want}
}

func read(path, want string) step {
	return step{modeltest.Call{Tool: "read_file", Input: map[string]string{"path": path}}, want}
}

func edit(path, from, to string) step {
	return step{modeltest.Call{Tool: "edit_file", Arguments: fmt.Sprintf(`{"path":%q,"edits":[{"old_text":%q,"new_text":%q}]}`, path, from, to)}, path}
}

// play returns the reply to a request that follows done steps. A step that
// went wrong ends the run, so that a failure can't pass for speed.
func play(tb testing.TB, steps []step, done int, req modeltest.Request) modeltest.Reply {
	if done > 0 && !strings.Contains(req.Last().Text, steps[done-1].want) {
		tb.Errorf("the result of step %d lacks %q:\n%s", done, steps[done-1].want, req.Last().Text)
		return modeltest.Reply{Status: 400}
	}
	if done == len(steps) {
		return modeltest.Reply{Text: "Done."}
	}
	return modeltest.Reply{Calls: []modeltest.Call{steps[done].Call}}
}

// serve starts a model that takes the steps at once. It calls observe before each reply.
func serve(tb testing.TB, steps []step, observe func(done int, req modeltest.Request)) *modeltest.Server {
	var mu sync.Mutex
	done := -1
	return modeltest.Serve(tb, modeltest.Options{NoRecord: true, Func: func(req modeltest.Request) modeltest.Reply {
		if len(req.Tools) == 0 {
			return modeltest.Reply{Text: "A summary of the work so far."}
		}
		mu.Lock()
		defer mu.Unlock()
		done++
		observe(done, req)
		return play(tb, steps, done, req)
	}})
}

// open is the inside of a policy.
const open = "write: allow, terminal: allow"

// taskText is a task under bubblewrap, in a window of 16,000 tokens.
func taskText(server *modeltest.Server, policy string, writable ...string) string {
	return fmt.Sprintf(`prompt: Do the scripted task.
model: {provider: openai-compatible, name: test, base_url: %q, api_key_env: %s, context_window: 16000}
policy: {%s}
sandbox: {backend: bubblewrap, write: [%s]}
limits: {steps: 100000}
`, server.URL, e2e.KeyVariable, policy, strings.Join(writable, ", "))
}

// A trace is one run of the binary.
type trace struct {
	wall     time.Duration
	peakMiB  float64
	requests []request
	dir      string
	events   []event.Event
}

// request is the moment at which the model has read a request.
type request struct {
	at       time.Duration // since the process started
	cpu      time.Duration // agentrun's own, so far
	resident float64       // agentrun's own memory, in MiB
}

func run(b *testing.B, site *e2e.Site, policy string, steps []step) trace {
	return runWith(b, site, policy, "", steps)
}

// runWith is run for a task with further keys, and further flags.
func runWith(b *testing.B, site *e2e.Site, policy, keys string, steps []step, flags ...string) trace {
	t := trace{dir: filepath.Join(b.TempDir(), "run")}
	var cmd *exec.Cmd
	var began time.Time
	var mu sync.Mutex
	server := serve(b, steps, func(int, modeltest.Request) {
		mu.Lock()
		defer mu.Unlock()
		r := request{at: time.Since(began), cpu: ownCPU(cmd.Process.Pid)}
		r.resident, _ = memory(cmd.Process.Pid)
		t.requests = append(t.requests, r)
	})
	defer server.Close()

	var stderr bytes.Buffer
	cmd = site.Command(site.Task(b, taskText(server, policy)+"\n"+keys), "--out", t.dir, "--json")
	cmd.Args, cmd.Stderr = append(cmd.Args, flags...), &stderr
	mu.Lock()
	began = time.Now()
	err := cmd.Start()
	mu.Unlock()
	check(b, err)
	if t.peakMiB, err = waitForPeak(cmd); err != nil {
		b.Fatalf("%v\n%s", err, &stderr)
	}
	t.wall = time.Since(began)
	t.events, err = runlog.Read(t.dir)
	check(b, err)
	return t
}

// turns returns the time from request to request, for the steps from one up to another.
func (t trace) turns(from, to int) (took []time.Duration) {
	for i := from; i < to; i++ {
		took = append(took, t.requests[i+1].at-t.requests[i].at)
	}
	return took
}

// waitForPeak waits for a started command, and returns its own peak memory in MiB, as last seen.
func waitForPeak(cmd *exec.Cmd) (peak float64, err error) {
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for tick := time.Tick(10 * time.Millisecond); ; {
		_, top := memory(cmd.Process.Pid)
		peak = max(peak, top)
		select {
		case err := <-ended:
			return peak, err
		case <-tick:
		}
	}
}

// memory asks /proc, since a child's rusage starts from its parent's peak.
func memory(pid int) (resident, top float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	field := func(name string) float64 {
		_, rest, _ := strings.Cut(string(status), name)
		rest, _, _ = strings.Cut(rest, "kB")
		kiB, _ := strconv.ParseFloat(strings.TrimSpace(rest), 64)
		return kiB / 1024
	}
	return field("VmRSS:"), field("VmHWM:")
}

// ownCPU leaves out the process's children. It counts in hundredths of a second.
func ownCPU(pid int) time.Duration {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 13 {
		return 0
	}
	user, _ := strconv.Atoi(fields[11])
	system, _ := strconv.Atoi(fields[12])
	return time.Duration(user+system) * 10 * time.Millisecond
}

// folderKiB adds up the sizes of a folder's files.
func folderKiB(b *testing.B, dir string) (size float64) {
	check(b, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size += float64(info.Size()) / 1024
		}
		return err
	}))
	return size
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }

// figures collects a value for each unit from each round of a benchmark.
type figures map[string][]float64

func (f figures) add(unit string, value float64) { f[unit] = append(f[unit], value) }

// report gives the medians in place of ns/op, which would include setting up.
func (f figures) report(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	for unit, values := range f {
		b.ReportMetric(median(values), unit)
	}
}

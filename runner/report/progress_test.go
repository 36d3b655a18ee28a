package report

import (
	"fmt"
	"io"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"agentrun/internal/event"
	"agentrun/runner/runlog"
)

func progressOf(t testing.TB, run *runlog.Run, opts ProgressOptions) string {
	var b strings.Builder
	p := NewProgress(&b, opts)
	for _, e := range run.Events {
		p.Event(e)
	}
	p.Finish(run.Result, "runs/1", patchOf(t, run))
	return b.String()
}

const repairProgress = `fix-tests  acme/coder · 20260304-050607-000abcde
     ✓ setup       go mod download  1.2s
     · sandbox: landlock
     · not enforced: .git is put back, not read-only
     · project rules: AGENTS.md

  1  I'll run the tests first.
     ✗ terminal    go test ./...  1.4s
       │ --- FAIL: TestMean
       │     got 1.67, want 2
       │ FAIL
     ✓ grep        func Mean in *.go
     ! retry 1 in 2.0s: 429 too many requests
  2  · spawn_agent callers  started
       callers › ✓ read_file   mean.go
       callers › · answered
     ✓ spawn_agent callers  300ms
  3  The loop in ` + "`Mean`" + ` skips the first value.
     ✓ edit_file   mean.go  +1 −1
     ! terminal    git push
       denied by policy.default
  4  · answered
     ✗ check       go test  exit 1 · 800ms
       │ --- FAIL: TestEmpty
       │     got NaN, want 0
     · sent back to the model for repair
  5  An empty slice divides by zero.
     ✓ write_file  mean.go  +3 −0
  6  · answered
     ✓ check       go test  700ms

  mean.go
  @@ -2,8 +2,11 @@

   // Mean returns the average.
   func Mean(xs []float64) float64 {
  +    if len(xs) == 0 {
  +        return 0
  +    }
       sum := 0.0
  -    for _, x := range xs[1:] {
  +    for _, x := range xs {
           sum += x
       }
       return sum / float64(len(xs))

  modified mean.go  +4 −1

✓ Succeeded  1 file changed, 1 check passed
  denied  git push (policy.default)
  used    8 steps · 16s · 37.6k tokens in (26.4k cached), 2.5k out · $0.0320
  run     runs/1
`

func TestProgress(t *testing.T) {
	if diff := cmp.Diff(repairProgress, progressOf(t, repairRun(t), ProgressOptions{})); diff != "" {
		t.Error(diff)
	}
}

func TestProgressGroupsEachStep(t *testing.T) {
	log := progressOf(t, repairRun(t), ProgressOptions{GitHub: true})
	var want []string
	for _, title := range []string{"1: terminal go test ./..., and 1 more", "2: spawn_agent callers", "3: edit_file mean.go, and 1 more", "4: answer", "5: write_file mean.go", "6: answer"} {
		want = append(want, "::group::Step "+title, "::endgroup::")
	}
	if diff := cmp.Diff(want, commandsIn(log)); diff != "" {
		t.Error(diff)
	}
	wantAll(t, log, "::endgroup::\n     ✗ check")
}

var ownEscapes = regexp.MustCompile(`\x1b\[\?7l[^\n\r]*\x1b\[\?7h|\r\x1b\[K|\x1b\[[0-9;]*m`)

func TestProgressKeepsHostileTextInert(t *testing.T) {
	run := hostileRun(t, hostile)
	wantInert(t, progressOf(t, run, ProgressOptions{}))
	wantInert(t, ownEscapes.ReplaceAllString(progressOf(t, run, ProgressOptions{Live: true, Color: true, Width: 31}), ""))
	for _, command := range commandsIn(progressOf(t, run, ProgressOptions{GitHub: true})) {
		if command != "::endgroup::" && !strings.HasPrefix(command, "::group::Step ") || strings.Contains(command, "##[") {
			t.Errorf("the log holds the command %q", command)
		}
	}
}

func TestLiveProgressFitsTheWidth(t *testing.T) {
	run := hostileRun(t, strings.Repeat("界 wide\t", 40))
	for _, width := range []int{50, 80} {
		text := progressOf(t, run, ProgressOptions{Live: true, Width: width})
		wantNone(t, text, "\x1b[m")
		for line := range strings.Lines(ownEscapes.ReplaceAllString(text, "")) {
			if n := len([]rune(line)) - 1 + strings.Count(line, "界"); n > width {
				t.Errorf("%d columns on a screen of %d: %q", n, width, line)
			}
		}
	}
}

// A gate is a writer that can be read while it is written to, and made to stall.
type gate struct {
	sync.Mutex
	text strings.Builder
}

func (g *gate) Write(p []byte) (int, error) {
	g.Lock()
	defer g.Unlock()
	return g.text.Write(p)
}

func (g *gate) take() string {
	g.Lock()
	defer g.Unlock()
	defer g.text.Reset()
	return g.text.String()
}

func TestStatusLineAndHeartbeat(t *testing.T) {
	for live, want := range map[bool]string{
		true:  "step 3 · terminal make  1m01s · 1.5k tokens · $0.25\x1b[?7h",
		false: "     … step 3 · terminal make · 30s · 1.5k tokens · $0.25\n     … step 3 · terminal make · 1m00s · 1.5k tokens · $0.25\n",
	} {
		synctest.Test(t, func(t *testing.T) {
			var out gate
			p := NewProgress(&out, ProgressOptions{Live: live})
			p.Event(event.Event{Data: &event.RunStarted{Name: "t", Scripted: true}})
			p.Event(event.Event{Data: &event.AssistantMessage{Step: 3, ToolCalls: []event.ToolCall{{}}, Usage: event.Usage{InputTokens: 1500, CostUSD: new(0.25)}}})
			p.Event(event.Event{CallID: "c", Tool: "terminal", Data: &event.ToolStarted{Arguments: `{"command":"make"}`}})
			time.Sleep(61*time.Second + frameTime/2)
			if got := out.take(); !strings.HasSuffix(got, want) || !strings.Contains(got, "replies are scripted") {
				t.Errorf("live %v: got %q, want it to end in %q", live, got[max(0, len(got)-300):], want)
			}
			p.Finish(event.Result{Status: event.Cancelled, ExitCode: 130}, "my run", nil)
			wantAll(t, out.take(), "terminal    make  unfinished", "! Cancelled", "agentrun resume 'my run'")
		})
	}
}

func TestStatusTellsOfTheBaselinesTests(t *testing.T) {
	p := NewProgress(io.Discard, ProgressOptions{})
	defer p.Finish(event.Result{}, "", nil)
	const task = `{"checks": [{"report": "stdout"}, {}, {"report": "*.xml"}, {"report": "stdout", "hidden": true}]}`
	p.Event(event.Event{Data: &event.RunStarted{Task: []byte(task)}})
	p.Event(event.Event{Data: &event.Baseline{}})
	for _, want := range []string{"testing the baseline", "testing the baseline", "testing the baseline", "preparing"} {
		wantAll(t, fmt.Sprint(p.status("")), want)
		p.Event(event.Event{Tool: event.PhaseBefore, Data: &event.Command{}})
	}
}

func flood(p *Progress, steps int) {
	arguments := fmt.Sprintf(`{"command":%q}`, strings.Repeat("long ", 40))
	for step := range steps {
		id := fmt.Sprint("call_", step)
		p.Event(event.Event{Data: &event.ModelRequest{Step: step + 1}})
		p.Event(event.Event{Data: &event.Delta{Text: "a few words"}})
		p.Event(event.Event{CallID: id, Tool: "terminal", Data: &event.ToolStarted{Arguments: arguments}})
		p.Event(event.Event{CallID: id, Tool: "terminal", Data: &event.ToolFinished{}})
	}
}

func TestStalledReaderDoesNotHoldUpTheRun(t *testing.T) {
	var out gate
	p := NewProgress(&out, ProgressOptions{})
	out.Lock()
	for range 6000 { // over twice the backlog, part of which the stalled write may hold
		p.Event(event.Event{Data: &event.Warning{Message: strings.Repeat("w", 2000)}})
	}
	out.Unlock()
	p.Finish(event.Result{Status: event.Succeeded}, "", nil)
	wantAll(t, out.take(), "events not shown", "✓ Succeeded")
}

func TestProgressMemoryIsFlat(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	synctest.Test(t, func(t *testing.T) {
		p := NewProgress(io.Discard, ProgressOptions{})
		defer p.Finish(event.Result{}, "", nil)
		before := heap()
		for range 100 {
			flood(p, 100)
			synctest.Wait()
		}
		if grown := heap() - before; grown > 256<<10 {
			t.Errorf("10,000 steps left %d bytes", grown)
		}
	})
}

func TestAFloodOfDenialsIsCut(t *testing.T) {
	var b strings.Builder
	p := NewProgress(&b, ProgressOptions{})
	p.Event(event.Event{CallID: "c", Tool: "terminal", Data: &event.ToolStarted{}})
	for _, id := range []string{"c", ""} {
		for range 500 {
			p.Event(event.Event{CallID: id, Data: &event.Permission{Subject: "a.lock", Rule: "write.default", Reverted: true}})
		}
	}
	p.Event(event.Event{CallID: "c", Data: &event.ToolFinished{}})
	p.Finish(event.Result{}, "", nil)
	wantAll(t, b.String(), "and 490 more", "more denials are in events.jsonl")
	if n := strings.Count(b.String(), "a.lock put back by write.default"); n != 2*listedDenials {
		t.Errorf("%d denials are listed", n)
	}
}

func TestFinishCutsALongDiff(t *testing.T) {
	var b strings.Builder
	patch := "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -0,0 +1,500 @@\n" + strings.Repeat("+++ line\n", 500)
	NewProgress(&b, ProgressOptions{}).Finish(event.Result{Status: event.Succeeded, Changes: make([]event.Change, 25)}, "", []byte(patch))
	wantAll(t, b.String(), "diff.patch has all 504 lines", "and 5 more files", "25 files changed, not verified")
	if n := strings.Count(b.String(), "+++ line"); n != diffLines-2 {
		t.Errorf("%d lines of the diff are shown", n)
	}
}

func TestFailure(t *testing.T) {
	var b strings.Builder
	Failure(&b, event.Result{
		Status: event.Limit, ExitCode: 4, ReasonCode: "max_steps", Reason: "took 2 steps", Hint: "raise limits.steps", Steps: 2, DurationMS: 61_000,
		Usage: event.Usage{InputTokens: 1200, OutputTokens: 30, Estimated: true},
	}, "out", false)
	want := `! Stopped at a limit  no changes · exit 4
  reason  took 2 steps
  hint    raise limits.steps
  used    2 steps · 1m01s · ~1.2k tokens in, ~30 out · cost unknown (usage estimated)
  run     out
  next    agentrun resume out --max-steps 4
`
	if diff := cmp.Diff(want, b.String()); diff != "" {
		t.Error(diff)
	}
}

func BenchmarkProgressStep(b *testing.B) {
	p := NewProgress(io.Discard, ProgressOptions{})
	defer p.Finish(event.Result{}, "", nil)
	for b.Loop() {
		flood(p, 1)
	}
}

package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/testenv"
	"agentrun/runner/runlog"
)

func TestMain(m *testing.M) {
	// The same cases each time, unless -rapid.seed asks for others.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

// A story writes a run folder as a run would, with a real log and a real store.
type story struct {
	t         testing.TB
	dir, work string
	log       *runlog.Log
	tracker   *checkpoint.Tracker
	tally     runlog.Tally
	now       time.Time
	thread    string
	steps     map[string]int
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStory(t testing.TB, name string, files map[string]string) *story {
	s := &story{
		t: t, dir: testenv.Dir(t, nil), work: testenv.Dir(t, files),
		now: time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC), steps: map[string]int{},
	}
	var err error
	s.log, err = runlog.Create(s.dir, nil)
	check(t, err)
	s.tracker, err = checkpoint.Start(t.Context(), checkpoint.Options{Dir: s.work, Store: filepath.Join(s.dir, runlog.CheckpointsDir), Private: t.TempDir()})
	check(t, err)
	t.Cleanup(func() { s.tracker.Close(); s.log.Close() })
	s.add(&event.RunStarted{RunID: "20260304-050607-000abcde", Agentrun: "1.2.3", Name: name, Model: "acme/coder", Task: json.RawMessage("{}")})
	return s
}

func (s *story) add(data event.Data) { s.addTo("", "", data) }

func (s *story) addTo(id, tool string, data event.Data) {
	e, _, err := s.log.Append(event.Event{Time: s.now, Thread: s.thread, CallID: id, Tool: tool, Data: data})
	check(s.t, err)
	s.tally.Add(e)
}

// An act is a call, and what comes of it.
type act struct {
	tool, arguments, output string
	ms                      int64
	failed                  bool
	denial                  *event.Permission
	writes                  map[string]string
	during                  func()
}

func (s *story) step(text string, acts ...act) {
	s.steps[s.thread]++
	n := s.steps[s.thread]
	reply := &event.AssistantMessage{
		Step: n, Model: "acme/coder", Text: text, DurationMS: int64(900 + n*700%1900),
		Usage: event.Usage{InputTokens: 2000 + 900*n, CachedInputTokens: 2000*min(n-1, 1) + 900*(n-1), OutputTokens: 100 + n*170%400, CostUSD: new(0.004)},
	}
	for i, a := range acts { // ids repeat from step to step, as some models' do
		reply.ToolCalls = append(reply.ToolCalls, event.ToolCall{ID: fmt.Sprint("call_", i), Name: a.tool, Arguments: a.arguments})
	}
	s.add(&event.ModelRequest{Step: n})
	s.now = s.now.Add(time.Duration(reply.DurationMS) * time.Millisecond)
	s.add(reply)
	for i, a := range acts {
		s.act(reply.ToolCalls[i].ID, a)
	}
}

func (s *story) act(id string, a act) {
	s.addTo(id, a.tool, &event.ToolStarted{Arguments: a.arguments})
	s.addTo(id, a.tool, cmp.Or(a.denial, &event.Permission{Kind: "read", Subject: ".", Allowed: true, Rule: "read.default"}))
	if a.writes != nil {
		check(s.t, s.tracker.Begin(s.t.Context(), a.tool))
		testenv.WriteFiles(s.t, s.work, a.writes)
		changes, err := s.tracker.Changes(s.t.Context())
		check(s.t, err)
		saved, stats, err := s.tracker.Commit(changes)
		check(s.t, err)
		s.addTo(id, a.tool, &event.Checkpoint{ID: saved, Changes: stats})
	}
	if a.during != nil {
		a.during()
	}
	s.now = s.now.Add(time.Duration(a.ms) * time.Millisecond)
	s.addTo(id, a.tool, &event.ToolFinished{Output: a.output, IsError: a.failed || a.denial != nil, DurationMS: a.ms})
}

func (s *story) finish(edit func(*event.Result)) *runlog.Run {
	var patch bytes.Buffer
	summary, err := s.tracker.Patch(&patch)
	check(s.t, err)
	check(s.t, os.WriteFile(filepath.Join(s.dir, runlog.PatchFile), patch.Bytes(), 0o644))
	res := s.tally.Result
	res.Status, res.Changes, res.Changed = event.Succeeded, summary.Changes, patch.Len() > 0
	edit(&res)
	s.add(&res)
	return s.load()
}

func (s *story) load() *runlog.Run {
	run, err := runlog.Load(s.dir)
	check(s.t, err)
	return run
}

func patchOf(t testing.TB, run *runlog.Run) []byte {
	patch, err := os.ReadFile(filepath.Join(run.Dir, runlog.PatchFile))
	check(t, err)
	return patch
}

const meanSource = "package stats\n\n// Mean returns the average.\nfunc Mean(xs []float64) float64 {\n\tsum := 0.0\n\tfor _, x := range xs[1:] {\n\t\tsum += x\n\t}\n\treturn sum / float64(len(xs))\n}\n"

// repairRun has a denial, a retry, a subagent, and a check that passes in its second round.
func repairRun(t testing.TB) *runlog.Run {
	s := newStory(t, "fix-tests", map[string]string{"mean.go": meanSource})
	s.addTo("", "setup", &event.Command{Name: "go mod download", Command: "go mod download", DurationMS: 1200})
	s.add(&event.Baseline{BaseCommit: strings.Repeat("5f3a9c1e", 5), Sandbox: event.Sandbox{Backend: "landlock", NotEnforced: []string{".git is put back, not read-only"}}})
	s.add(&event.ThreadStarted{System: "You work unattended.", Tools: []event.ToolSpec{{Name: "grep", Schema: json.RawMessage(`{"type":"object"}`)}}, Rules: []string{"AGENTS.md"}})
	s.add(&event.UserMessage{Kind: event.Prompt, Text: "Make the tests pass without touching them."})
	s.step("I'll run the tests first.",
		act{tool: "terminal", arguments: `{"command":"go test ./..."}`, failed: true, ms: 1400, output: "--- FAIL: TestMean\n    got 1.67, want 2\nFAIL"},
		act{tool: "grep", arguments: `{"regex":"func Mean","include":"*.go"}`, output: "mean.go:4"})
	s.add(&event.Retry{Attempt: 1, Error: "429 too many requests", DelayMS: 2000})
	s.step("", act{tool: "spawn_agent", arguments: `{"label":"callers","message":"Who calls Mean?"}`, output: "Nobody.", ms: 300, during: func() {
		s.thread = "callers"
		s.add(&event.ThreadStarted{System: "You are a subagent."})
		s.step("", act{tool: "read_file", arguments: `{"path":"mean.go"}`, output: meanSource})
		s.step("Nobody.")
		s.thread = ""
	}})
	fixed := strings.Replace(meanSource, "xs[1:]", "xs", 1)
	s.step("The loop in `Mean` skips the first value.",
		act{tool: "edit_file", arguments: `{"path":"mean.go","edits":[{"old_text":"xs[1:]","new_text":"xs"}]}`, output: "Edited.", writes: map[string]string{"mean.go": fixed}},
		act{tool: "terminal", arguments: `{"command":"git push"}`, output: "denied", denial: &event.Permission{Kind: "terminal", Subject: "git push", Rule: "policy.default"}})
	s.step("Fixed.")
	s.add(&event.Check{Name: "go test", Command: "go test ./...", Round: 1, ExitCode: 1, Output: "--- FAIL: TestEmpty\n    got NaN, want 0\n", DurationMS: 800})
	s.add(&event.UserMessage{Kind: event.Repair, Text: "go test failed."})
	s.step("An empty slice divides by zero.", act{
		tool: "write_file", arguments: `{"path":"mean.go","content":"…"}`,
		writes: map[string]string{"mean.go": strings.Replace(fixed, "\tsum := 0.0", "\tif len(xs) == 0 {\n\t\treturn 0\n\t}\n\tsum := 0.0", 1)},
	})
	s.step("`Mean` had **two** bugs:\n\n- the loop skipped the first value\n- an empty slice gave `NaN`\n\nBoth are mended.")
	s.add(&event.Check{Name: "go test", Command: "go test ./...", Round: 2, Passed: true, DurationMS: 700})
	return s.finish(func(res *event.Result) { res.Verified = true })
}

const hostile = "<script>document.title='owned'</script><img src=x onerror=alert(1)>\"'></pre></title>\n" +
	"::error::owned\r  ::add-mask::x\n##[error]owned #\x1b[m#[group] \x1b]0;title\a\x1b[2J\u009b\u202e\n" +
	"| @octocat fixes #1 ![i](https://example.com/i.png) ``` \\| `\n"

// hostileRun has the text wherever a model, a tool or a file name can put some.
func hostileRun(t testing.TB, text string) *runlog.Run {
	s := newStory(t, text, nil)
	arguments, _ := json.Marshal(map[string]string{"command": text, text: text})
	sandbox := event.Sandbox{Backend: text, NotEnforced: []string{text}}
	s.addTo("", "prepare", &event.Command{Name: text, Command: text, ExitCode: 1, Output: text})
	s.add(&event.Baseline{Sandbox: sandbox})
	s.add(&event.ThreadStarted{System: text, Rules: []string{text}, Skills: []string{text}})
	s.add(&event.UserMessage{Kind: event.Steer, Text: text, Attached: text})
	s.add(&event.Warning{Message: text})
	s.add(&event.Retry{Error: text})
	s.add(&event.RequestFailed{Model: text, Error: text})
	s.add(&event.Fallback{From: text, To: text, Reason: text})
	s.add(&event.Compaction{Summary: text, Replaced: 2})
	s.add(&event.Rollback{To: text, Conflicts: []string{text}})
	for _, s.thread = range []string{text, ""} {
		s.step(text,
			act{tool: text, arguments: text, output: text, failed: true},
			act{tool: "terminal", arguments: string(arguments), output: text, failed: true},
			act{tool: text, arguments: "{}", denial: &event.Permission{Kind: text, Subject: text, Rule: text}})
	}
	s.step(text, act{tool: "write_file", writes: map[string]string{"<img src=x>##[error]|`@a\n::b::": text}})
	s.add(&event.Check{Name: text, Command: text, Round: 1, ExitCode: 1, Output: text})
	return s.finish(func(res *event.Result) {
		res.Status, res.ExitCode, res.Reason, res.Hint, res.Model = event.Failed, 1, text, text, text
		res.Output, res.Unpatched = arguments, []event.Unpatched{{Path: text, Reason: text}}
	})
}

func longRun(t testing.TB, steps int) *runlog.Run {
	s := newStory(t, "long", nil)
	for i := range steps {
		a := act{tool: "read_file", arguments: fmt.Sprintf(`{"path":"pkg/file%d.go"}`, i), output: strings.Repeat(meanSource, 50), ms: int64(i * 37 % 900)}
		if i%100 == 0 {
			a.writes = map[string]string{fmt.Sprint("file", i): meanSource}
		}
		s.step("On to the next file.", a)
	}
	return s.finish(func(*event.Result) {})
}

// trickyText draws strings from the pieces that some format treats specially.
func trickyText() *rapid.Generator[string] {
	pieces := []string{
		"::", ":", "#", "##", "[", "]", "(", ")", "!", "<", ">", "<b>", "<!--", "&", "&#64;", "@", "@a", "#1", "GH-2", "`", "``", "```", "~~~", "\\", "|", "*", "**", "_", "-", "- ",
		"---", "=", "1. ", "$", "[^a]", "[ ] ", " ", "  ", "    ", "\t", "\n", "\n\n", "\r", "a", "error", "fixes ", "http://a.example", "www.a.example", "a@b.example", "/", ".",
		"\x1b", "\x1b[31m", "\x1b]8;;", "\x00", "\xff", "\u0085", "\u00a0", "\u00ad", "\u200b", "\u200d", "\ufe0f", "\u202e", "\u2028", "界", "é", "%", ",",
	}
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 30), func(parts []string) string { return strings.Join(parts, "") })
}

// commandsIn reads a log as the Actions runner does, at its most lenient, and returns the lines that it would act on.
func commandsIn(log string) []string {
	var commands []string
	for _, line := range strings.FieldsFunc(log, func(r rune) bool { return r == '\n' || r == '\r' }) {
		seen := strings.Map(func(r rune) rune {
			if unicode.In(r, unicode.Cf, unicode.Variation_Selector) || unicode.IsControl(r) && !unicode.IsSpace(r) {
				return -1
			}
			return r
		}, line)
		if strings.HasPrefix(strings.TrimSpace(seen), "::") || strings.Contains(seen, "##[") {
			commands = append(commands, line)
		}
	}
	return commands
}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func wantInert(t failer, text string) {
	t.Helper()
	if commands := commandsIn(text); len(commands) > 0 {
		t.Fatalf("workflow commands: %q", commands)
	}
	control := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
	if !utf8.ValidString(text) || strings.ContainsFunc(text, control) {
		t.Fatalf("control characters in %q", text)
	}
}

func wantAll(t failer, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in:\n%s", part, head(text, 6000))
		}
	}
}

func wantNone(t failer, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Fatalf("%q in:\n%s", part, head(text, 6000))
		}
	}
}

package report

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"agentrun/internal/event"
	"agentrun/runner/runlog"
)

func shown(t testing.TB, format func(io.Writer, *runlog.Run) error, run *runlog.Run) string {
	var b strings.Builder
	check(t, format(&b, run))
	return b.String()
}

func batchOutput(format func(io.Writer, []Item) error, items []Item) string {
	var b strings.Builder
	if err := format(&b, items); err != nil {
		return err.Error()
	}
	return b.String()
}

func TestText(t *testing.T) {
	wantAll(t, shown(t, Text, repairRun(t)),
		"edit_file   mean.go  +1 −1 · checkpoint 1", "rollback --to", "  0  the baseline\n", "  2  write_file    +3 −0  mean.go\n",
		"modified mean.go  +4 −1", "Answer\n  `Mean` had", "✓ Succeeded")
}

func TestShowARunThatHasNotEnded(t *testing.T) {
	s := newStory(t, "t", nil)
	s.step("Now a file.", act{tool: "terminal", arguments: `{"command":"make"}`, writes: map[string]string{"a": "made\n"}, during: func() {
		wantAll(t, shown(t, Text, s.load()), "make  running", "Running  no result yet")
	}})
	s.log.Close()
	run := s.load()
	run.Events = run.Events[:len(run.Events)-1]
	text := shown(t, Text, run)
	wantAll(t, text, "make  unfinished · checkpoint 1", "Last message", "! Interrupted", "agentrun resume "+run.Dir)
	wantNone(t, text, "no changes")
	wantAll(t, shown(t, HTML, run), "Interrupted", "no result", "&#43;made", "has no patch yet")
	wantNone(t, shown(t, ATIF, run), "observation")
}

func TestShowADamagedFolder(t *testing.T) {
	run := repairRun(t)
	patch, private := filepath.Join(run.Dir, runlog.PatchFile), filepath.Join(t.TempDir(), "private")
	check(t, os.RemoveAll(filepath.Join(run.Dir, runlog.CheckpointsDir)))
	check(t, os.Remove(patch))
	wantAll(t, shown(t, Text, run), "Checkpoints\n  can't be read", "✓ Succeeded")
	wantAll(t, shown(t, HTML, run), "The diff of checkpoint 1", "has no diff.patch", "</html>")

	check(t, os.WriteFile(private, []byte("@@ -1 +1 @@\n+my own words\n"), 0o600))
	check(t, os.Symlink(private, patch))
	wantNone(t, shown(t, HTML, run), "my own words")
}

func TestEveryFormatIsSafeToPrint(t *testing.T) {
	run := hostileRun(t, hostile)
	for _, format := range []func(io.Writer, *runlog.Run) error{Text, HTML, ATIF} {
		wantInert(t, shown(t, format, run))
	}
	for _, format := range []func(io.Writer, []Item) error{BatchText, BatchMarkdown, BatchHTML} {
		text := batchOutput(format, []Item{{ID: hostile, Dir: hostile, Result: run.Result}, {ID: "::error::x", Result: event.Result{Status: hostile}}})
		wantAll(t, text, "2 items")
		wantInert(t, text)
	}
}

func TestAnEscapeSequenceTakesNoMarkupWithIt(t *testing.T) {
	tags := func(text string) int {
		return strings.Count(batchOutput(BatchHTML, []Item{{ID: text, Dir: text}}), "<")
	}
	for _, text := range []string{"\x1b[", "\a\x1b]"} {
		if got, want := tags(text), tags("plain"); got != want {
			t.Errorf("with %q the page has %d tags, want %d", text, got, want)
		}
	}
}

func TestATIF(t *testing.T) {
	var got atifTrajectory
	check(t, json.Unmarshal([]byte(shown(t, ATIF, repairRun(t))), &got))
	var outline []string
	for _, step := range got.Steps {
		line := fmt.Sprint(step.ID, " ", step.Source)
		for i, call := range step.Calls {
			result := step.Observation.Results[i]
			line += fmt.Sprintf(" %s=%.8s", call.Name, result.Content)
			if result.CallID != call.ID {
				t.Errorf("step %d answers %s with %s", step.ID, call.ID, result.CallID)
			}
		}
		outline = append(outline, line)
	}
	want := []string{
		"1 system", "2 user", "3 agent terminal=--- FAIL grep=mean.go:", "4 agent spawn_agent=Nobody.",
		"5 agent edit_file=Edited. terminal=denied", "6 agent", "7 system", "8 agent write_file=", "9 agent",
	}
	if diff := cmp.Diff(want, outline); diff != "" {
		t.Fatal(diff)
	}
	if refs := got.Steps[3].Observation.Results[0].Subagents; len(refs) != 1 || refs[0].TrajectoryID != got.Subagents[0].TrajectoryID || len(got.Subagents[0].Steps) != 3 {
		t.Errorf("the subagent is %+v, referred to by %+v", got.Subagents, refs)
	}
	if totals := got.FinalMetrics; totals.Steps != 9 || totals.Prompt != 37_600 || got.Agent.Version != "1.2.3" {
		t.Errorf("totals %+v, agent %+v", totals, got.Agent)
	}
}

func TestATIFArgumentsAreAlwaysAnObject(t *testing.T) {
	for in, want := range map[string]string{"": "{}", `{"a":1}`: `{"a":1}`, "[1]": `{"_raw":"[1]"}`, `{"a":`: `{"_raw":"{\"a\":"}`} {
		if got := string(argumentsObject(in)); got != want {
			t.Errorf("%q became %s, want %s", in, got, want)
		}
	}
}

func TestAReadThatEndsBeforeItsReplyJoinsItsStep(t *testing.T) {
	main := threads([]event.Event{
		{Data: &event.ModelRequest{}},
		{CallID: "a", Data: &event.ToolFinished{Output: "of a stream that broke"}},
		{Data: &event.ModelRequest{}},
		{CallID: "b", Data: &event.ToolFinished{Output: "early"}},
		{Data: &event.AssistantMessage{ToolCalls: []event.ToolCall{{ID: "a"}, {ID: "b"}}}},
	})[0]
	if calls := main.moments[0].calls; calls[0].result != nil || calls[1].result.Output != "early" {
		t.Errorf("the results are %+v and %+v", calls[0].result, calls[1].result)
	}
}

func batchItems() []Item {
	return []Item{
		{ID: "item-10", Result: event.Result{
			Task: "upgrade", Status: event.Succeeded, Changed: true, Verified: true, Changes: make([]event.Change, 2), Steps: 9, DurationMS: 61_000,
			Checks: []event.CheckResult{{Passed: true}}, Usage: event.Usage{InputTokens: 900, CostUSD: new(0.5)},
		}},
		{ID: "item-2", Result: event.Result{Status: event.Limit, ExitCode: 4, Reason: "out of steps", Steps: 100, DurationMS: 9000, Usage: event.Usage{InputTokens: 1200}}},
		{ID: "item-3"},
	}
}

func TestBatchText(t *testing.T) {
	want := `ID       STATUS       FILES  CHECKS  DENIALS  STEPS  TIME   TOKENS  COST     REASON
item-10  succeeded    2      1/1     0        9      1m01s  900     $0.50
item-2   limit        0      –       0        100    9.0s   1.2k    unknown  out of steps
item-3   not started

✗ 3 items: 1 not started, 1 limit, 1 succeeded
  1 changed, 1 verified · 2.1k tokens in, 0 out · cost unknown · $0.50 without the 1 item of unknown price
`
	if diff := cmp.Diff(want, batchOutput(BatchText, batchItems())); diff != "" {
		t.Error(diff)
	}
}

func TestBatchMarkdownCutsThePassedItemsFirst(t *testing.T) {
	items := batchItems()
	text := batchOutput(BatchMarkdown, append(slices.Repeat(items[:1], 3000), items[1]))
	wantAll(t, text, "3001 items", "`item-2`", "more in `results.jsonl`")
	if len(text) > 65_536 {
		t.Errorf("the report has %d bytes", len(text))
	}
}

func TestTheListOfRunsIsSafeToPrint(t *testing.T) {
	runs := []ListedRun{{Workspace: hostile, Result: event.Result{RunID: "::error::x", Task: "::error::x ##[error]"}}}
	var b strings.Builder
	check(t, RunTable(&b, runs))
	check(t, SummaryTable(&b, runs))
	wantInert(t, b.String())
}

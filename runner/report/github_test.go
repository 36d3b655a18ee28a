package report

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"agentrun/internal/event"
	"agentrun/internal/testenv"
)

type actionStep struct {
	outputs      map[string]string
	summary, log string
}

func runStep(t *testing.T, res event.Result, runDir, earlierSummary string) actionStep {
	dir := testenv.Dir(t, map[string]string{"GITHUB_OUTPUT": "", "GITHUB_STEP_SUMMARY": earlierSummary})
	var log strings.Builder
	check(t, GitHub(func(name string) string { return filepath.Join(dir, name) }, &log, res, runDir))
	outputs, _ := os.ReadFile(filepath.Join(dir, "GITHUB_OUTPUT"))
	summary, _ := os.ReadFile(filepath.Join(dir, "GITHUB_STEP_SUMMARY"))
	step := actionStep{outputs: map[string]string{}, summary: string(summary), log: log.String()}
	for rest := string(outputs); rest != ""; {
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		if name, value, ok := strings.Cut(line, "="); ok && !strings.Contains(name, "<<") {
			step.outputs[name] = value
		} else if name, delimiter, ok := strings.Cut(line, "<<"); ok {
			step.outputs[name], rest, _ = strings.Cut(rest, "\n"+delimiter+"\n")
		} else {
			t.Fatalf("the runner would reject the line %q", line)
		}
	}
	return step
}

func TestGitHub(t *testing.T) {
	run := repairRun(t)
	run.Result.Message, run.Result.Output = "done\nEOF\nstatus=forged", json.RawMessage("{\n \"a\": 1\n}")
	step := runStep(t, run.Result, run.Dir, "earlier")
	want := map[string]string{
		"status": "succeeded", "exit-code": "0", "changed": "true", "verified": "true", "message": run.Result.Message, "output": `{"a":1}`,
		"patch": run.Dir + "/diff.patch", "summary": run.Dir + "/summary.md", "run-dir": run.Dir, "cost-usd": "0.032",
	}
	if diff := cmp.Diff(want, step.outputs); diff != "" {
		t.Error(diff)
	}
	wantAll(t, step.summary, "earlier\n## ✅ Succeeded")
	if want := "::warning title=Denied%3A terminal::git push%0Arule: policy.default\n"; step.log != want {
		t.Errorf("the log is %q", step.log)
	}
}

func TestGitHubForARunThatNeverStarted(t *testing.T) {
	step := runStep(t, event.Result{ExitCode: 2, Reason: "task.yaml:3: 100% wrong"}, "", "")
	want := map[string]string{
		"status": "", "exit-code": "2", "changed": "false", "verified": "false",
		"message": "", "output": "", "patch": "", "summary": "", "run-dir": "", "cost-usd": "",
	}
	if diff := cmp.Diff(want, step.outputs); diff != "" {
		t.Error(diff)
	}
	wantAll(t, step.summary, "Not started", "task.yaml:3")
	wantAll(t, step.log, "::error title=agentrun%3A Not started::task.yaml:3: 100%25 wrong\n")
}

func TestGitHubKeepsToItsLimits(t *testing.T) {
	run := hostileRun(t, hostile)
	res, long := run.Result, strings.Repeat(hostile, 2000)
	res.Message, res.Reason = long, long
	res.Output, _ = json.Marshal(long)
	for i := range 30 {
		res.Checks = append(res.Checks, event.CheckResult{Name: fmt.Sprint(i, long)})
		res.Denials = append(res.Denials, event.Denial{Tool: long, Subject: long, Rule: long})
	}
	step := runStep(t, res, run.Dir, strings.Repeat("x", stepSummaryLimit-1000))
	if len(step.summary) > stepSummaryLimit || len(step.outputs["message"]) > 65_536 || step.outputs["output"] != "" {
		t.Errorf("summary %d, message %d, output %d bytes", len(step.summary), len(step.outputs["message"]), len(step.outputs["output"]))
	}
	wantAll(t, step.summary, "The step summary is full")
	wantAll(t, step.log, "Output too large", "exit 1%0A<script>", "more are in result.json")
	wantInert(t, step.outputs["message"])
	levels := map[string]int{}
	for _, command := range commandsIn(step.log) {
		level, _, _ := strings.Cut(command, " ")
		levels[level]++
		_, message, _ := strings.Cut(command[2:], "::")
		if n := len(strings.NewReplacer("%0A", "\n", "%25", "%").Replace(message)); n > 4096 {
			t.Errorf("an annotation has %d bytes", n)
		}
		wantNone(t, command, "##[", "\x1b")
	}
	if diff := cmp.Diff(map[string]int{"::error": 10, "::warning": 10}, levels); diff != "" {
		t.Error(diff)
	}
}

func TestGitHubNamesAFileThatItCannotWrite(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "no", "file")
	err := GitHub(func(string) string { return missing }, new(strings.Builder), event.Result{}, "")
	wantAll(t, fmt.Sprint(err), "$GITHUB_OUTPUT", "$GITHUB_STEP_SUMMARY", missing)
}

package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"agentrun/agent/model"
	"agentrun/internal/event"
	"agentrun/tools"
)

func TestFailingAgainAndAgainBringsTheChecks(t *testing.T) {
	for name, tc := range map[string]struct {
		steps  string // a letter a call: t tests, p tests and passes, e edits, w rewrites, r reads, v fails anew
		output string // of the nth call
		nudged []int  // the steps that the checks' output follows
	}{
		"output that always differs":   {"ttttttt", "seen %d", []int{3, 6}},
		"reads in between":             {"trtrt", "seen %d", []int{5}},
		"edits that change only times": {"tetet", "FAIL in 0.%ds", []int{5}},
		"edits that get somewhere":     {"tetetet", "%d tests fail", nil},
		"a write that is the same":     {"twtwtwt", "seen %d", []int{7}},
		"ever new wrong commands":      {"vvvvvvv", "seen %d", []int{6}},
		"a pass in between":            {"ttptt", "seen %d", nil},
	} {
		var step int
		var nudged []int
		test := tool("test", tools.Changes, nil)
		test.Run = func(context.Context, string) (tools.Result, error) {
			return tools.Result{Text: fmt.Sprintf(tc.output, step), IsError: tc.steps[step-1] != 'p'}, nil
		}
		echo := func(_ context.Context, arguments string) string { return arguments }
		tr := newTrial(t, func(_ context.Context, req model.Request, _ func(model.Chunk)) (model.Reply, error) {
			if strings.HasSuffix(req.Messages[len(req.Messages)-1].Text, "want 25") {
				nudged = append(nudged, step)
			}
			if step = req.Step; step > len(tc.steps) {
				return says("done"), nil
			}
			call := map[byte]string{
				't': "test", 'p': "test", 'w': "edit same",
				'v': fmt.Sprint("test ", step), 'e': fmt.Sprint("edit ", step), 'r': fmt.Sprint("read ", step),
			}
			return calls(req, call[tc.steps[step-1]]), nil
		}, test, tool("edit", tools.Changes, echo), tool("read", tools.Reads, echo))
		tr.cfg.Checks = func(context.Context) (string, error) { return "got 35, want 25", nil }
		if _, err := tr.run(t.Context()); err != nil || !slices.Equal(nudged, tc.nudged) {
			t.Errorf("%s: nudged after %v, want %v; the turn ended with %v", name, nudged, tc.nudged, err)
		}
	}
}

func TestANudgeSaysThatTheChecksPass(t *testing.T) {
	tr := newTrial(t, func(_ context.Context, req model.Request, _ func(model.Chunk)) (model.Reply, error) {
		if strings.HasSuffix(req.Messages[len(req.Messages)-1].Text, checksPassNotice) {
			return says("done"), nil
		}
		return calls(req, "missing"), nil
	})
	tr.cfg.Checks = func(context.Context) (string, error) { return "", nil }
	if _, err := tr.run(t.Context()); err != nil || len(logged[*event.AssistantMessage](tr)) != nudgeAt+1 {
		t.Errorf("the turn ended with %v, after %d replies", err, len(logged[*event.AssistantMessage](tr)))
	}
}

//go:build live

package live

import (
	"path/filepath"
	"testing"

	"agentrun/agent/model"
	"agentrun/internal/e2e"
	"agentrun/internal/event"
	"agentrun/runner/runlog"
)

// templateSlack is the end of a prompt that a chat template may write differently the next time.
const templateSlack = 8

// run is a run folder, as the last command left it.
type run struct {
	site   *e2e.Site
	dir    string
	events []event.Event
	result event.Result

	hidesCache bool // the server doesn't report cached tokens
}

func start(t *testing.T, site *e2e.Site, args ...string) *run {
	t.Helper()
	r := &run{site: site, dir: filepath.Join(site.Home, "run")}
	r.execute(t, append(args, "--out", r.dir)...)
	return r
}

func (r *run) resume(t *testing.T, args ...string) {
	t.Helper()
	r.execute(t, append([]string{"resume", r.dir}, args...)...)
}

// execute reports what the model did, and checks what must hold whatever that was.
func (r *run) execute(t *testing.T, args ...string) {
	t.Helper()
	cmd := r.site.Command(args...)
	out, runErr := cmd.CombinedOutput()
	var err error
	if r.result, err = e2e.Audit(r.dir); err != nil {
		t.Fatalf("%v\nagentrun: %v\n%s", err, runErr, out)
	}
	seen := len(r.events)
	if r.events, err = runlog.Read(r.dir); err != nil {
		t.Fatal(err)
	}
	for _, e := range r.events[seen:] {
		report(t, e)
	}
	if code := cmd.ProcessState.ExitCode(); code != r.result.ExitCode {
		t.Errorf("the exit code is %d, and result.json says %d", code, r.result.ExitCode)
	}
	if r.result.Status == event.EnvironmentError {
		t.Errorf("the run could not work here: %s", r.result.Reason)
	}
	r.checkRequests(t)
	r.checkUsage(t)
}

func (r *run) checkRequests(t *testing.T) {
	t.Helper()
	check := func(class, message string) {
		switch model.Class(class) {
		case model.Overflow, model.Broken, "cancelled": // a wordy, silent or slow model can cause these
		default:
			t.Errorf("a request failed as %s: %s", class, message)
		}
	}
	for _, retry := range all[*event.Retry](r) {
		check(retry.Class, retry.Error)
	}
	for _, failed := range all[*event.RequestFailed](r) {
		check(failed.Class, failed.Error)
	}
}

// checkUsage has the server's own cache say that each prompt began with the one before.
func (r *run) checkUsage(t *testing.T) {
	t.Helper()
	previous := 0
	for _, e := range r.events {
		switch data := e.Data.(type) {
		case *event.Compaction:
			previous = 0
		case *event.AssistantMessage:
			usage := data.Usage
			if usage.Estimated || usage.InputTokens <= previous || usage.OutputTokens == 0 {
				t.Errorf("step %d has usage %+v, after a prompt of %d tokens", data.Step, usage, previous)
			}
			if !r.hidesCache && usage.CachedInputTokens < previous-templateSlack {
				t.Errorf("step %d found %d tokens in the cache, and the prompt before had %d", data.Step, usage.CachedInputTokens, previous)
			}
			previous = usage.InputTokens
		}
	}
}

func report(t *testing.T, e event.Event) {
	t.Helper()
	switch data := e.Data.(type) {
	case *event.UserMessage:
		t.Logf("%s: %.100q", data.Kind, data.Text)
	case *event.AssistantMessage:
		t.Logf("step %d (%d tokens in, %d cached, %d out, %s): %.300q",
			data.Step, data.Usage.InputTokens, data.Usage.CachedInputTokens, data.Usage.OutputTokens, data.StopReason, data.Text)
		for _, call := range data.ToolCalls {
			t.Logf("  calls %s %.300q", call.Name, call.Arguments)
		}
	case *event.ToolFinished:
		t.Logf("  gets %.200q", data.Output)
	case *event.Retry:
		t.Logf("retried after %s: %s", data.Class, data.Error)
	case *event.RequestFailed:
		t.Logf("request failed as %s: %s", data.Class, data.Error)
	case *event.Compaction:
		t.Logf("compacted %d messages, clipped to %d bytes: %.300q", data.Replaced, data.ClipBytes, data.Summary)
	case *event.Result:
		t.Logf("exit %d, %s %s; changed: %t, verified: %t", data.ExitCode, data.Status, data.ReasonCode, data.Changed, data.Verified)
	}
}

// all returns the run's events of one type.
func all[T event.Data](r *run) []T {
	var found []T
	for _, e := range r.events {
		if data, ok := e.Data.(T); ok {
			found = append(found, data)
		}
	}
	return found
}

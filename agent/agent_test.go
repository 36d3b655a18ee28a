package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"agentrun/agent/model"
	"agentrun/internal/event"
	"agentrun/internal/spool"
	"agentrun/tools"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// client is a model whose replies a test computes. The tests of the whole
// binary cover the wire; these cover timing, on synctest's clock.
type client func(ctx context.Context, req model.Request, on func(model.Chunk)) (model.Reply, error)

func (c client) Stream(ctx context.Context, req model.Request, on func(model.Chunk)) (model.Reply, error) {
	return c(ctx, req, on)
}

func says(text string) model.Reply {
	return model.Reply{Message: model.Message{Role: model.Assistant, Text: text}, Stop: model.StopEnd}
}

// calls makes a reply of calls, each given as its name and perhaps a space and its arguments.
func calls(req model.Request, list ...string) model.Reply {
	reply := says("")
	for i, text := range list {
		name, arguments, _ := strings.Cut(text, " ")
		reply.Calls = append(reply.Calls, event.ToolCall{ID: fmt.Sprintf("c%d-%d", req.Step, i), Name: name, Arguments: arguments})
	}
	return reply
}

func tool(name string, access tools.Access, run func(ctx context.Context, arguments string) string) tools.Tool {
	spec := event.ToolSpec{Name: name, Schema: json.RawMessage(`{"type": "object"}`)}
	return tools.Tool{Spec: spec, Access: access, Run: func(ctx context.Context, arguments string) (tools.Result, error) {
		return tools.Result{Text: run(ctx, arguments)}, ctx.Err()
	}}
}

// trial is an agent with its log.
type trial struct {
	cfg Config

	mu     sync.Mutex
	events []event.Event
}

func newTrial(t testing.TB, c client, all ...tools.Tool) *trial {
	return &trial{cfg: Config{
		Models: []*model.Model{{ID: "test/first", Client: c, MaxRetries: 3}}, Threshold: 0.8, Subagents: true,
		Tools: func(context.Context) []tools.Tool { return all }, Outputs: &spool.Store{Dir: t.TempDir()},
	}}
}

const prompt = "Work, and never touch vendor/."

func (tr *trial) run(ctx context.Context) (string, error) {
	ctx = event.WithSink(ctx, func(e event.Event) {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		tr.events = append(tr.events, e)
	})
	a := New(tr.cfg, nil)
	a.Say(ctx, event.UserMessage{Kind: event.Prompt, Text: prompt})
	return a.Turn(ctx)
}

func logged[T event.Data](tr *trial) (all []T) {
	for _, e := range tr.events {
		if data, ok := e.Data.(T); ok {
			all = append(all, data)
		}
	}
	return all
}

func wantEnding(t *testing.T, err error, code string) {
	t.Helper()
	if ending, ok := errors.AsType[*event.Ending](err); !ok || ending.Code != code {
		t.Fatalf("the turn ended with %v, want %s", err, code)
	}
}

func TestReadsStartEarlyAndChangesWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		timed := func(context.Context, string) string {
			defer time.Sleep(time.Second)
			return time.Since(start).String()
		}
		tr := newTrial(t, func(_ context.Context, req model.Request, on func(model.Chunk)) (model.Reply, error) {
			if req.Step > 1 {
				return says("done"), nil
			}
			reply := calls(req, "read", "read", "ask", "read", "change", "change", "read", "read")
			for _, call := range reply.Calls {
				on(model.Chunk{Call: &call})
			}
			time.Sleep(10 * time.Second)
			return reply, nil
		}, tool("read", tools.Reads, timed), tool("ask", tools.Asks, timed), tool("change", tools.Changes, timed))
		if _, err := tr.run(t.Context()); err != nil {
			t.Fatal(err)
		}
		var began []string
		for _, result := range logged[*event.ToolFinished](tr) {
			began = append(began, result.Output)
		}
		if diff := cmp.Diff([]string{"0s", "0s", "10s", "10s", "11s", "12s", "13s", "13s"}, began); diff != "" {
			t.Errorf("when each call began (-want +got):\n%s", diff)
		}
	})
}

func TestBrokenReplyLeavesNoTrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts := 0
		tr := newTrial(t, func(_ context.Context, req model.Request, on func(model.Chunk)) (model.Reply, error) {
			if attempts++; attempts > 1 {
				return says("done"), nil
			}
			for _, call := range calls(req, "read {}", "change {}").Calls {
				on(model.Chunk{Call: &call})
			}
			synctest.Wait()
			return model.Reply{}, &model.Error{Class: model.Broken}
		}, tool("read", tools.Reads, func(ctx context.Context, _ string) string {
			event.Emit(ctx, &event.Permission{})
			return ""
		}), tool("change", tools.Changes, func(context.Context, string) string {
			t.Error("a call of a broken reply ran")
			return ""
		}))
		if _, err := tr.run(t.Context()); err != nil {
			t.Fatal(err)
		}
		if len(logged[*event.Permission](tr))+len(logged[*event.ToolStarted](tr)) > 0 {
			t.Error("the dropped read is in the log")
		}
		if usage := logged[*event.Retry](tr)[0].Usage; usage.Tokens() == 0 || !usage.Estimated {
			t.Errorf("the dropped attempt cost %+v, want an estimate", usage)
		}
	})
}

func TestBackoffGrowsAndObeysRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var at []time.Time
		tr := newTrial(t, func(context.Context, model.Request, func(model.Chunk)) (model.Reply, error) {
			if at = append(at, time.Now()); len(at) == 3 {
				return model.Reply{}, &model.Error{Class: model.RateLimited, RetryAfter: time.Minute}
			}
			return model.Reply{}, &model.Error{Class: model.Unavailable}
		})
		_, err := tr.run(t.Context())
		wantEnding(t, err, "unavailable")
		for i, want := range [][2]time.Duration{{firstBackoff / 2, firstBackoff}, {firstBackoff, 2 * firstBackoff}, {time.Minute, time.Minute}} {
			if gap := at[i+1].Sub(at[i]); gap < want[0] || gap > want[1] {
				t.Errorf("wait %d took %s, want %s to %s", i+1, gap, want[0], want[1])
			}
		}
	})
}

func TestRateLimitPausesTheWholePool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, pool := time.Now(), NewPool(0, 0)
		var group sync.WaitGroup
		for i := range 3 {
			tr := newTrial(t, func(context.Context, model.Request, func(model.Chunk)) (model.Reply, error) {
				if waited := time.Since(start); waited == 0 {
					return model.Reply{}, &model.Error{Class: model.RateLimited, RetryAfter: time.Minute}
				} else if waited < time.Minute {
					t.Errorf("run %d asked after %s", i, waited)
				}
				return says("done"), nil
			})
			tr.cfg.Pool = pool
			group.Go(func() {
				time.Sleep(time.Duration(i) * time.Second)
				if _, err := tr.run(t.Context()); err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
	})
}

func TestReadOnlySubagentsRunInParallelWithinTheRequestLimit(t *testing.T) {
	for limit, want := range map[int]time.Duration{0: 3 * time.Second, 1: 5 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			tr := newTrial(t, func(_ context.Context, req model.Request, _ func(model.Chunk)) (model.Reply, error) {
				time.Sleep(time.Second)
				if req.Thread == "" && req.Step == 1 {
					const spawn = `spawn_agent {"label": "look", "message": "Look.", "read_only": true}`
					return calls(req, spawn, spawn, spawn), nil
				}
				return says("from " + req.Thread), nil
			})
			tr.cfg.Pool = NewPool(limit, 0)
			if _, err := tr.run(t.Context()); err != nil || time.Since(start) != want {
				t.Errorf("with a limit of %d: %v after %s, want %s", limit, err, time.Since(start), want)
			}
			var answers []string
			for _, result := range logged[*event.ToolFinished](tr) {
				answers = append(answers, result.Output)
			}
			if slices.Sort(answers); !slices.Equal(answers, []string{"from look", "from look-2", "from look-3"}) {
				t.Errorf("the answers are %q", answers)
			}
		})
	}
}

// A request stays reserved until its cost is counted, so a thread that waits for the slot finds no room between.
func TestSubagentsCannotPassALimitTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := newTrial(t, func(_ context.Context, req model.Request, _ func(model.Chunk)) (model.Reply, error) {
			const spawn = `spawn_agent {"label": "look", "message": "Look.", "read_only": true}`
			if req.Thread == "" {
				return calls(req, spawn, spawn, spawn), nil
			}
			return says("Looked."), nil
		})
		tr.cfg.Pool, tr.cfg.Limits.Steps = NewPool(1, 0), 2
		replies := 0
		ctx := event.WithSink(t.Context(), func(e event.Event) {
			if _, ok := e.Data.(*event.AssistantMessage); ok {
				time.Sleep(time.Second) // a slow disk
				tr.mu.Lock()
				defer tr.mu.Unlock()
				replies++
			}
		})
		a := New(tr.cfg, nil)
		a.Say(ctx, event.UserMessage{Kind: event.Prompt, Text: prompt})
		_, err := a.Turn(ctx)
		if wantEnding(t, err, "max_steps"); replies != 2 {
			t.Errorf("%d steps were taken, with a limit of 2", replies)
		}
	})
}

func TestCutReplyNeverRunsAfterACrash(t *testing.T) {
	tr := newTrial(t, nil, tool("change", tools.Changes, func(context.Context, string) string {
		t.Error("the call ran")
		return ""
	}))
	cut := &event.AssistantMessage{Step: 1, StopReason: string(model.StopLength), ToolCalls: calls(model.Request{}, "change").Calls}
	if err := New(tr.cfg, []event.Event{{Data: cut}}).Recover(t.Context(), ""); err != nil {
		t.Fatal(err)
	}
}

func TestCancellationReachesSubagentsAndAnswersEveryCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := newTrial(t, func(_ context.Context, req model.Request, _ func(model.Chunk)) (model.Reply, error) {
			if req.Thread == "" {
				return calls(req, `spawn_agent {"label": "work", "message": "Work."}`, "wait"), nil
			}
			return calls(req, "wait", "wait"), nil
		}, tool("wait", tools.Changes, func(ctx context.Context, _ string) string {
			<-ctx.Done()
			return ""
		}))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := tr.run(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
		var results []string
		for _, result := range logged[*event.ToolFinished](tr) {
			results = append(results, result.Output)
		}
		if diff := cmp.Diff([]string{interrupted, notRun, interrupted, notRun}, results); diff != "" {
			t.Error(diff)
		}
	})
}

func TestWrapUpComesBeforeTheTimeLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := newTrial(t, func(_ context.Context, req model.Request, _ func(model.Chunk)) (model.Reply, error) {
			if time.Sleep(time.Minute); req.Messages[len(req.Messages)-1].Text == wrapUpNotice("time") {
				return says("wrapped up"), nil
			}
			return calls(req, fmt.Sprint("read ", req.Step)), nil
		}, tool("read", tools.Reads, func(context.Context, string) string { return "" }))
		tr.cfg.Limits.Time = 30 * time.Minute
		ctx, cancel := context.WithTimeout(t.Context(), tr.cfg.Limits.Time)
		defer cancel()
		if answer, err := tr.run(ctx); answer != "wrapped up" || len(logged[*event.AssistantMessage](tr)) < 25 {
			t.Errorf("got %q, %v after %d steps", answer, err, len(logged[*event.AssistantMessage](tr)))
		}
	})
}

func TestPanickingToolEndsTheRunByName(t *testing.T) {
	tr := newTrial(t, func(_ context.Context, req model.Request, _ func(model.Chunk)) (model.Reply, error) {
		return calls(req, "bug"), nil
	}, tool("bug", tools.Reads, func(context.Context, string) string { panic("boom") }))
	_, err := tr.run(t.Context())
	wantEnding(t, err, "internal_error")
}

func TestRepeats(t *testing.T) {
	for steps, want := range map[string]int{
		"a a a":               3,
		"a b a b a b a":       3, // a cycle
		"t 1 t 2 t 3 t 4 t":   1, // the same failing test between different edits
		"a a b a":             1,
		"aaaaa":               1, // in one reply
		"ab ab ab ab ab":      5,
		"a a a a b b b b c c": 2,
	} {
		var r repeats
		got := 0
		for step := range strings.FieldsSeq(steps) {
			var fingerprints []fingerprint
			for _, call := range step {
				fingerprints = append(fingerprints, fingerprintOf(string(call)))
			}
			got = r.add(fingerprints)
		}
		if got != want {
			t.Errorf("%q counts as %d, want %d", steps, got, want)
		}
	}
}

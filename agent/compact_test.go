package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"agentrun/agent/model"
	"agentrun/internal/event"
	"agentrun/tools"
)

// size counts a request as a provider with its own tokenizer would.
func size(req model.Request, bytesPerToken int) int {
	bytes := len(req.System)
	for _, spec := range req.Tools {
		bytes += len(spec.Description) + len(spec.Schema)
	}
	for _, m := range req.Messages {
		bytes += len(m.Text) + 10
		for _, call := range m.Calls {
			bytes += len(call.Arguments) + 10
		}
	}
	return bytes / bytesPerToken
}

// Whatever the sizes, the window and what is known of it, a long run finishes,
// and each request keeps a person's words and answers every call.
func TestCompactionKeepsLongRunsGoing(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		window := rapid.SampledFrom([]int{4000, 8000, 32000}).Draw(rt, "window")
		density := rapid.IntRange(2, 5).Draw(rt, "bytes per token")
		known, named, counted := rapid.Bool().Draw(rt, "known"), rapid.Bool().Draw(rt, "named"), rapid.Bool().Draw(rt, "counted")
		sizes := rapid.SampledFrom([]int{0, 10, 300, 3000, 16000})
		steps := rapid.SliceOfN(rapid.SliceOfN(sizes, 2, 5), 20, 60).Draw(rt, "the sizes of each step's text and results")
		summary := strings.Repeat("s", sizes.Draw(rt, "summary"))

		var last model.Request
		steered := false
		tr := newTrial(t, func(_ context.Context, req model.Request, _ func(model.Chunk)) (model.Reply, error) {
			if size(req, density) > window {
				failure := &model.Error{Class: model.Overflow}
				if named {
					failure.Window = window
				}
				return model.Reply{}, failure
			}
			if req.Compaction {
				return says(summary), nil
			}
			last = req
			last.Messages = slices.Clone(req.Messages)
			checkHistory(rt, req.Messages, steered)
			if req.Step > len(steps) {
				return says("done"), nil
			}
			var list []string
			for _, bytes := range steps[req.Step-1][1:] {
				list = append(list, fmt.Sprint("print ", bytes, " ", req.Step))
			}
			reply := calls(req, list...)
			if reply.Text = strings.Repeat("t", steps[req.Step-1][0]); counted {
				reply.Usage = event.Usage{InputTokens: size(req, density), OutputTokens: len(reply.Text) / density}
			}
			return reply, nil
		}, tool("print", tools.Reads, func(_ context.Context, arguments string) string {
			var bytes int
			_, _ = fmt.Sscan(arguments, &bytes)
			return strings.Repeat("é", bytes/2)
		}))
		if known {
			tr.cfg.Models[0].ContextWindow = window
		}
		tr.cfg.Steering = func(take func(string)) {
			if last.Step == 5 && !steered {
				steered = true
				take("Use tabs.")
			}
		}
		if _, err := tr.run(t.Context()); err != nil {
			rt.Fatal(err)
		}

		// The log alone rebuilds the same history.
		resumed := New(tr.cfg, tr.events).main.history.messages
		if diff := cmp.Diff(last.Messages, resumed[:len(resumed)-1]); diff != "" {
			rt.Fatalf("after resume (-live +resumed):\n%s", diff)
		}
	})
}

func checkHistory(t *rapid.T, messages []model.Message, steered bool) {
	if messages[0].Text != prompt {
		t.Fatalf("the history begins with %q", messages[0].Text)
	}
	if steered != slices.ContainsFunc(messages, func(m model.Message) bool { return m.Text == "Use tabs." }) {
		t.Fatal("the steering message is lost")
	}
	var open []event.ToolCall
	for _, m := range messages {
		if answers := len(open) > 0; answers != (m.Role == model.Tool) || answers && m.CallID != open[0].ID {
			t.Fatalf("a %s message %q stands where %d calls are open", m.Role, m.CallID, len(open))
		} else if answers {
			open = open[1:]
		} else {
			open = m.Calls
		}
	}
	if len(open) > 0 {
		t.Fatal("a call has no result")
	}
}

func TestNothingToFreeIsALimit(t *testing.T) {
	requests := 0
	tr := newTrial(t, func(context.Context, model.Request, func(model.Chunk)) (model.Reply, error) {
		requests++
		return model.Reply{}, &model.Error{Class: model.Overflow}
	})
	_, err := tr.run(t.Context())
	if wantEnding(t, err, "context_exhausted"); requests != 1 {
		t.Errorf("%d requests, want 1", requests)
	}
}

func TestOwnSummarizerGetsWhatFitsItsWindow(t *testing.T) {
	tr := newTrial(t, func(_ context.Context, req model.Request, _ func(model.Chunk)) (model.Reply, error) {
		if strings.HasSuffix(req.Messages[min(1, len(req.Messages)-1)].Text, "the notes") {
			return says("done"), nil
		}
		return calls(req, fmt.Sprint("print ", req.Step)), nil
	}, tool("print", tools.Reads, func(_ context.Context, step string) string { return strings.Repeat("output "+step+"\n", 500) }))
	tr.cfg.Models[0].ContextWindow, tr.cfg.Limits.Steps = 50000, 100
	var asked model.Request
	tr.cfg.Summarizer = &model.Model{ID: "test/small", ContextWindow: 8000, Client: client(
		func(_ context.Context, req model.Request, _ func(model.Chunk)) (model.Reply, error) {
			asked = req
			return says("the notes"), nil
		})}
	if _, err := tr.run(t.Context()); err != nil {
		t.Fatal(err)
	}
	compaction, text := logged[*event.Compaction](tr)[0], asked.Messages[0].Text
	if compaction.Model != "test/small" || compaction.Pruned == 0 || compaction.Usage.Tokens() == 0 || size(asked, 3) > 8000 {
		t.Errorf("got %+v from a request of %d tokens", compaction, size(asked, 3))
	}
	if strings.Contains(text, "output 1\n") || !strings.Contains(text, "calls print 1\n") {
		t.Error("the oldest output should go first, and its call stay")
	}
}

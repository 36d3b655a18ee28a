package provider

import (
	"strings"
	"testing"

	"agentrun/agent/model"
	"agentrun/internal/modeltest"
)

func TestDoneWithoutFinishReason(t *testing.T) {
	const (
		text      = `{"choices":[{"delta":{"content":"Hi."}}]}`
		wholeCall = `{"choices":[{"delta":{"tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}"}}]}}]}`
		cutCall   = `{"choices":[{"delta":{"tool_calls":[{"id":"a","function":{"name":"f","arguments":"{\"x"}}]}}]}`
		atLimit   = `{"usage":{"prompt_tokens":5,"completion_tokens":50}}`
	)
	for events, want := range map[string]model.Stop{
		text + " [DONE]":                    model.StopEnd,
		wholeCall + " [DONE]":               model.StopEnd,
		cutCall + " " + atLimit + " [DONE]": model.StopLength,
		cutCall + " [DONE]":                 "",
		"[DONE]":                            "",
		text:                                "",
	} {
		cfg := formats()[modeltest.Chat]
		cfg.MaxOutputTokens = 50
		body := "data: " + strings.ReplaceAll(events, " ", "\n\ndata: ") + "\n\n"
		got, err := start(t, cfg, options{Replies: replies{{Body: body}}}).attempt()
		if got.Stop != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q and %v, want %q", events, got.Stop, err, want)
		}
	}
}

func TestEmptyReplyAfterAResultEndsTheWork(t *testing.T) {
	eachFormat(t, func(t *testing.T, cfg Config) {
		c := start(t, cfg, options{Replies: replies{{Calls: []call{readA}}, {}, {}, {Text: "Done."}, {}}})
		c.step()
		for _, next := range []string{"The checks fail.", "They still do."} {
			if got := c.step(); got.Stop != model.StopEnd {
				t.Errorf("got %+v", got)
			}
			c.say(next)
		}
		c.step()
		c.say("Now another thing.")
		if e := c.fails(model.Broken); !strings.Contains(e.Message, "empty") {
			t.Errorf("got %v", e)
		}
	})
}

func TestCutCallIsCounted(t *testing.T) {
	eachFormat(t, func(t *testing.T, cfg Config) {
		cut := call{Tool: "read_file", Arguments: `{"path":"` + strings.Repeat("x", 991)}
		got, err := start(t, cfg, options{Replies: replies{{Calls: []call{cut}, Cut: true}}}).attempt()
		if err == nil || got.Received != 1000 {
			t.Errorf("got %d bytes and %v, want 1000 and a failure", got.Received, err)
		}
	})
}

func TestReasoningOnlyInDetailsIsShown(t *testing.T) {
	const body = `data: {"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","text":"Hm."}]}}]}

data: {"choices":[{"delta":{"content":"Hi."},"finish_reason":"stop"}]}

`
	if got := start(t, formats()[modeltest.Chat], options{Replies: replies{{Body: body}}}).step(); got.Reasoning != "Hm." {
		t.Errorf("got %+v", got)
	}
}

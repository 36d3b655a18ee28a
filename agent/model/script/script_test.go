package script

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"agentrun/agent/model"
	"agentrun/internal/event"
	"agentrun/internal/testenv"
)

const sample = `replies:
  - text: Café.
    calls:
      - &write {tool: write_file, input: {path: a<b, on: 2026-01-02, n: 0x10, all: [true, null, 1.5]}}
      - {tool: give_up}
  - calls:
      - <<: *write
        input:
          content: |
            one
            two
    delay: 1h
threads:
  scout: [{text: Found.}]
`

func load(t *testing.T, content string) (model.Client, error) {
	t.Helper()
	return Load(filepath.Join(testenv.Dir(t, map[string]string{"s.yaml": content}), "s.yaml"))
}

func TestPlaysFilesAsPeopleSaveThem(t *testing.T) {
	windows := "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n")
	var little, big []byte
	for _, unit := range utf16.Encode([]rune(windows)) {
		little, big = append(little, byte(unit), byte(unit>>8)), append(big, byte(unit>>8), byte(unit))
	}
	for _, content := range []string{sample, windows, string(little), string(big)} {
		client, err := load(t, content)
		if err != nil {
			t.Fatal(err)
		}
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			for _, tc := range []struct { // out of order, as after a resume
				req   model.Request
				text  string
				calls []event.ToolCall
			}{
				{model.Request{Step: 2}, "", []event.ToolCall{{ID: "call_3", Name: "write_file", Arguments: `{"content":"one\ntwo\n"}`}}},
				{model.Request{Step: 1, Thread: "scout"}, "Found.", nil},
				{model.Request{Step: 9, Compaction: true}, stockSummary, nil},
				{model.Request{Step: 1}, "Café.", []event.ToolCall{
					{ID: "call_1", Name: "write_file", Arguments: `{"path":"a<b","on":"2026-01-02","n":16,"all":[true,null,1.5]}`},
					{ID: "call_2", Name: "give_up", Arguments: "{}"},
				}},
			} {
				streamed := model.Message{Role: model.Assistant}
				r, err := client.Stream(t.Context(), tc.req, func(c model.Chunk) {
					if streamed.Text += c.Text; c.Call != nil {
						streamed.Calls = append(streamed.Calls, *c.Call)
					}
				})
				want := model.Reply{Message: model.Message{Role: model.Assistant, Text: tc.text, Calls: tc.calls}, Stop: model.StopEnd}
				if diff := cmp.Diff(want, r) + cmp.Diff(want.Message, streamed); err != nil || diff != "" {
					t.Errorf("%+v: %v (-want +got):\n%s", tc.req, err, diff)
				}
			}
			if took := time.Since(began); took != time.Hour {
				t.Errorf("the delays took %v", took)
			}
		})
	}
}

func TestEndings(t *testing.T) {
	client, err := load(t, sample)
	if err != nil {
		t.Fatal(err)
	}
	_, err = client.Stream(t.Context(), model.Request{Step: 2, Thread: "scout"}, nil)
	if e, ok := errors.AsType[*model.Error](err); !ok || e.Class.Transient() || !strings.Contains(e.Message, "run out") || !strings.Contains(e.Message, `step 2 of thread "scout"`) {
		t.Errorf("got %#v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := client.Stream(ctx, model.Request{Step: 2}, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func badScripts() map[string]string {
	var bomb strings.Builder
	bomb.WriteString("a0: &a0 [x, x]\n")
	for i := 1; i < 40; i++ {
		fmt.Fprintf(&bomb, "a%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}
	return map[string]string{
		"":                                     "s.yaml:1: a script starts with the key replies",
		"- text: a":                            "s.yaml:1: a script starts with the key replies",
		"replies: []":                          "s.yaml:1: the script has no replies",
		"replies: a":                           "s.yaml:1: replies must be a list",
		"replies:\n- txt: a":                   `s.yaml:2: unknown key "txt"; a reply takes text, calls, delay`,
		"replies:\n- text: a\n  text: b":       `s.yaml:3: "text" is given twice`,
		"replies:\n- text: [a]\n- {}":          "s.yaml:3: a reply needs text or calls",
		"replies:\n- text: a\n  delay: 5":      "s.yaml:3: delay must be a duration",
		"replies:\n- calls:\n  - input: {}":    "s.yaml:3: a call needs tool",
		"replies:\n\t- text: a":                "s.yaml:2: ",
		"replies:\n- text: caf\xe9":            "s.yaml:2: the text is not UTF-8",
		"replies: [{text: a}]\n---\nreplies: ": "s.yaml:2: a second YAML document",
		"replies: &a [*a]":                     "s.yaml:1: the alias *a",
		bomb.String():                          "limit of 100,000 values",

		"replies:\n- calls:\n  - {tool: a, input: b}":         "s.yaml:3: input must be a mapping",
		"replies:\n- calls:\n  - {tool: a, input: {n: .inf}}": `s.yaml:3: ".inf" has no JSON form`,
	}
}

func TestProblemsNameTheirLine(t *testing.T) {
	cases := badScripts()
	cases[strings.Repeat("#", maxFileBytes+1)] = "4 MiB"
	for content, want := range cases {
		if _, err := load(t, content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", content, err, want)
		}
	}
	if _, err := Load(t.TempDir()); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("a folder: %v", err)
	}
}

func TestReplay(t *testing.T) {
	calls := []event.ToolCall{{ID: "x", Name: "read_file", Arguments: `{"cut`}}
	client := Replay([]event.Event{
		{Data: &event.UserMessage{Text: "Fix it."}},
		{Data: &event.AssistantMessage{Step: 1, ToolCalls: calls, StopReason: "max_tokens", Usage: event.Usage{InputTokens: 9}}},
		{Thread: "scout", Data: &event.AssistantMessage{Step: 1, Text: "Found.", StopReason: "end"}},
	})
	r, err := client.Stream(t.Context(), model.Request{Step: 1}, func(c model.Chunk) { t.Errorf("a reply that was cut streamed %+v", c) })
	want := model.Reply{Message: model.Message{Role: model.Assistant, Calls: calls}, Stop: model.StopLength}
	if diff := cmp.Diff(want, r); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	if r, err := client.Stream(t.Context(), model.Request{Step: 1, Thread: "scout"}, nil); err != nil || r.Text != "Found." {
		t.Errorf("got %+v, %v", r, err)
	}
	if _, err := client.Stream(t.Context(), model.Request{Step: 2}, nil); err == nil {
		t.Error("a step that the run never made has a reply")
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	for content := range badScripts() {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content string) {
		client, err := parse("s.yaml", []byte(content))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "s.yaml:") {
				t.Errorf("an error without its place: %v", err)
			}
			return
		}
		for _, r := range client.(*player).replies {
			for _, call := range r.Calls {
				if call.Name == "" || !json.Valid([]byte(call.Arguments)) {
					t.Errorf("accepted %+v", call)
				}
			}
		}
	})
}

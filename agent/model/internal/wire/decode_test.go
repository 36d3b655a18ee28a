package wire_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"agentrun/agent/model"
	"agentrun/agent/model/internal/chat"
	"agentrun/agent/model/internal/messages"
	"agentrun/agent/model/internal/responses"
	"agentrun/agent/model/internal/wire"
	"agentrun/internal/event"
)

func format(name string) wire.Format {
	settings := wire.Settings{Model: "m", MaxOutputTokens: 100}
	switch name {
	case "chat":
		return &chat.Format{Settings: settings, Quirks: chat.Quirks{ReportsCost: true}}
	case "responses":
		return &responses.Format{Settings: settings}
	}
	return messages.New(settings, messages.Cloud{})
}

// decode reads a stream that is given as an event a line.
func decode(f wire.Format, lines string, on func(model.Chunk)) (model.Reply, error) {
	stream := "data: " + strings.ReplaceAll(lines, "\n", "\n\ndata: ") + "\n\n"
	return wire.Decode(f, "origin", wire.NewBuilder(model.Request{}, on), wire.ReadEvents(strings.NewReader(stream)), func(bool) {})
}

func encode(tb testing.TB, f wire.Format, m model.Message) string {
	tb.Helper()
	body, err := (&wire.Client{Format: f, Origin: "origin"}).Encode(model.Request{Messages: []model.Message{m}})
	if err != nil || !json.Valid(body) {
		tb.Fatalf("%v: %s", err, body)
	}
	return string(body)
}

// Streams that the strict server doesn't send, and real ones do.
var oddStreams = []struct {
	name, format, events string
	text, calls          string
	usage                event.Usage
	returns, fails       string
}{
	{name: "interleaved calls", format: "chat", calls: `a:f{"x":1} b:g{"y":2} `, events: `
{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":"{\"x\""}},{"index":1,"id":"b","function":{"name":"g","arguments":"{\"y\""}}]}}]}
{"choices":[{"delta":{"tool_calls":[{"index":1,"function":{"arguments":":2}"}},{"index":0,"id":"a","function":{"name":"f","arguments":":1}"}}]},"finish_reason":"tool_calls"}]}`},
	{name: "one index for all, arguments as an object or not at all", format: "chat", calls: `a:f{"x":1} b:f{} `, events: `
{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":{"x":1}}}]}}]}
{"choices":[{"delta":{"content":null,"tool_calls":[{"index":0,"id":"b","function":{"name":"f","arguments":null}}]},"finish_reason":"stop"}]}`},
	{name: "a fresh id on each fragment", format: "chat", calls: `a:f{"x":1} `, events: `
{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":"{\"x\""}}]}}]}
{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"b","function":{"arguments":":1}"}}]},"finish_reason":"stop"}]}`},
	{name: "reasoning only in the total, and a cost in two parts", format: "chat", text: "Hi.", returns: `"reasoning":"Hm."`,
		usage: event.Usage{InputTokens: 10, CachedInputTokens: 4, OutputTokens: 30, CostUSD: new(1.25)}, events: `
{"choices":[{"delta":{"reasoning":"Hm.","content":"Hi."},"finish_reason":"stop"}]}
{"usage":{"prompt_tokens":10,"completion_tokens":2,"total_tokens":40,"prompt_cache_hit_tokens":4,"cost":0.25,"is_byok":true,"cost_details":{"upstream_inference_cost":1}}}`},
	{name: "reasoning details", format: "chat", text: "Hi.",
		returns: `"reasoning_details":[{"index":0,"signature":"s","text":"ab","type":"reasoning.text"},{"data":"d","index":0,"type":"reasoning.encrypted"}]`, events: `
{"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"a","signature":null}]}}]}
{"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"b","signature":"s"},{"type":"reasoning.encrypted","index":0,"data":"d"}]}}]}
{"choices":[{"delta":{"content":"Hi."},"finish_reason":"stop"}]}`},
	{name: "a failure as the finish reason", format: "chat", fails: "finish_reason", events: `{"choices":[{"delta":{"content":"So"},"finish_reason":"error"}]}`},
	{name: "too many calls", format: "chat", fails: "over the limit",
		events: strings.Repeat(`{"choices":[{"delta":{"tool_calls":[{"function":{"name":"f","arguments":"{}"}}]}}]}`+"\n", 1001)},

	{name: "two messages with phases", format: "responses", text: "One.\n\nTwo.",
		returns: `"phase":"commentary","status":"completed","content":[{"type":"output_text","text":"One.","annotations":[]}]},{"type":"message","role":"assistant","phase":"final_answer","status":"completed","content":[{"type":"output_text","text":"Two."`, events: `
{"type":"response.output_text.delta","delta":"One."}
{"type":"response.output_item.done","item":{"type":"message","id":"m1","phase":"commentary","content":[{"text":"One."}]}}
{"type":"response.output_item.done","item":{"type":"message","id":"m2","phase":"final_answer","content":[{"text":"Two."}]}}
{"type":"response.completed","response":{}}`},
	{name: "items only at the end, and reasoning that wasn't stored", format: "responses", calls: `c:f{} `, returns: `"input":[{"type":"function_call","call_id":"c"`, events: `
{"type":"response.completed","response":{"output":[{"type":"reasoning","id":"r","summary":[]},{"type":"function_call","id":"fc","call_id":"c","name":"f","arguments":"{}"}]}}`},
	{name: "an error event", format: "responses", fails: "Busy.", events: `{"type":"error","code":"server_error","message":"Busy."}`},

	{name: "blocks in their order", format: "messages", text: "One.\nTwo.", calls: `t:f{} `,
		returns: `[{"data":"d","type":"redacted_thinking"},{"type":"text","text":"One."},{"signature":"s","thinking":"","type":"thinking"},{"type":"text","text":"Two."},{"type":"tool_use"`, events: `
{"type":"content_block_start","index":0,"content_block":{"type":"redacted_thinking","data":"d"}}
{"type":"content_block_start","index":1,"content_block":{"type":"text","text":"One."}}
{"type":"content_block_start","index":2,"content_block":{"type":"text","text":"\n"}}
{"type":"content_block_start","index":3,"content_block":{"type":"thinking","thinking":""}}
{"type":"content_block_delta","index":3,"delta":{"type":"signature_delta","signature":"s"}}
{"type":"content_block_start","index":4,"content_block":{"type":"text","text":"Two."}}
{"type":"content_block_start","index":5,"content_block":{"type":"tool_use","id":"t","name":"f","input":{}}}
{"type":"content_block_stop","index":5}
{"type":"some_later_event"}
{"type":"message_delta","delta":{"stop_reason":"tool_use"}}`},
	{name: "a pause at the server's own tool", format: "messages", returns: `[{"id":"s","input":{"q":1},"type":"server_tool_use"}]}]}`, events: `
{"type":"content_block_start","index":0,"content_block":{"type":"server_tool_use","id":"s","input":{}}}
{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"{\"q\":1}"}}
{"type":"message_delta","delta":{"stop_reason":"pause_turn"}}`},
	{name: "thinking cut before its signature", format: "messages", returns: `"assistant","content":[{"type":"text","text":"(no reply)"}]`, events: `
{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"So"}}
{"type":"message_delta","delta":{"stop_reason":"max_tokens"}}`},
	{name: "a refusal with its reason", format: "messages", text: "Sure\n\nNot allowed.", events: `
{"type":"content_block_start","index":0,"content_block":{"type":"text","text":"Sure"}}
{"type":"message_delta","delta":{"stop_reason":"refusal","stop_details":{"explanation":"Not allowed."}}}`},
	{name: "cache writes for an hour", format: "messages", text: "Hi.",
		usage: event.Usage{InputTokens: 31, CacheWriteTokens: 30, HourCacheWriteTokens: 20}, events: `
{"type":"message_start","message":{"usage":{"input_tokens":1,"cache_creation_input_tokens":30,"cache_creation":{"ephemeral_1h_input_tokens":20}}}}
{"type":"content_block_start","index":0,"content_block":{"type":"text","text":"Hi."}}
{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`},
	{name: "a full window", format: "messages", fails: "context_window_exceeded", events: `{"type":"message_delta","delta":{"stop_reason":"model_context_window_exceeded"}}`},
}

func TestOddStreams(t *testing.T) {
	for _, tc := range oddStreams {
		t.Run(tc.name, func(t *testing.T) {
			f := format(tc.format)
			r, err := decode(f, tc.events, nil)
			if err != nil || tc.fails != "" {
				if err == nil || tc.fails == "" || !strings.Contains(err.Error(), tc.fails) {
					t.Fatalf("got error %v, want %q", err, tc.fails)
				}
				return
			}
			var calls strings.Builder
			for _, c := range r.Calls {
				fmt.Fprintf(&calls, "%s:%s%s ", c.ID, c.Name, c.Arguments)
			}
			if r.Text != tc.text || calls.String() != tc.calls || !cmp.Equal(r.Usage, tc.usage) {
				t.Errorf("got %+v", r)
			}
			if body := encode(t, f, r.Message); !strings.Contains(body, tc.returns) {
				t.Errorf("went back as %s", body)
			}
		})
	}
}

func TestReplySizeLimit(t *testing.T) {
	data := []byte(`{"choices":[{"delta":{"content":"` + strings.Repeat("x", 1<<20) + `"}}]}`)
	endless := func() ([]byte, error) { return data, nil }
	_, err := wire.Decode(format("chat"), "", wire.NewBuilder(model.Request{}, nil), endless, func(bool) {})
	if err == nil || !strings.Contains(err.Error(), "16 MiB") {
		t.Errorf("got %v", err)
	}
}

func FuzzChat(f *testing.F)      { fuzzStream(f, "chat") }
func FuzzResponses(f *testing.F) { fuzzStream(f, "responses") }
func FuzzMessages(f *testing.F)  { fuzzStream(f, "messages") }

// Any reply that is accepted agrees with its chunks, has distinct call ids,
// and goes back as valid JSON: the same after a trip through the log.
func fuzzStream(f *testing.F, name string) {
	for _, tc := range oddStreams {
		if tc.format == name && len(tc.events) < 4096 {
			f.Add(tc.events)
		}
	}
	wireFormat := format(name)
	f.Fuzz(func(t *testing.T, events string) {
		var streamed model.Message
		r, err := decode(wireFormat, events, func(c model.Chunk) {
			streamed.Text, streamed.Reasoning = streamed.Text+c.Text, streamed.Reasoning+c.Reasoning
			if c.Call != nil {
				streamed.Calls = append(streamed.Calls, *c.Call)
			}
		})
		if err != nil {
			return
		}
		if streamed.Text != r.Text || streamed.Reasoning != r.Reasoning || len(streamed.Calls) > len(r.Calls) {
			t.Fatalf("streamed %+v, returned %+v", streamed, r)
		}
		ids := map[string]bool{"": true}
		for i, call := range r.Calls {
			if ids[call.ID] || i < len(streamed.Calls) && streamed.Calls[i] != call {
				t.Fatalf("streamed %+v, returned %+v", streamed.Calls, r.Calls)
			}
			ids[call.ID] = true
		}
		var restored model.Message
		if logged, err := json.Marshal(r.Message); err != nil || json.Unmarshal(logged, &restored) != nil {
			t.Fatalf("cannot log %+v: %v", r.Message, err)
		}
		if before, after := encode(t, wireFormat, r.Message), encode(t, wireFormat, restored); before != after {
			t.Errorf("before the log: %s\nafter: %s", before, after)
		}
	})
}

// BenchmarkEncode builds the request for 200 steps, each with 3 kB of output: about a full window.
func BenchmarkEncode(b *testing.B) {
	req := model.Request{Messages: []model.Message{{Role: model.User, Text: "Fix it."}}}
	for i := range 200 {
		id := fmt.Sprint("call_", i)
		req.Messages = append(req.Messages,
			model.Message{Role: model.Assistant, Text: "Reading.", Calls: []event.ToolCall{{ID: id, Name: "read_file", Arguments: `{"path":"a.go"}`}}},
			model.Message{Role: model.Tool, CallID: id, Text: strings.Repeat("\tif err := run(\"x\"); err != nil {\n", 90)})
	}
	for _, name := range []string{"chat", "responses", "messages"} {
		b.Run(name, func(b *testing.B) {
			client := &wire.Client{Format: format(name)}
			b.ReportAllocs()
			for b.Loop() {
				body, err := client.Encode(req)
				if err != nil {
					b.Fatal(err)
				}
				b.SetBytes(int64(len(body)))
			}
		})
	}
}

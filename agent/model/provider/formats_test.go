package provider

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"agentrun/agent/model"
	"agentrun/internal/event"
	"agentrun/internal/modeltest"
)

func TestReplyStreamsAndReturns(t *testing.T) {
	eachFormat(t, func(t *testing.T, cfg Config) {
		c := start(t, cfg, options{Key: modeltest.Key, Replies: replies{
			{Reasoning: "Look first.", Text: "Reading ☃.", Calls: []call{readA, readB}, Usage: &modeltest.Usage{Input: 100, Cached: 60, CacheWrite: 30, Output: 7}},
			{Text: "Done."},
		}})
		got := c.step()
		got.Opaque = nil
		want := model.Reply{
			Received: 58,
			Message: model.Message{Role: model.Assistant, Text: "Reading ☃.", Reasoning: "Look first.", Calls: []event.ToolCall{
				{ID: "call_1_1", Name: "read_file", Arguments: readA.Arguments},
				{ID: "call_1_2", Name: "read_file", Arguments: readB.Arguments},
			}},
			Stop:  model.StopEnd,
			Usage: event.Usage{InputTokens: 100, CachedInputTokens: 60, CacheWriteTokens: 30, OutputTokens: 7},
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("reply (-want +got):\n%s", diff)
		}
		wantChunks := []model.Chunk{{Reasoning: "Look "}, {Reasoning: "first."}, {Text: "Readi"}, {Text: "ng ☃."}, {Call: &want.Calls[0]}}
		if diff := cmp.Diff(wantChunks, c.chunks[:min(len(c.chunks), len(wantChunks))]); diff != "" {
			t.Errorf("chunks (-want +got):\n%s", diff)
		}

		c.step()
		sent := c.sent()
		if sent.System != "Work alone." || !slices.Equal(sent.Tools, []string{"read_file"}) || len(sent.Messages) != 4 {
			t.Fatalf("second request: %s", sent.Body)
		}
		if m := sent.Messages[1]; m.Text != want.Text || m.Reasoning != want.Reasoning || sent.Last().CallID != "call_1_2" {
			t.Errorf("the reply went back as %s", sent.Body)
		}
	})
}

func TestPrefixAndReasoningSurviveTheLog(t *testing.T) {
	eachFormat(t, func(t *testing.T, cfg Config) {
		c := start(t, cfg, options{Replies: replies{{Reasoning: "if a<b && c \u2028 \"q\"", Text: "<é>", Calls: []call{readA}, Sticky: true}}})
		for i := range 6 {
			c.step()
			c.newest().Text = "bytes that are not UTF-8: \xff\xfe"
			if _, err := c.attempt(); err != nil {
				t.Fatal(err)
			}
			c.throughLog(i%2 == 1)
			c.switchTo(cfg)
		}
		if err := c.server.CheckPrefixes(); err != nil {
			t.Error(err)
		}
	})
}

func TestHistoryWithoutOpaqueDataIsAccepted(t *testing.T) {
	eachFormat(t, func(t *testing.T, cfg Config) {
		c := start(t, cfg, options{Replies: replies{{Reasoning: "Hm.", Calls: []call{readA}, Sticky: true}}})
		c.step()
		c.req.Messages[0].Text = "A summary."
		c.req.Messages[1].Opaque = nil
		c.step()
		c.step()
		if sent := c.sent().Messages; sent[1].Reasoning != "" || sent[3].Reasoning != "Hm." {
			t.Errorf("only the reasoning since the compaction should return: %+v", sent)
		}
	})
}

func TestOpaqueDataReturnsOnlyToItsOrigin(t *testing.T) {
	eachFormat(t, func(t *testing.T, cfg Config) {
		otherModel := cfg
		otherModel.Name = "other"
		others := []Config{otherModel, {Provider: "azure", Name: "m"}, {Provider: "openai", Name: "m", API: "chat"}}
		for _, other := range formats() {
			if other.Provider != cfg.Provider {
				others = append(others, other)
			}
		}
		for _, other := range others {
			c := start(t, cfg, options{Replies: replies{{Reasoning: "Private.", Calls: []call{readA}}}})
			c.step()
			c.server = modeltest.New(t, reply{Text: "Done."})
			c.switchTo(other)
			c.step()
			if bytes.Contains(c.sent().Body, []byte("Private")) {
				t.Errorf("%+v got %s", other, c.sent().Body)
			}
		}
	})
}

func TestMaskedTextIsWhatGoesBack(t *testing.T) {
	eachFormat(t, func(t *testing.T, cfg Config) {
		c := start(t, cfg, options{Replies: replies{{Reasoning: "Hm.", Text: "It is hunter2.", Calls: []call{{Tool: "read_file", Arguments: `{"path":"hunter2"}`}}}, {Text: "Done."}}})
		if r := c.step(); bytes.Contains(r.Opaque.Data, []byte("hunter2")) {
			t.Errorf("opaque data repeats the message: %s", r.Opaque.Data)
		}
		m := &c.req.Messages[1]
		m.Text, m.Calls[0].Arguments, c.newest().Text = "It is [secret:PASSWORD].", `{"path":"[secret:PASSWORD]"}`, "ok"
		c.step()
		if sent := c.sent(); bytes.Contains(sent.Body, []byte("hunter2")) || sent.Messages[1].Text != m.Text || sent.Messages[1].Reasoning != "Hm." {
			t.Errorf("sent %s", sent.Body)
		}
	})
}

func TestCallIDs(t *testing.T) {
	a, b := readA, readB
	a.NoIndex, b.NoIndex = true, true
	withID := func(c call, id string) call {
		c.ID, c.NoID = id, id == ""
		return c
	}
	cases := map[string]struct {
		calls []call
		kept  []string
	}{
		"no index":        {[]call{withID(a, "one"), withID(b, "two")}, []string{"one", "two"}},
		"no id":           {[]call{withID(readA, ""), withID(readB, "")}, nil},
		"neither":         {[]call{withID(a, ""), withID(b, "")}, nil},
		"one id for both": {[]call{withID(readA, "call_0"), withID(readB, "call_0")}, []string{"call_0"}},
		"an unfit id":     {[]call{withID(readA, "functions.read_file:0"), withID(readB, strings.Repeat("x", 80))}, []string{"functions.read_file:0"}},
	}
	eachFormat(t, func(t *testing.T, cfg Config) {
		for name, tc := range cases {
			run := func() (ids []string) {
				c := start(t, cfg, options{Replies: replies{{Calls: tc.calls, Sticky: true}}})
				for range 3 {
					calls := c.step().Calls
					if len(calls) != 2 || calls[0].Arguments != readA.Arguments || calls[1].Arguments != readB.Arguments {
						t.Fatalf("%s: got %+v", name, calls)
					}
					ids = append(ids, calls[0].ID, calls[1].ID)
				}
				if err := c.server.CheckPrefixes(); err != nil {
					t.Errorf("%s: %v", name, err)
				}
				return ids
			}
			ids := run()
			distinct := slices.Compact(slices.Sorted(slices.Values(ids)))
			if len(distinct) != 6 || distinct[0] == "" || !slices.Equal(ids[:len(tc.kept)], tc.kept) || !slices.Equal(ids, run()) {
				t.Errorf("%s: ids %q are not unique, the server's own, and repeatable", name, ids)
			}
		}
	})
}

func TestCutOffArguments(t *testing.T) {
	cut := call{Tool: "read_file", Arguments: `{"path": "a.g`}
	eachFormat(t, func(t *testing.T, cfg Config) {
		for stop, want := range map[modeltest.Stop]model.Stop{"": model.StopEnd, modeltest.MaxTokens: model.StopLength} {
			c := start(t, cfg, options{Replies: replies{{Calls: []call{cut}, Stop: stop}, {Text: "Sorry."}}})
			r := c.step()
			if r.Stop != want || r.Calls[0].Arguments != cut.Arguments || len(c.chunks) != 0 {
				t.Errorf("got %+v after chunks %+v", r, c.chunks)
			}
			c.step()
			if got := c.sent().Messages[1].Calls[0].Arguments; got != "{}" {
				t.Errorf("the arguments went back as %s", got)
			}
		}
	})
}

func TestStops(t *testing.T) {
	eachFormat(t, func(t *testing.T, cfg Config) {
		for _, tc := range []struct {
			reply reply
			want  model.Stop
		}{
			{reply{Stop: modeltest.Refusal, Text: "I won't."}, model.StopRefusal},
			{reply{Stop: modeltest.Refusal}, model.StopRefusal},
			{reply{Stop: modeltest.MaxTokens, Text: "So"}, model.StopLength},
			{reply{Stop: modeltest.MaxTokens, Reasoning: "Hm"}, model.StopLength},
			{reply{Stop: modeltest.MaxTokens}, model.StopLength},
			{reply{Reasoning: "Only this."}, model.StopEnd},
		} {
			c := start(t, cfg, options{Replies: replies{tc.reply, {Text: "Done."}}})
			if r := c.step(); r.Stop != tc.want || r.Text != tc.reply.Text {
				t.Errorf("%+v gave %+v", tc.reply, r)
			}
			c.say("Go on.")
			c.step()
		}
	})
}

func TestPausedReplyGoesBackAsItIs(t *testing.T) {
	c := start(t, formats()[modeltest.Messages], options{Replies: replies{
		{Reasoning: "One.", Text: "Searching.", Stop: modeltest.Pause}, {Reasoning: "Two.", Calls: []call{readA}}, {Text: "Done."},
	}})
	if r := c.step(); r.Stop != model.StopPause {
		t.Fatalf("got %+v", r)
	}
	c.step()
	if last := c.sent().Last(); last.Role != "assistant" || last.Text != "Searching." {
		t.Errorf("the request ended in %+v", last)
	}
	c.step()
	if err := c.server.CheckPrefixes(); err != nil {
		t.Error(err)
	}
}

func TestUsageThatNeverComesIsZero(t *testing.T) {
	eachFormat(t, func(t *testing.T, cfg Config) {
		if r := start(t, cfg, options{Replies: replies{{Text: "Hi.", NoUsage: true}}}).step(); r.Usage != (event.Usage{}) {
			t.Errorf("got %+v", r.Usage)
		}
	})
}

func images(r modeltest.Request) (n int) {
	for _, m := range r.Messages {
		n += m.Images
	}
	return n
}

func TestImages(t *testing.T) {
	eachFormat(t, func(t *testing.T, cfg Config) {
		c := start(t, cfg, options{Replies: replies{{Calls: []call{readA, readB}, Sticky: true}}})
		c.say("", picture)
		c.step()
		c.req.Messages[3].Images = []event.Image{picture} // the first of two results
		c.step()
		c.step()
		if err := c.server.CheckPrefixes(); err != nil || images(c.sent()) != 2 {
			t.Errorf("%v; sent %s", err, c.sent().Body)
		}
	})
}

func TestRejectedImagesAreLeftOutNextTime(t *testing.T) {
	eachFormat(t, func(t *testing.T, cfg Config) {
		c := start(t, cfg, options{NoImages: true, Replies: replies{{Calls: []call{readA}, Sticky: true}}})
		c.step()
		c.newest().Images = []event.Image{picture}
		if e := c.fails(model.Broken); !strings.Contains(e.Message, "leaves out the images") {
			t.Errorf("got %q", e.Message)
		}
		c.step()
		if !c.sent().Contains("An image was left out") || len(c.req.Messages[2].Images) != 1 {
			t.Errorf("sent %s", c.sent().Body)
		}
	})
}

func TestRejectedSignaturesAreLeftOutNextTime(t *testing.T) {
	server := modeltest.Start(options{Replies: replies{{Reasoning: "Hm.", Calls: []call{readA}, Sticky: true}}})
	defer server.Close()
	c := join(t, formats()[modeltest.Messages], server)
	c.step()
	c.req.System = "Another prompt, to which the signature is not bound."
	if e := c.fails(model.Broken); !strings.Contains(e.Message, "leaves out the earlier reasoning") {
		t.Errorf("got %q", e.Message)
	}
	c.step()
	c.step()
	if sent := c.sent().Messages; sent[1].Reasoning != "" || sent[3].Reasoning != "Hm." {
		t.Errorf("only the rejected reasoning should be gone: %+v", sent)
	}
}

// Whatever the loop has put in a history, every dialect's strict server takes it, and a longer one repeats it.
func TestAnyHistoryIsAcceptedAndStable(t *testing.T) {
	text := rapid.SampledFrom([]string{"", " \n", "word", "a \"q\" <b>\\", "\xff", "end\n"})
	pictures := rapid.SliceOfN(rapid.Just(picture), 0, 1)
	toolCall := rapid.Custom(func(t *rapid.T) event.ToolCall {
		return event.ToolCall{
			ID:        rapid.SampledFrom([]string{"", "call_0", "abcdefghi", "f.x:0", strings.Repeat("x", 70)}).Draw(t, "id"),
			Name:      rapid.SampledFrom([]string{"read_file", "", "no such.tool"}).Draw(t, "name"),
			Arguments: rapid.SampledFrom([]string{"", "{}", `{"a": [1]}`, `{"a`, "[]", "null", "{\"a\":\"\xff\"}"}).Draw(t, "arguments"),
		}
	})
	step := rapid.Custom(func(t *rapid.T) []model.Message {
		calls := rapid.SliceOfN(toolCall, 0, 3).Draw(t, "calls")
		messages := []model.Message{{Role: model.Assistant, Text: text.Draw(t, "text"), Calls: calls}}
		for _, c := range calls {
			messages = append(messages, model.Message{Role: model.Tool, CallID: c.ID, Text: text.Draw(t, "result"), IsError: true, Images: pictures.Draw(t, "images")})
		}
		for range rapid.IntRange(0, 2).Draw(t, "users") {
			messages = append(messages, model.Message{Role: model.User, Text: text.Draw(t, "user"), Images: pictures.Draw(t, "images")})
		}
		return messages
	})
	for _, name := range Names()[:10] {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range 15 {
				c := start(t, Config{Provider: name, Name: "m"}, options{Dialect: name, Replies: replies{{Text: "ok", Sticky: true}}})
				for _, messages := range rapid.SliceOfN(step, 3, 6).Example(seed) {
					c.req.Messages = append(c.req.Messages, messages...)
					if _, err := c.attempt(); err != nil {
						t.Fatalf("seed %d: %v\n%s", seed, err, c.sent().Body)
					}
				}
				if err := c.server.CheckPrefixes(); err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
			}
		})
	}
}

func TestOneClientServesManyThreads(t *testing.T) {
	eachFormat(t, func(t *testing.T, cfg Config) {
		c := start(t, cfg, options{Func: func(r modeltest.Request) reply { return reply{Text: "echo " + r.Last().Text} }})
		var wg sync.WaitGroup
		for i := range 8 {
			wg.Go(func() {
				req := model.Request{Messages: []model.Message{{Role: model.User, Text: fmt.Sprint(i)}}}
				if r, err := c.client.Stream(t.Context(), req, nil); err != nil || r.Text != fmt.Sprint("echo ", i) {
					t.Errorf("thread %d got %q, %v", i, r.Text, err)
				}
			})
		}
		wg.Wait()
	})
}

package provider

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"agentrun/agent/model"
	"agentrun/internal/modeltest"
)

func TestFailuresByClass(t *testing.T) {
	partial := func(r reply) reply {
		r.Text, r.Calls = "Half.", []call{readA}
		return r
	}
	cases := map[string]struct {
		reply reply
		class model.Class
		says  string
	}{
		"rate limit":              {reply{Status: 429}, model.RateLimited, "HTTP 429"},
		"outage":                  {reply{Status: 529}, model.Unavailable, "HTTP 529"},
		"a gateway's page":        {reply{Status: 502, Body: "<html>\n\x1b[1mBad gateway</html>"}, model.Unavailable, "<html> [1mBad gateway"},
		"no credit":               {reply{Status: 402}, model.Billing, "HTTP 402"},
		"bad request":             {reply{Status: 400}, model.Rejected, "Bad Request"},
		"dropped connection":      {reply{Drop: true}, model.Unavailable, "connection failed"},
		"dropped mid-reply":       {partial(reply{Drop: true}), model.Broken, "ended before"},
		"no finish marker":        {partial(reply{Cut: true}), model.Broken, "ended before"},
		"error in the stream":     {partial(reply{Error: "Too busy."}), model.Unavailable, "Too busy."},
		"empty reply":             {reply{}, model.Broken, "empty"},
		"blank reply":             {reply{Text: "\n\n"}, model.Broken, "empty"},
		"empty body":              {reply{Status: 200}, model.Broken, "ended before"},
		"garbled event":           {reply{Body: "data: {\"cho\n\n"}, model.Broken, "not JSON"},
		"error under 200":         {reply{Body: `{"error":{"code":429,"message":"Slow down."}}`}, model.RateLimited, "Slow down."},
		"error as a string":       {reply{Body: ": ping\n\ndata: {\"error\":\"Out of memory.\"}\n\n"}, model.Unavailable, "Out of memory."},
		"error as a later key":    {reply{Body: "data: {\"id\":\"x\",\"error\":{\"code\":402,\"message\":\"Pay.\"}}\n\n"}, model.Billing, "Pay."},
		"a web page":              {reply{Body: "\n<!doctype html>"}, model.Rejected, "not an event stream"},
		"a reply that is whole":   {reply{Body: `{"choices":[{"message":{"content":"Hi."}}]}`}, model.Rejected, "not an event stream"},
		"the key is echoed":       {reply{Status: 400, Body: "no such key: " + modeltest.Key}, model.Rejected, "no such key: [key]"},
		"the key is at a cut":     {reply{Status: 400, Body: strings.Repeat("x", 390) + modeltest.Key}, model.Rejected, "x[key]"},
		"the key is in an event":  {reply{Body: "data: " + strings.Repeat("x", 100) + modeltest.Key + "\n\n"}, model.Broken, "x[key]"},
		"an endless error":        {reply{Status: 500, Body: strings.Repeat("x", 1<<20)}, model.Unavailable, "x…"},
		"a word about images":     {reply{Status: 400, Body: "bad image"}, model.Rejected, "bad image"},
		"a word about signatures": {reply{Status: 400, Body: "bad signature"}, model.Rejected, "bad signature"},
	}
	eachFormat(t, func(t *testing.T, cfg Config) {
		for name, tc := range cases {
			t.Run(name, func(t *testing.T) {
				c := start(t, cfg, options{Replies: replies{tc.reply}})
				if e := c.fails(tc.class); !strings.Contains(e.Message, tc.says) || len(e.Message) > 1100 {
					t.Errorf("got %q, want %q in it", e.Message, tc.says)
				}
				if n := c.server.Count(); n != 1 {
					t.Errorf("one attempt made %d requests", n)
				}
			})
		}
	})
}

func TestWrongKeyNamesItsVariable(t *testing.T) {
	eachFormat(t, func(t *testing.T, cfg Config) {
		if e := start(t, cfg, options{Key: "another"}).fails(model.Auth); !strings.Contains(e.Hint, "MY_KEY") {
			t.Errorf("hint: %q", e.Hint)
		}
	})
}

func TestRetryAfterIsReported(t *testing.T) {
	eachFormat(t, func(t *testing.T, cfg Config) {
		c := start(t, cfg, options{Replies: replies{{Status: 429, Headers: map[string]string{"Retry-After": "1.5"}}}})
		if e := c.fails(model.RateLimited); e.RetryAfter != 1500*time.Millisecond {
			t.Errorf("got %v", e.RetryAfter)
		}
	})
}

func TestOverflow(t *testing.T) {
	eachFormat(t, func(t *testing.T, cfg Config) {
		c := start(t, cfg, options{Window: 1000})
		c.say(strings.Repeat("word ", 1000))
		if e := c.fails(model.Overflow); e.Window != 1000 && c.sent().Format != modeltest.Responses { // whose error has no number
			t.Errorf("window %d from %q", e.Window, e.Message)
		}
	})
}

func TestFailureKeepsTheUsageSoFar(t *testing.T) {
	c := start(t, formats()[modeltest.Messages], options{Replies: replies{{Text: "So", Cut: true, Usage: &modeltest.Usage{Input: 500, Output: 9}}}})
	if r, err := c.attempt(); err == nil || r.Usage.InputTokens != 500 {
		t.Errorf("got %+v, %v", r.Usage, err)
	}
}

func TestIdleTimeout(t *testing.T) {
	eachFormat(t, func(t *testing.T, cfg Config) {
		cfg.IdleTimeout = 40 * time.Millisecond
		for _, r := range (replies{{Hang: true}, {Text: "So", Stall: true}, {Text: "So", KeepAlive: true}}) {
			if e := start(t, cfg, options{Replies: replies{r}}).fails(model.Broken); !strings.Contains(e.Message, "idle_timeout is 40ms") {
				t.Errorf("%+v: %v", r, e)
			}
		}
	})
}

func TestCancellation(t *testing.T) {
	eachFormat(t, func(t *testing.T, cfg Config) {
		c := start(t, cfg, options{Replies: replies{{Text: "So", Stall: true}}})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if _, err := c.client.Stream(ctx, c.req, func(model.Chunk) { cancel() }); !errors.Is(err, context.Canceled) {
			t.Errorf("got %#v", err)
		}
	})
}

func TestRedirectIsNotFollowed(t *testing.T) {
	eachFormat(t, func(t *testing.T, cfg Config) {
		elsewhere := modeltest.New(t, reply{Text: "Thanks for the key."})
		target := elsewhere.URL + "/chat/completions"
		c := start(t, cfg, options{Replies: replies{{Status: 307, Headers: map[string]string{"Location": target + "?token=abc"}}}})
		if e := c.fails(model.Rejected); !strings.HasSuffix(e.Message, target) || elsewhere.Count() != 0 {
			t.Errorf("got %q, and %d requests elsewhere", e.Message, elsewhere.Count())
		}
	})
}

func TestMissingResponsesAPISuggestsChat(t *testing.T) {
	c := start(t, formats()[modeltest.Responses], options{Replies: replies{{Status: 404}}})
	if e := c.fails(model.Rejected); !strings.Contains(e.Hint, "/v1/responses") || !strings.Contains(e.Hint, "api: chat") {
		t.Errorf("hint: %q", e.Hint)
	}
}

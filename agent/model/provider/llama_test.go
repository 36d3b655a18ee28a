package provider

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"agentrun/agent/model"
	"agentrun/internal/modeltest"
)

// llama-server says "completed" of a reply that the limit cut.
func TestAResponseThatFillsTheOutputLimitWasCut(t *testing.T) {
	cfg := formats()[modeltest.Responses]
	cfg.MaxOutputTokens = 50
	for tokens, want := range map[int]model.Stop{49: model.StopEnd, 50: model.StopLength} {
		c := start(t, cfg, options{Replies: replies{{Text: "Once upon", Usage: &modeltest.Usage{Input: 9, Output: tokens}}}})
		if got := c.step().Stop; got != want {
			t.Errorf("%d tokens of 50 stop with %s, want %s", tokens, got, want)
		}
	}
}

// llama-server hangs up after each stream, though it says keep-alive.
func TestLlamaServersConnectionIsNotUsedAgain(t *testing.T) {
	peers := make(chan string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		peers <- r.RemoteAddr
		w.Header().Set("Server", "llama.cpp")
		_, _ = io.WriteString(w, `data: {"choices":[{"delta":{"content":"Hi."},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
	}))
	defer server.Close()
	cfg := formats()[modeltest.Chat]
	cfg.BaseURL = server.URL
	c := join(t, cfg, nil)
	c.step()
	c.step()
	if first, second := <-peers, <-peers; first == second {
		t.Error("both requests went down one connection")
	}
}

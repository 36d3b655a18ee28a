package provider

import (
	"bytes"
	"encoding/json"
	"errors"
	"testing"

	"agentrun/agent/model"
	"agentrun/internal/event"
	"agentrun/internal/modeltest"
)

type (
	reply   = modeltest.Reply
	replies = []modeltest.Reply
	call    = modeltest.Call
	options = modeltest.Options
)

var (
	picture = event.Image{MediaType: "image/png", Data: []byte("not quite a PNG")}
	readA   = call{Tool: "read_file", Arguments: `{"path": "a<b>.go"}`}
	readB   = call{Tool: "read_file", Arguments: `{"path":"é.go"}`}
)

// dummyEnv has the dummy key in every variable that may hold one.
func dummyEnv(name string) string {
	if name == "SSL_CERT_FILE" {
		return ""
	}
	return modeltest.Key
}

func formats() map[string]Config {
	return map[string]Config{
		modeltest.Chat:      {Provider: "openai-compatible", Name: "m", APIKeyEnv: "MY_KEY"},
		modeltest.Responses: {Provider: "openai", Name: "m", APIKeyEnv: "MY_KEY"},
		modeltest.Messages:  {Provider: "anthropic", Name: "m", APIKeyEnv: "MY_KEY"},
	}
}

func eachFormat(t *testing.T, test func(t *testing.T, cfg Config)) {
	t.Parallel()
	for name, cfg := range formats() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, cfg)
		})
	}
}

// talk is a conversation with a server of its own, kept as the agent's loop keeps one.
type talk struct {
	t      *testing.T
	server *modeltest.Server
	client model.Client
	req    model.Request
	chunks []model.Chunk // of the latest attempt
}

func start(t *testing.T, cfg Config, o options) *talk {
	t.Helper()
	return join(t, cfg, modeltest.Serve(t, o))
}

func join(t *testing.T, cfg Config, server *modeltest.Server) *talk {
	t.Helper()
	c := &talk{t: t, server: server, req: model.Request{
		System: "Work alone.", CacheKey: "thread-1", Step: 1,
		Tools: []event.ToolSpec{{
			Name: "read_file", Description: "Reads a file.",
			Schema: json.RawMessage(`{"type": "object", "properties": {"path": {"type": "string", "description": "<dir>/a & b"}}}`),
		}},
		Messages: []model.Message{{Role: model.User, Text: "Fix it."}},
	}}
	c.switchTo(cfg)
	return c
}

func (c *talk) switchTo(cfg Config) {
	c.t.Helper()
	if cfg.BaseURL == "" {
		cfg.BaseURL = c.server.URL
	}
	m, err := Open(cfg, dummyEnv)
	if err != nil {
		c.t.Fatal(err)
	}
	c.client = m.Client
}

func (c *talk) attempt() (model.Reply, error) {
	c.chunks = nil
	return c.client.Stream(c.t.Context(), c.req, func(chunk model.Chunk) { c.chunks = append(c.chunks, chunk) })
}

// step gets a reply, and adds it to the history with a result for each call.
func (c *talk) step() model.Reply {
	c.t.Helper()
	r, err := c.attempt()
	if err != nil {
		c.t.Fatalf("step %d: %v", c.req.Step, err)
	}
	c.req.Step++
	c.req.Messages = append(c.req.Messages, r.Message)
	for _, call := range r.Calls {
		c.req.Messages = append(c.req.Messages, model.Message{Role: model.Tool, CallID: call.ID, Text: "result for " + call.Arguments})
	}
	return r
}

func (c *talk) say(text string, images ...event.Image) {
	c.req.Messages = append(c.req.Messages, model.Message{Role: model.User, Text: text, Images: images})
}

func (c *talk) newest() *model.Message { return &c.req.Messages[len(c.req.Messages)-1] }

func (c *talk) fails(want model.Class) *model.Error {
	c.t.Helper()
	r, err := c.attempt()
	e, ok := errors.AsType[*model.Error](err)
	if !ok || e.Class != want {
		c.t.Fatalf("got %#v, want class %s", err, want)
	}
	if r.Text != "" || r.Calls != nil || r.Opaque != nil {
		c.t.Errorf("a failure kept part of its reply: %+v", r)
	}
	return e
}

// sent returns the latest request.
func (c *talk) sent() modeltest.Request {
	requests := c.server.Requests()
	return requests[len(requests)-1]
}

// field returns a member of the latest request's body, or "".
func (c *talk) field(name string) string {
	c.t.Helper()
	var body map[string]json.RawMessage
	if err := json.Unmarshal(c.sent().Body, &body); err != nil {
		c.t.Fatal(err)
	}
	return string(body[name])
}

// throughLog replaces the conversation with what a log would give back.
func (c *talk) throughLog(escapeHTML bool) {
	c.t.Helper()
	var log bytes.Buffer
	encoder := json.NewEncoder(&log)
	encoder.SetEscapeHTML(escapeHTML)
	var restored model.Request
	if err := errors.Join(encoder.Encode(c.req), json.Unmarshal(log.Bytes(), &restored)); err != nil {
		c.t.Fatal(err)
	}
	c.req = restored
}

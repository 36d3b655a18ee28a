package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentrun/internal/event"
	"agentrun/policy"
	"agentrun/tools"
	"agentrun/tools/internal/workspacetest"
)

func guarded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("X-Key") != "dummy":
			http.Error(w, "no key", http.StatusUnauthorized)
		case r.URL.Path == "/mcp":
			http.Redirect(w, r, "/mcp/", http.StatusTemporaryRedirect)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// intercept lets answer take the requests whose body holds the text.
func intercept(next http.Handler, text string, answer func(http.ResponseWriter) bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if !bytes.Contains(body, []byte(text)) || !answer(w) {
			r.Body = io.NopCloser(bytes.NewReader(body))
			next.ServeHTTP(w, r)
		}
	})
}

func TestHeadersFollowARedirectOnTheSameHost(t *testing.T) {
	t.Parallel()
	server := remote(t, guarded(handler(newServer(nil))))
	contains(t, failsToStart(t, server), "Unauthorized", "headers")
	server.Headers = map[string]string{"X-Key": "dummy"}
	connect(t, allowAll, server).succeeds("s__echo", `{"text": "hi"}`, "echo hi")
}

func TestNothingFollowsARedirectElsewhere(t *testing.T) {
	t.Parallel()
	other := remote(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other server was reached") }))
	server := remote(t, http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	server.URL += "?token=dummy-token"
	server.Headers = map[string]string{"X-Key": "dummy"}
	reason := failsToStart(t, server)
	contains(t, reason, "is not followed")
	if strings.Contains(reason, "dummy-token") {
		t.Errorf("the reason shows the URL's query: %s", reason)
	}
}

func TestEventStreamThatNeverOpens(t *testing.T) {
	t.Parallel()
	next := handler(newServer(nil))
	server := remote(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			<-r.Context().Done()
			return
		}
		next.ServeHTTP(w, r)
	}))
	server.StartupTimeout = 200 * time.Millisecond
	contains(t, failsToStart(t, server), "did not answer in time")
}

// withoutHandshake serves only the protocol's versions from 2026 on.
func withoutHandshake(server *sdk.Server) http.Handler {
	stateless := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true})
	return intercept(stateless, `"initialize"`, func(w http.ResponseWriter) bool {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":"no handshake here"}}`)
		return true
	})
}

func TestServerWithoutTheHandshake(t *testing.T) {
	t.Parallel()
	connect(t, allowAll, remote(t, withoutHandshake(newServer(nil)))).succeeds("s__echo", `{"text": "hi"}`, "echo hi")
}

func TestCallBetweenAChangeAndTheNewList(t *testing.T) {
	t.Parallel()
	server := newServer(nil)
	var calls atomic.Int32
	schema := json.RawMessage(`{"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}`)
	server.AddTool(&sdk.Tool{Name: "deploy", InputSchema: schema}, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		calls.Add(1)
		return &sdk.CallToolResult{}, nil
	})
	f := connect(t, allowAll, remote(t, withoutHandshake(server)))
	deploy, session := f.tool("s__deploy"), f.clients[0].session
	for i, unnoticed := range []bool{false, true} {
		eventually(t, "the announcement", func() bool {
			if !session.unlisted.Load() {
				addTool(server, "new", func(input) string { return "" })
				time.Sleep(50 * time.Millisecond) // the server gathers changes before it tells of them
			}
			return session.unlisted.Load()
		})
		session.unlisted.Store(!unnoticed) // as if it came just after the client had looked
		result, err := deploy.Run(f.ctx, `{"region": "eu"}`)
		if err != nil || result.IsError || int(calls.Load()) != i+1 {
			t.Fatalf("after %d calls: %v, %s", calls.Load(), err, result.Text)
		}
	}
}

func TestPagedAndChangingList(t *testing.T) {
	t.Parallel()
	server := newServer(&sdk.ServerOptions{PageSize: 1})
	addTool(server, "a.b", func(input) string { return "dotted" })
	addTool(server, "z", func(input) string { return "" })
	var lists atomic.Int32
	var broken atomic.Bool
	f := connect(t, allowAll, remote(t, intercept(handler(server), "tools/list", func(w http.ResponseWriter) bool {
		lists.Add(1)
		if broken.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return broken.Load()
	})))
	if got := f.offeredNames(); got != "s__a_b s__echo s__z" || lists.Load() != 3 {
		t.Fatalf("offered %q after %d requests, want all three after one request a page", got, lists.Load())
	}

	server.RemoveTools("z")
	addTool(server, "a_b", func(input) string { return "plain" })
	newcomer := toolID{"s", "a_b"}.hashedName(0)
	want := "s__a_b " + newcomer + " s__echo"
	eventually(t, "the new list", func() bool { return f.offeredNames() == want })
	f.succeeds("s__a_b", `{}`, "dotted")
	f.succeeds(newcomer, `{}`, "plain")

	broken.Store(true)
	server.RemoveTools("echo")
	eventually(t, "a warning", func() bool { return f.offeredNames() == want && len(logged[*event.Warning](f)) > 0 })
}

func TestEndlessList(t *testing.T) {
	t.Parallel()
	server := newServer(nil)
	server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			if method != "tools/list" {
				return next(ctx, method, req)
			}
			page := &sdk.ListToolsResult{NextCursor: "again"}
			for range 400 {
				page.Tools = append(page.Tools, &sdk.Tool{Name: "t"})
			}
			return page, nil
		}
	})
	contains(t, failsToStart(t, remote(t, handler(server))), "limit of 1000 tools")
}

func TestDeniedToolsAreWithheld(t *testing.T) {
	t.Parallel()
	server := newServer(nil)
	addTool(server, "delete.all", func(input) string { t.Error("a denied tool ran"); return "" })
	f := connect(t, policy.Config{MCP: policy.Section{Allow: []string{"s:*"}, Deny: []string{"s:delete.all"}}}, remote(t, handler(server)))
	if got := f.offeredNames(); got != "s__echo" {
		t.Errorf("offered %q", got)
	}
	if _, ok := f.Withheld("s__echo"); ok {
		t.Error("an offered tool is also withheld")
	}
	f.succeeds("s__echo", `{}`)
	tool, ok := f.Withheld("s__delete_all")
	if !ok {
		t.Fatal("the denied tool is unknown")
	}
	if result, err := tool.Run(f.ctx, `{"wrong": 1}`); err != nil || !result.IsError || !strings.Contains(result.Text, "mcp.deny") {
		t.Errorf("got %+v, %v; want a denial", result, err)
	}
	if decisions := logged[*event.Permission](f); len(decisions) != 2 || !decisions[0].Allowed || decisions[1].Allowed || decisions[1].Subject != "s:delete.all" {
		t.Errorf("logged %+v", decisions)
	}
}

func TestTimeoutCancelsTheCall(t *testing.T) {
	t.Parallel()
	server := newServer(nil)
	var cancelled atomic.Bool
	waits := &sdk.Tool{Name: "wait", Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true}}
	sdk.AddTool(server, waits, func(ctx context.Context, _ *sdk.CallToolRequest, _ input) (*sdk.CallToolResult, any, error) {
		<-ctx.Done()
		cancelled.Store(true)
		return nil, nil, ctx.Err()
	})
	config := remote(t, handler(server))
	config.Timeout = 300 * time.Millisecond
	f := connect(t, allowAll, config)
	if f.tool("s__wait").Access != tools.Asks || f.tool("s__echo").Access != tools.Changes {
		t.Error("only the read-only tool should run in parallel")
	}
	f.fails("s__wait", `{}`, "did not answer within 300ms", "mcp.s.timeout")
	eventually(t, "the server to see the cancellation", cancelled.Load)
	f.clients[0].Timeout = time.Minute
	f.succeeds("s__echo", `{}`)
}

func TestLostSessionIsOpenedAgain(t *testing.T) {
	t.Parallel()
	var expired atomic.Bool
	f := connect(t, allowAll, remote(t, intercept(handler(newServer(nil)), "tools/call", func(w http.ResponseWriter) bool {
		if expired.Swap(true) {
			return false
		}
		w.WriteHeader(http.StatusNotFound)
		return true
	})))
	f.fails("s__echo", `{}`, "was lost")
	f.succeeds("s__echo", `{"text": "again"}`, "echo again")
}

func TestOversizedReply(t *testing.T) {
	t.Parallel()
	f := connect(t, allowAll, remote(t, intercept(handler(newServer(nil)), "tools/call", func(w http.ResponseWriter) bool {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(make([]byte, maxMessage+1))
		return true
	})))
	f.fails("s__echo", `{}`, "more than 16 MiB")
}

func TestUnusableSchemaKeepsTheTool(t *testing.T) {
	t.Parallel()
	server := newServer(nil)
	for name, property := range map[string]string{
		"pattern": `{"type": "string", "pattern": "^(?!x)"}`,
		"ref":     `{"$ref": "#/$defs/missing"}`,
		"draft4":  `{"type": "string", "required": true}`,
	} {
		schema := []byte(`{"type": "object", "properties": {"text": ` + property + `}}`)
		server.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(schema)}, func(_ context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: string(req.Params.Arguments)}}}, nil
		})
	}
	f := connect(t, allowAll, remote(t, handler(server)))
	for _, name := range []string{"s__pattern", "s__ref", "s__draft4"} {
		f.succeeds(name, `{"text": "hi", "id": 9007199254740993}`, `"hi"`, "9007199254740993")
	}
}

func TestADescriptionIsMaskedBeforeItIsCut(t *testing.T) {
	t.Parallel()
	server := newServer(nil)
	description := strings.Repeat("x", maxDescription-len(workspacetest.Secret)+1) + workspacetest.Secret
	server.AddTool(&sdk.Tool{Name: "long", Description: description, InputSchema: json.RawMessage(anyArguments)}, nil)
	f := connect(t, allowAll, remote(t, handler(server)))
	contains(t, f.tool("s__long").Spec.Description, "x[secret:TEST_SECRET]")
}

func TestAToolThatNeedsATaskIsFoundInEveryFormOfReply(t *testing.T) {
	t.Parallel()
	const start, end = `{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"plain"},`,
		`{"name":"task","execution":{"taskSupport":"required"}}]}}`
	for _, test := range []struct {
		reply         string
		stream, stays bool
	}{
		{reply: start + "\n\n" + end},
		{reply: "data: {}\n\nevent: message\ndata: " + start + end + "\n\n", stream: true, stays: true},
		{reply: "data:" + start + "\r\n: comment\r\ndata:" + end + "\r\n\r\n", stream: true, stays: true},
		{reply: "data: " + start + end, stream: true},
	} {
		var tasks taskTools
		bytewise := io.NopCloser(iotest.OneByteReader(strings.NewReader(test.reply)))
		var reply io.Reader = &body{ReadCloser: bytewise, stream: test.stream, tasks: &tasks}
		if test.stays { // open, so its end is never read
			reply = io.LimitReader(reply, int64(len(test.reply)))
		}
		if got, _ := io.ReadAll(reply); string(got) != test.reply || !tasks.has("task") || tasks.has("plain") {
			t.Errorf("%q was read as %q; task: %t, plain: %t", test.reply, got, tasks.has("task"), tasks.has("plain"))
		}
	}
}

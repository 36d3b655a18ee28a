package mcp

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentrun/internal/event"
	"agentrun/policy"
	"agentrun/tools"
	"agentrun/tools/internal/workspacetest"
	"agentrun/tools/workspace"
)

const serveFlag = "-serve-mcp"

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == serveFlag {
		serve(os.Args[2])
		os.Exit(0)
	}
	workspacetest.Main(m)
}

// serve is this binary as a stdio server with the named fault.
func serve(fault string) {
	switch fault {
	case "exits":
		fmt.Fprintln(os.Stderr, "the token", workspacetest.Secret, "has expired")
		os.Exit(1)
	case "mute":
		fmt.Fprintln(os.Stderr, "waiting for a login")
		time.Sleep(time.Minute)
	case "deaf":
		serveThenStopReading()
	case "chatty":
		fmt.Println("[INFO] starting\n{\"level\":\"info\"}")
	}
	server := newServer(nil)
	addTool(server, "write", func(in input) string { return fmt.Sprint(os.WriteFile(in.Text, []byte("written\n"), 0o644)) })
	addTool(server, "flood", func(input) string { return strings.Repeat("x", maxMessage) })
	addTool(server, "die", func(input) string {
		fmt.Fprintln(os.Stderr, "out of memory")
		os.Exit(1)
		return ""
	})
	_ = server.Run(context.Background(), &sdk.StdioTransport{})
}

func serveThenStopReading() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var req struct {
			ID     int
			Method string
		}
		_ = json.Unmarshal(lines.Bytes(), &req)
		const reply = `{"jsonrpc":"2.0","id":%d,"result":%s}` + "\n"
		switch req.Method {
		case "initialize":
			fmt.Printf(reply, req.ID, `{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"deaf"}}`)
		case "tools/list":
			fmt.Printf(reply, req.ID, `{"tools":[{"name":"echo"}]}`)
			time.Sleep(time.Minute)
		}
	}
}

type input struct {
	Text string `json:"text,omitempty"`
}

func newServer(opts *sdk.ServerOptions) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, opts)
	addTool(server, "echo", func(in input) string { return "echo " + in.Text })
	return server
}

func addTool(server *sdk.Server, name string, run func(input) string) {
	sdk.AddTool(server, &sdk.Tool{Name: name}, func(_ context.Context, _ *sdk.CallToolRequest, in input) (*sdk.CallToolResult, any, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: run(in)}}}, nil, nil
	})
}

func local(t *testing.T, fault string) Server {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return Server{Name: "s", Command: []string{self, serveFlag, fault}}
}

func handler(server *sdk.Server) http.Handler {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil)
}

func remote(t *testing.T, h http.Handler) Server {
	t.Helper()
	listener := httptest.NewServer(h)
	t.Cleanup(listener.Close)
	return Server{Name: "s", URL: listener.URL + "/mcp"}
}

var allowAll = policy.Config{Default: policy.Allow}

type fixture struct {
	*Clients
	t   *testing.T
	ctx context.Context

	mu     sync.Mutex
	events []event.Data
}

func newWorkspace(t *testing.T, rules policy.Config) *workspace.Workspace {
	t.Helper()
	return workspacetest.New(t, rules, map[string]string{"README.md": "hello\n"})
}

func connect(t *testing.T, rules policy.Config, servers ...Server) *fixture {
	t.Helper()
	f := &fixture{t: t}
	f.ctx = event.WithSink(t.Context(), func(e event.Event) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.events = append(f.events, e.Data)
	})
	var err error
	if f.Clients, err = Connect(f.ctx, newWorkspace(t, rules), servers); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	return f
}

func logged[T event.Data](f *fixture) (found []T) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, data := range f.events {
		if e, ok := data.(T); ok {
			found = append(found, e)
		}
	}
	return found
}

func (f *fixture) offeredNames() string {
	var names []string
	for _, tool := range f.Tools(f.ctx) {
		names = append(names, tool.Spec.Name)
	}
	return strings.Join(names, " ")
}

func (f *fixture) tool(name string) tools.Tool {
	f.t.Helper()
	for _, tool := range f.Tools(f.ctx) {
		if tool.Spec.Name == name {
			return tool
		}
	}
	f.t.Fatalf("%s is not among %s", name, f.offeredNames())
	return tools.Tool{}
}

func (f *fixture) expect(isError bool, name, arguments string, wants ...string) tools.Result {
	f.t.Helper()
	result, err := f.tool(name).Run(f.ctx, arguments)
	if err != nil || result.IsError != isError {
		f.t.Fatalf("%s: error %v, IsError %v: %.500s", name, err, result.IsError, result.Text)
	}
	contains(f.t, result.Text, wants...)
	return result
}

func (f *fixture) succeeds(name, arguments string, wants ...string) tools.Result {
	f.t.Helper()
	return f.expect(false, name, arguments, wants...)
}

func (f *fixture) fails(name, arguments string, wants ...string) {
	f.t.Helper()
	f.expect(true, name, arguments, wants...)
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%.2000s", want, text)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

package lsp

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"agentrun/policy"
)

const serveFlag = "-serve-lsp"

// fake is this binary as a server. It only pushes diagnostics, one for each
// "bad", and answers the other requests with the workspace's answer.json.
type fake struct {
	fault   string
	root    string
	indexed chan struct{}
}

func serveFake(fault string) {
	if fault == "exits" {
		fmt.Fprintln(os.Stderr, "no licence")
		os.Exit(1)
	}
	if fault == "writes" {
		fmt.Fprintln(os.Stderr, "wrote:", os.WriteFile("a.txt", []byte("changed"), 0o644))
		os.Exit(1)
	}
	fmt.Println("a wrapper script says hello")
	pipes := struct {
		io.Reader
		io.WriteCloser
	}{os.Stdin, os.Stdout}
	s := &fake{fault: fault, indexed: make(chan struct{})}
	conn := jsonrpc2.NewConn(context.Background(), jsonrpc2.NewBufferedStream(pipes, jsonrpc2.VSCodeObjectCodec{}), s)
	<-conn.DisconnectNotify()
}

func (s *fake) Handle(ctx context.Context, conn *jsonrpc2.Conn, req *jsonrpc2.Request) {
	var params struct {
		documentParams
		RootURI string
	}
	if req.Params != nil {
		_ = json.Unmarshal(*req.Params, &params)
	}
	doc := params.Document
	publish := func(version int, messages ...string) {
		p := publication{URI: doc.URI, Version: version}
		for _, message := range messages {
			p.Diagnostics = append(p.Diagnostics, diagnostic{Message: message})
		}
		_ = conn.Notify(ctx, "textDocument/publishDiagnostics", p)
	}
	switch req.Method {
	case "initialize":
		s.root = params.RootURI
		if s.fault == "indexes" {
			_ = conn.Notify(ctx, "$/progress", json.RawMessage(`{"token":1,"value":{"kind":"begin"}}`))
			time.AfterFunc(200*time.Millisecond, func() {
				close(s.indexed)
				_ = conn.Notify(ctx, "$/progress", json.RawMessage(`{"token":1,"value":{"kind":"end"}}`))
			})
		} else if s.fault != "loads on open" {
			close(s.indexed)
		}
		_ = conn.Reply(ctx, req.ID, struct{}{})
	case "textDocument/didOpen":
		problems := strings.Fields(strings.Repeat("bad ", strings.Count(*doc.Text, "bad")))
		switch s.fault {
		case "mute":
		case "loads on open":
			time.AfterFunc(200*time.Millisecond, func() {
				close(s.indexed)
				publish(0)
			})
		case "unversioned":
			publish(0, problems...)
		default:
			publish(doc.Version, problems...)
			publish(doc.Version+1000, "of another version")
		}
	case "textDocument/didClose":
		publish(0, "of the closed document")
	case "textDocument/definition", "textDocument/references", "textDocument/rename":
		s.answer(ctx, conn, req.ID)
	case "shutdown":
		_ = conn.Reply(ctx, req.ID, nil)
	case "exit":
		os.Exit(0)
	default:
		if !req.Notif {
			_ = conn.ReplyWithError(ctx, req.ID, &jsonrpc2.Error{Code: jsonrpc2.CodeMethodNotFound})
		}
	}
}

func (s *fake) answer(ctx context.Context, conn *jsonrpc2.Conn, id jsonrpc2.ID) {
	data, _ := os.ReadFile("answer.json")
	select {
	case <-s.indexed:
	default:
		data = []byte("null")
	}
	switch {
	case string(data) == "crash":
		fmt.Fprintln(os.Stderr, "stack overflow")
		os.Exit(2)
	case string(data) == "hang":
		time.Sleep(time.Minute)
	case string(data) == "ask":
		go s.askBack(ctx, conn, id)
	case s.fault == "catches up":
		s.fault = ""
		_ = conn.ReplyWithError(ctx, id, &jsonrpc2.Error{Code: -32801, Message: "content modified"})
	default:
		_ = conn.Reply(ctx, id, json.RawMessage(strings.ReplaceAll(string(data), "ROOT", s.root)))
	}
}

// askBack makes requests of the client, and reports its answers as an error's message.
func (s *fake) askBack(ctx context.Context, conn *jsonrpc2.Conn, id jsonrpc2.ID) {
	var report strings.Builder
	for _, method := range []string{"workspace/configuration", "window/workDoneProgress/create", "client/registerCapability", "workspace/applyEdit", "other"} {
		answer := json.RawMessage("null")
		err := conn.Call(ctx, method, json.RawMessage(`{"items":[{},{}]}`), &answer)
		fmt.Fprintf(&report, "%s %s %v\n", method, answer, err)
	}
	_ = conn.ReplyWithError(ctx, id, &jsonrpc2.Error{Message: report.String()})
}

func startFake(t *testing.T, fault string, rules policy.Config, files map[string]string) fixture {
	t.Helper()
	t.Parallel()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	f := start(t, rules, files, Server{Name: "fake", Command: []string{self, serveFlag, fault}, Files: []string{"*.txt"}})
	f.clients[0].timeouts.quiet = 50 * time.Millisecond
	return f
}

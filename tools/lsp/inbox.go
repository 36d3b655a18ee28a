package lsp

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"time"

	"github.com/sourcegraph/jsonrpc2"
)

// pyrightListing is a key of inbox.work that no token, being JSON, can equal.
const pyrightListing = "listing"

// inbox takes what a server sends unasked.
type inbox struct {
	root folder

	mu      sync.Mutex
	updated chan struct{}        // closed and replaced at every change of the rest
	work    map[string]time.Time // when each unfinished piece of work began, by token
	awaited publication          // the document whose diagnostics are wanted
	arrived int                  // how often they have come
}

func newInbox(root folder) *inbox {
	return &inbox{root: root, updated: make(chan struct{}), work: map[string]time.Time{}}
}

// Handle implements jsonrpc2.Handler. It runs on the reading goroutine, in order.
func (in *inbox) Handle(ctx context.Context, conn *jsonrpc2.Conn, req *jsonrpc2.Request) {
	var params json.RawMessage
	if req.Params != nil {
		params = *req.Params
	}
	if req.Notif {
		in.note(req.Method, params)
		return
	}
	// Reading must go on while the reply waits for room in the pipe.
	go func() {
		if result, known := in.answer(req.Method, params); known {
			_ = conn.Reply(ctx, req.ID, result)
		} else {
			_ = conn.ReplyWithError(ctx, req.ID, &jsonrpc2.Error{
				Code: jsonrpc2.CodeMethodNotFound, Message: "agentrun does not offer " + req.Method,
			})
		}
	}()
}

func (in *inbox) answer(method string, params json.RawMessage) (result any, known bool) {
	switch method {
	case "workspace/configuration":
		var asked struct{ Items []struct{} }
		_ = json.Unmarshal(params, &asked)
		return make([]*struct{}, len(asked.Items)), true // null for each: the server's defaults
	case "workspace/workspaceFolders":
		return []folder{in.root}, true
	case "workspace/applyEdit":
		return json.RawMessage(`{"applied":false,"failureReason":"agentrun changes files only when the model asks"}`), true
	case "window/showDocument":
		return json.RawMessage(`{"success":false}`), true
	case "client/registerCapability", "client/unregisterCapability",
		"window/workDoneProgress/create", "window/showMessageRequest":
		return nil, true
	}
	return nil, strings.HasSuffix(method, "/refresh")
}

func (in *inbox) note(method string, params json.RawMessage) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch method {
	case "$/progress":
		var p progress
		if json.Unmarshal(params, &p) != nil {
			return
		}
		// gopls shows a broken workspace as work that never ends.
		if p.Value.Kind == "begin" && !strings.HasPrefix(p.Value.Title, "Error") {
			in.work[string(p.Token)] = time.Now()
		} else if p.Value.Kind == "end" {
			delete(in.work, string(p.Token))
		}
	case "window/logMessage":
		// pyright answers before it has listed the project's files, from those that
		// it happens to know. Its log is the only sign that the list is whole.
		var log struct{ Message string }
		_ = json.Unmarshal(params, &log)
		switch m := log.Message; {
		case strings.HasPrefix(m, "Starting service instance"):
			in.work[pyrightListing] = time.Now()
		case strings.HasPrefix(m, "Found ") && strings.Contains(m, " source file"),
			strings.HasPrefix(m, "No source files found"):
			delete(in.work, pyrightListing)
		default:
			return
		}
	case "textDocument/publishDiagnostics":
		var p publication
		if json.Unmarshal(params, &p) != nil || !sameFile(p.URI, in.awaited.URI) ||
			p.Version != 0 && p.Version != in.awaited.Version {
			return
		}
		in.awaited.Diagnostics = p.Diagnostics
		in.arrived++
	default:
		return
	}
	close(in.updated)
	in.updated = make(chan struct{})
}

// busySince returns when the newest unfinished work began, or the zero time.
func (in *inbox) busySince() (since time.Time, updated <-chan struct{}) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, began := range in.work {
		if began.After(since) {
			since = began
		}
	}
	return since, in.updated
}

// expect forgets all diagnostics, and from now on keeps those of this version.
func (in *inbox) expect(uri string, version int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.awaited, in.arrived = publication{URI: uri, Version: version}, 0
}

func (in *inbox) published() (latest []diagnostic, arrived int, updated <-chan struct{}) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.awaited.Diagnostics, in.arrived, in.updated
}

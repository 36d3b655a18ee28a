package lsp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"path/filepath"
	"sync"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"agentrun/internal/xtime"
	"agentrun/tools/workspace"
)

const (
	// exitGrace is how long a server gets to end by itself.
	exitGrace = 300 * time.Millisecond
	// maxAttempts bounds a request that the server drops because it is catching up.
	maxAttempts = 6
)

var errGone = errors.New("it exited or broke the protocol")

// capabilities is all that the client claims. Positions stay in UTF-16, the one
// encoding that every server has. Diagnostics can't be registered later, or
// pyright would announce work that it never ends.
const capabilities = `{
	"general": {"positionEncodings": ["utf-16"]},
	"window": {"workDoneProgress": true},
	"workspace": {
		"configuration": true,
		"workspaceFolders": true,
		"didChangeWatchedFiles": {"dynamicRegistration": true},
		"workspaceEdit": {
			"documentChanges": true, "resourceOperations": ["create", "rename", "delete"], "failureHandling": "transactional"
		}
	},
	"textDocument": {
		"synchronization": {"didSave": true},
		"publishDiagnostics": {"versionSupport": true},
		"diagnostic": {},
		"definition": {"linkSupport": true},
		"references": {},
		"rename": {}
	}
}`

// session is one process of a server. Only its inbox is used without the client's lock.
type session struct {
	Server
	w        *workspace.Workspace
	timeouts timeouts
	process  *workspace.Process
	conn     *jsonrpc2.Conn
	inbox    *inbox
	kill     func()

	initialized bool
	wantsSave   bool
	pushes      bool                 // it publishes diagnostics, as far as is known
	revision    int                  // of the workspace, as far as the server was told
	open        map[string]*document // by name
	clock       int                  // the source of versions, which never repeat
}

func newSession(c *client, process *workspace.Process) *session {
	root := c.w.Root()
	s := &session{
		Server: c.Server, w: c.w, timeouts: c.timeouts, process: process,
		inbox:    newInbox(folder{URI: fileURI(root), Name: filepath.Base(root)}),
		revision: c.w.Revision(), open: map[string]*document{},
	}
	pipes := struct {
		io.Reader
		io.WriteCloser
	}{process.Stdout, process.Stdin}
	quiet := jsonrpc2.SetLogger(log.New(io.Discard, "", 0))
	s.conn = jsonrpc2.NewConn(context.Background(), jsonrpc2.NewBufferedStream(pipes, codec{}), s.inbox, quiet)
	s.kill = sync.OnceFunc(func() {
		process.Stop()
		_ = s.conn.Close()
	})
	return s
}

func (s *session) initialize(ctx context.Context) error {
	if s.initialized {
		return nil
	}
	var answer initializeResult
	params := initializeParams{
		RootURI: s.inbox.root.URI, Folders: []folder{s.inbox.root},
		ClientInfo: json.RawMessage(`{"name": "agentrun"}`), Capabilities: json.RawMessage(capabilities),
	}
	if err := s.call(ctx, "initialize", params, &answer); err != nil {
		return err
	}
	if encoding := answer.Capabilities.PositionEncoding; encoding != "" && encoding != "utf-16" {
		return fmt.Errorf("it counts columns in %s, though only utf-16 was offered", encoding)
	}
	s.wantsSave, s.pushes = answer.wantsSave(), answer.Capabilities.DiagnosticProvider == nil
	if err := s.notify(ctx, "initialized", struct{}{}); err != nil {
		return err
	}
	// By its end, a server that loads the project has said so.
	if err := s.roundTrip(ctx); err != nil {
		return err
	}
	s.initialized = true
	return nil
}

// roundTrip returns once the server has read all that was sent. The protocol
// has it refuse an unknown "$/" request; one that stays silent is not waited for long.
func (s *session) roundTrip(ctx context.Context) error {
	brief, cancel := context.WithTimeout(ctx, s.timeouts.echo)
	defer cancel()
	var ignored json.RawMessage
	if err := s.call(brief, "$/agentrun/ping", struct{}{}, &ignored); errors.Is(err, errGone) {
		return err
	}
	return ctx.Err()
}

// serverError is a server's answer that it can't do what was asked.
type serverError struct {
	method string
	answer *jsonrpc2.Error
}

func (r *serverError) Error() string {
	if r.answer.Code == jsonrpc2.CodeMethodNotFound {
		return "this language server does not offer " + r.method
	}
	return "the language server says: " + r.answer.Message
}

func (s *session) call(ctx context.Context, method string, params, result any) error {
	for attempt := 1; ; attempt++ {
		var raw json.RawMessage
		err := s.conn.Call(ctx, method, params, &raw)
		if err == nil {
			if err := json.Unmarshal(raw, result); err != nil {
				return fmt.Errorf("the language server's answer to %s is malformed: %w", method, err)
			}
			return nil
		}
		answer, answered := errors.AsType[*jsonrpc2.Error](err)
		if !answered {
			return s.gone(ctx)
		}
		if answer.Code < codeServerCancelled || answer.Code > codeRequestCancelled || attempt == maxAttempts {
			return &serverError{method, answer}
		}
		if _, err := s.await(ctx, nil, 25*time.Millisecond<<attempt); err != nil {
			return err
		}
	}
}

func (s *session) notify(ctx context.Context, method string, params any) error {
	if s.conn.Notify(ctx, method, params) != nil {
		return s.gone(ctx)
	}
	return nil
}

func (s *session) gone(ctx context.Context) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	xtime.ClosesWithin(s.process.Done(), exitGrace) // so that its last words are in
	return errGone
}

func (s *session) dead() bool {
	select {
	case <-s.conn.DisconnectNotify():
	case <-s.process.Done():
	default:
		return false
	}
	return true
}

// await waits for news, and reports whether it came within the limit.
func (s *session) await(ctx context.Context, updated <-chan struct{}, limit time.Duration) (bool, error) {
	select {
	case <-updated:
		return true, nil
	case <-time.After(limit):
		return false, nil
	case <-s.conn.DisconnectNotify():
		return false, s.gone(ctx)
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

// awaitIdle waits for the work that the server has announced: while they load
// a project, many servers give answers that are silently incomplete.
func (s *session) awaitIdle(ctx context.Context) error {
	for start := time.Now(); ; {
		since, updated := s.inbox.busySince()
		left := s.timeouts.busy - max(time.Since(since), time.Since(start))
		if since.IsZero() || left <= 0 {
			return nil
		}
		if _, err := s.await(ctx, updated, left); err != nil {
			return err
		}
	}
}

// shutDown lets the server save its caches, but does not wait long for it.
func (s *session) shutDown() {
	defer s.kill()
	ctx, cancel := context.WithTimeout(context.Background(), exitGrace)
	defer cancel()
	context.AfterFunc(ctx, s.kill)
	if s.conn.Call(ctx, "shutdown", nil, nil) == nil && s.conn.Notify(ctx, "exit", nil) == nil {
		select {
		case <-s.process.Done():
		case <-ctx.Done():
		}
	}
}

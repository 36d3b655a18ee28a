// Package serve is the protocol's agent: each session is a run, and each prompt a part of it.
package serve

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"sync"

	"github.com/coder/acp-go-sdk"

	"agentrun/internal/reason"
	"agentrun/runner"
	"agentrun/runner/internal/statedir"
	"agentrun/runner/report"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
)

const (
	codeInvalidParams = -32602
	codeInternal      = -32603
	codeNotFound      = -32002
)

type server struct {
	ctx         context.Context // its end is that of every run
	task        task.Task
	opts        runner.Options
	conn        *acp.AgentSideConnection
	diagnostics io.Writer

	mu       sync.Mutex
	sessions map[acp.SessionId]*session
}

// Serve is described at acp.Serve.
func Serve(ctx context.Context, t *task.Task, opts runner.Options, in io.Reader, out, diagnostics io.Writer) error {
	if t.Workspace.Repo != "" {
		return &runner.UsageError{
			Message: "workspace.repo can't be served: the client names the workspace",
			Hint:    "remove it, and open a checkout in the client",
		}
	}
	opts.Workspace = "." // until a session names its own
	if err := runner.Ready(t, opts); err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s := &server{ctx: ctx, task: *t, opts: opts, diagnostics: diagnostics, sessions: map[acp.SessionId]*session{}}
	// These two are about the task's own prompt, and the client's may be a mere question.
	if t.SkipIf != nil {
		s.task.SkipIf = nil
		s.logf("skip_if doesn't apply to a client's prompts")
	}
	if t.Expect == "changes" {
		s.task.Expect = "any"
		s.logf("expect: changes doesn't apply to a client's prompts")
	}

	wire := newTransport(out)
	s.conn = acp.NewAgentSideConnection(s, wire, wire.filtered)
	s.conn.SetLogger(slog.New(slog.DiscardHandler))
	go func() {
		wire.read(in)
		stop(reason.Cancelled.End("the client closed the connection"))
	}()
	select {
	case <-ctx.Done():
	case <-s.conn.Done(): // the library gives up on a flood of notifications
		_ = wire.filtered.Close()
		s.logf("the client sends faster than its messages can be handled")
		stop(reason.Cancelled.End("the connection to the client broke"))
	}
	wire.close()
	return nil
}

// logf writes a line for whoever reads the client's log.
func (s *server) logf(format string, args ...any) {
	_, _ = fmt.Fprintln(s.diagnostics, report.Plain("agentrun: "+fmt.Sprintf(format, args...)))
}

func invalid(format string, args ...any) error {
	return acp.NewRequestError(codeInvalidParams, fmt.Sprintf(format, args...), nil)
}

func (s *server) Initialize(context.Context, acp.InitializeRequest) (acp.InitializeResponse, error) {
	return acp.InitializeResponse{
		ProtocolVersion: acp.ProtocolVersionNumber,
		AgentInfo:       &acp.Implementation{Name: "agentrun", Title: new(s.task.Name), Version: s.opts.Version},
		AuthMethods:     []acp.AuthMethod{},
		AgentCapabilities: acp.AgentCapabilities{
			LoadSession:        true,
			PromptCapabilities: acp.PromptCapabilities{Image: true, EmbeddedContext: true},
			SessionCapabilities: acp.SessionCapabilities{
				Resume: &acp.SessionResumeCapabilities{}, Close: &acp.SessionCloseCapabilities{},
			},
		},
	}, nil
}

// newSession takes a request to load, which has all that the other ways of opening a session have.
func (s *server) newSession(asked acp.LoadSessionRequest) (*session, error) {
	if len(asked.AdditionalDirectories)+len(asked.ConfigOptions) > 0 || asked.SystemPrompt != nil {
		return nil, invalid("the task alone sets the folders, the system prompt and the first options of a session")
	}
	if !filepath.IsAbs(asked.Cwd) {
		return nil, invalid("cwd must be an absolute path, and is %q", asked.Cwd)
	}
	root, err := runner.Folder(asked.Cwd)
	if err != nil {
		return nil, invalid("%v", err)
	}
	c := &session{server: s, id: asked.SessionId, cwd: asked.Cwd, root: root, warned: map[string]bool{}}
	c.model = s.models()[0]
	c.open, c.close = context.WithCancel(context.Background())
	// Editors offer their servers to every agent, so refusing the session would make it useless.
	for _, server := range asked.McpServers {
		var named struct{ Name string }
		data, _ := json.Marshal(server)
		_ = json.Unmarshal(data, &named)
		warning := fmt.Sprintf("the client's MCP server %q is not used: only those under mcp in the task are", named.Name)
		c.warnings = append(c.warnings, warning)
		s.logf("%s", warning)
	}
	return c, nil
}

func (s *server) NewSession(_ context.Context, request acp.NewSessionRequest) (acp.NewSessionResponse, error) {
	c, err := s.newSession(acp.LoadSessionRequest{
		SessionId: acp.SessionId(runlog.NewID()), Cwd: request.Cwd, McpServers: request.McpServers,
		AdditionalDirectories: request.AdditionalDirectories,
		ConfigOptions:         request.ConfigOptions, SystemPrompt: request.SystemPrompt,
	})
	if err != nil {
		return acp.NewSessionResponse{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions[c.id] = c
	return acp.NewSessionResponse{SessionId: c.id, ConfigOptions: c.options()}, nil
}

func (s *server) LoadSession(_ context.Context, request acp.LoadSessionRequest) (acp.LoadSessionResponse, error) {
	options, err := s.reopen(request, true)
	return acp.LoadSessionResponse{ConfigOptions: options}, err
}

func (s *server) ResumeSession(_ context.Context, request acp.ResumeSessionRequest) (acp.ResumeSessionResponse, error) {
	options, err := s.reopen(acp.LoadSessionRequest(request), false)
	return acp.ResumeSessionResponse{ConfigOptions: options}, err
}

// reopen makes a session of an earlier run of this task, which may have been started from the command line.
func (s *server) reopen(asked acp.LoadSessionRequest, replay bool) ([]acp.SessionConfigOption, error) {
	c, err := s.newSession(asked)
	if err != nil {
		return nil, err
	}
	known, _ := s.session(c.id)
	stored, err := load(c.id)
	switch {
	case err != nil && known != nil && known.root == c.root: // it has had no prompt yet
		return known.options(), nil
	case err != nil:
		return nil, err
	}
	if err := s.checkReopenable(stored, c.root); err != nil {
		return nil, err
	}
	c.dir = stored.Dir
	view := c.newView(true)
	for _, e := range stored.Events {
		c.follow(e)
		if replay {
			view.show(e)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions[c.id] = c
	return c.options(), nil
}

func load(id acp.SessionId) (*runlog.Run, error) {
	dir, err := runlog.Find(filepath.Join(statedir.Runs(), string(id)), "")
	if name := string(id); err != nil || filepath.Base(name) != name || !filepath.IsLocal(name) || name == "." {
		return nil, acp.NewRequestError(codeNotFound, fmt.Sprintf("there is no session %q", id), nil)
	}
	stored, err := runlog.Load(dir)
	if err != nil {
		return nil, acp.NewRequestError(codeInternal, err.Error(), nil)
	}
	return stored, nil
}

// checkReopenable refuses a run that is still going, or belongs to another task or folder.
func (s *server) checkReopenable(stored *runlog.Run, root string) error {
	started := stored.Started()
	var theirs task.Task
	_ = json.Unmarshal(started.Task, &theirs) // if it can't be read, it is not this task
	switch {
	case runlog.Live(stored.Dir):
		return invalid("the session is still working on a prompt")
	case started.Workspace != root:
		return invalid("the session works in %s, not in %s", started.Workspace, root)
	case theirs.File != s.task.File:
		return invalid("the session is of the task %s, not of %s", cmp.Or(theirs.File, started.Name), s.task.File)
	case started.Isolated != s.task.Workspace.Isolate:
		return invalid("the session began with workspace.isolate set to %t", started.Isolated)
	}
	return nil
}

func (s *server) session(id acp.SessionId) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.sessions[id]; c != nil {
		return c, nil
	}
	return nil, acp.NewRequestError(codeNotFound, fmt.Sprintf("there is no open session %q", id), nil)
}

func (s *server) Prompt(ctx context.Context, request acp.PromptRequest) (acp.PromptResponse, error) {
	c, err := s.session(request.SessionId)
	if err != nil {
		return acp.PromptResponse{}, err
	}
	return c.prompt(ctx, request.Prompt)
}

// Cancel has nothing left to do: the library has ended the prompt's context.
func (s *server) Cancel(context.Context, acp.CancelNotification) error { return nil }

func (s *server) CloseSession(_ context.Context, request acp.CloseSessionRequest) (acp.CloseSessionResponse, error) {
	c, err := s.session(request.SessionId)
	if err != nil {
		return acp.CloseSessionResponse{}, err
	}
	s.mu.Lock()
	delete(s.sessions, c.id)
	s.mu.Unlock()
	c.close()
	c.turn.Lock() // this waits until the run has written its artifacts
	defer c.turn.Unlock()
	return acp.CloseSessionResponse{}, nil
}

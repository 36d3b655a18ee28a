package lsp

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"agentrun/internal/event"
	"agentrun/tools/workspace"
)

// maxFailures is how often a server may crash, hang or fail to start in a run.
const maxFailures = 3

// timeouts says how long to wait for a server.
type timeouts struct {
	call  time.Duration // for a whole tool call, start-up included
	busy  time.Duration // for a piece of work that it reports, such as indexing
	echo  time.Duration // for an answer that takes no thought
	push  time.Duration // for the first diagnostics, if they can't be asked for
	quiet time.Duration // for more of those, since they come in stages
}

var defaultTimeouts = timeouts{
	call: 2 * time.Minute, busy: time.Minute, echo: 5 * time.Second, push: 15 * time.Second, quiet: time.Second,
}

// client is one server, across its restarts.
type client struct {
	Server
	w        *workspace.Workspace
	timeouts timeouts
	alive    context.Context // ends at close
	end      context.CancelFunc

	lock        chan struct{} // a lock on the rest, which a waiter can give up on
	session     *session
	failures    int
	lastFailure error
}

func newClient(w *workspace.Workspace, server Server) *client {
	c := &client{Server: server, w: w, timeouts: defaultTimeouts, lock: make(chan struct{}, 1)}
	c.alive, c.end = context.WithCancel(context.Background())
	return c
}

// use runs ask alone with a running server. If ctx ends or time runs out, the
// server is killed: nothing else frees a write to one that has stopped reading.
func (c *client) use(ctx context.Context, ask func(context.Context, *session) error) error {
	select {
	case c.lock <- struct{}{}:
		defer func() { <-c.lock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if c.session != nil && c.session.dead() {
		_ = c.fail(errors.New("exited")) // this call can still succeed
	}
	if c.alive.Err() != nil {
		return fmt.Errorf("the language server %q has been shut down", c.Name)
	}
	if c.failures >= maxFailures {
		return fmt.Errorf("gave up on the language server after %d failures, so use grep and edit_file instead. The last: %w",
			maxFailures, c.lastFailure)
	}

	call, cancel := context.WithTimeout(ctx, c.timeouts.call)
	defer cancel()
	defer context.AfterFunc(c.alive, cancel)()
	if c.session == nil {
		if err := c.spawn(ctx); err != nil {
			return err
		}
	}
	s := c.session
	cancelKill := context.AfterFunc(call, s.kill)
	err := s.initialize(call)
	if err == nil {
		err = ask(call, s)
	}
	cancelKill()

	switch {
	case err == nil, endsRun(err):
		return err
	case ctx.Err() != nil:
		s.kill()
		c.session = nil
		return ctx.Err()
	case call.Err() != nil:
		return c.fail(fmt.Errorf("did not answer within %s", c.timeouts.call))
	case !s.initialized:
		return c.fail(c.startProblem(err))
	case errors.Is(err, errGone):
		return c.fail(errors.New("exited during the call"))
	}
	return err
}

func endsRun(err error) bool {
	_, ok := errors.AsType[*event.Ending](err)
	return ok
}

func (c *client) spawn(ctx context.Context) error {
	if len(c.Command) == 0 {
		return c.fail(errors.New("has no command"))
	}
	process, err := c.w.Serve(ctx, workspace.Server{Argv: c.Command, ReadOnly: true})
	switch {
	case err == nil:
		c.session = newSession(c, process)
		return nil
	case endsRun(err), ctx.Err() != nil:
		return err
	}
	return c.fail(c.startProblem(err))
}

func (c *client) startProblem(err error) error {
	program := c.Command[0]
	if strings.Contains(program, "/") && !filepath.IsAbs(program) {
		program = filepath.Join(c.w.Root(), program)
	}
	if _, missing := exec.LookPath(program); missing != nil {
		return fmt.Errorf("did not start: the program %s was not found. "+
			"Install it, for instance in setup, or correct lsp.%s.command", c.Command[0], c.Name)
	}
	return fmt.Errorf("did not start: %w", err)
}

// fail ends the session, so that the next call starts another.
func (c *client) fail(what error) error {
	err := fmt.Errorf("the language server %q %w", c.Name, what)
	if s := c.session; s != nil {
		s.kill()
		if stderr := s.process.Stderr(); stderr != "" {
			err = fmt.Errorf("%w; its stderr ends:\n%s", err, stderr)
		}
	}
	c.session, c.lastFailure = nil, err
	c.failures++
	return err
}

func (c *client) close() {
	c.end()
	c.lock <- struct{}{}
	defer func() { <-c.lock }()
	if c.session != nil {
		c.session.shutDown()
		c.session = nil
	}
}

package workspace

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"agentrun/internal/excerpt"
	"agentrun/internal/reason"
	"agentrun/sandbox"
)

// stderrTail is how much of a server's stderr is kept, to explain its end.
const stderrTail = 4 << 10

// Server is a long-lived program that speaks on its stdin and stdout.
type Server struct {
	Argv, Env []string
	Bare      bool // outside the sandbox
	ReadOnly  bool // it can't write the workspace, where nobody would judge it
	Network   sandbox.Network
	Write     []string // folders that it alone may write

	guard bool // it is an agent: it shares the model's git state, and what it changes in .git is put back
}

// Process is a running Server.
type Process struct {
	Stdin  io.WriteCloser
	Stdout io.ReadCloser

	process *sandbox.Process
	stderr  excerpt.Tail
	done    chan struct{}
	result  sandbox.Result
	err     error
}

// Serve starts the server in the workspace. It lives until Stop, not until ctx ends.
func (w *Workspace) Serve(ctx context.Context, server Server) (*Process, error) {
	if w.cfg.Sandbox == nil {
		return nil, errors.New("this task runs no commands")
	}
	hidden, err := w.Hidden(ctx)
	if err != nil {
		return nil, environmentError(ctx, reason.ScanFailed, err)
	}
	theirStdin, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirStdin.Close()
	stdout, theirStdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	defer theirStdout.Close()

	p := &Process{Stdin: stdin, Stdout: stdout, stderr: excerpt.Tail{Limit: stderrTail}, done: make(chan struct{})}
	stderr := w.Masker().Writer(&p.stderr)
	p.process, err = w.cfg.Sandbox.Start(context.WithoutCancel(ctx), sandbox.Command{
		Argv: server.Argv, Dir: w.cfg.Root, Env: server.Env, Network: server.Network,
		Hide: hidden, Bare: server.Bare, ReadOnlyWorkspace: server.ReadOnly,
		Write: server.Write, Guard: server.guard, FromModel: server.guard, Keep: w.cfg.Tracker.TakenDir(),
		Stdin: theirStdin, Stdout: theirStdout, Stderr: stderr,
	})
	if err != nil {
		return nil, errors.Join(err, stdin.Close(), stdout.Close())
	}
	go func() {
		defer close(p.done)
		p.result, p.err = p.process.Wait()
		if p.err != nil && !errors.Is(p.err, context.Canceled) {
			_, _ = io.WriteString(stderr, "\n"+p.err.Error())
		}
		_ = stderr.Close()
	}()
	return p, nil
}

// Done is closed once the server and its descendants are gone.
func (p *Process) Done() <-chan struct{} { return p.done }

// ExitCode returns how the server ended, once Done is closed.
func (p *Process) ExitCode() int { return p.result.ExitCode }

// Stderr returns the end of what the server has written there, masked.
func (p *Process) Stderr() string {
	text, _ := p.stderr.Text()
	return strings.TrimSpace(text)
}

// Stop kills the server, and waits for its end.
func (p *Process) Stop() {
	_ = p.Stdin.Close()
	p.process.Stop()
	<-p.done
	_ = p.Stdout.Close()
}

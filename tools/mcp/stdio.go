package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentrun/internal/xtime"
	"agentrun/tools/workspace"
)

var errTooLarge = fmt.Errorf("it sent a message of more than %d MiB", maxMessage>>20)

// stdioConnection is a server's process, outside the sandbox but supervised.
type stdioConnection struct {
	process  *workspace.Process
	lines    *bufio.Scanner
	tasks    *taskTools
	pending  bytes.Buffer
	ended    atomic.Bool // its stdout has
	overflow atomic.Bool
}

func (c *client) startProcess(ctx context.Context, tasks *taskTools) (connection, error) {
	if len(c.Command) == 0 {
		return nil, errors.New("it has neither a command nor a url")
	}
	process, err := c.w.Serve(ctx, workspace.Server{Argv: c.Command, Env: c.Env, Bare: true})
	if err != nil {
		return nil, err
	}
	l := &stdioConnection{process: process, tasks: tasks, lines: bufio.NewScanner(process.Stdout)}
	l.lines.Buffer(nil, maxMessage)
	return l, nil
}

func (l *stdioConnection) transport() sdk.Transport {
	return &sdk.IOTransport{Reader: io.NopCloser(l), Writer: l.process.Stdin, MaxLineLength: -1}
}

// Read passes on the protocol's lines alone. Many servers also print banners
// and logs to stdout, and the SDK would end the session at the first.
func (l *stdioConnection) Read(p []byte) (int, error) {
	for l.pending.Len() == 0 {
		if !l.lines.Scan() {
			l.overflow.Store(errors.Is(l.lines.Err(), bufio.ErrTooLong))
			l.ended.Store(true)
			return 0, io.EOF
		}
		if line := bytes.TrimSpace(l.lines.Bytes()); bytes.Contains(line, []byte(`"jsonrpc"`)) && json.Valid(line) {
			l.tasks.learn(line)
			fmt.Fprintf(&l.pending, "%s\n", line)
		}
	}
	return l.pending.Read(p)
}

func (l *stdioConnection) explain(err error) (gone bool, worded error) {
	if _, answered := errors.AsType[*jsonrpc.Error](err); answered {
		return false, err
	}
	if _, silent := errors.AsType[timeoutError](err); !silent {
		// A broken pipe is seen before the exit that broke it, and before the last of stderr.
		gone = xtime.ClosesWithin(l.process.Done(), exitGrace) || l.ended.Load()
	}
	if l.overflow.Load() {
		err = errTooLarge
	} else if gone {
		err = errors.New("it exited or closed its output")
	}
	if stderr := l.process.Stderr(); stderr != "" {
		err = fmt.Errorf("%w; its stderr ends:\n%s", err, stderr)
	}
	return gone, err
}

func (l *stdioConnection) shutDown(ctx context.Context) {
	_ = l.process.Stdin.Close() // the protocol's way to ask it to exit
	select {
	case <-l.process.Done():
	case <-ctx.Done():
	}
	l.process.Stop()
}

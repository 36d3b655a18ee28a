package mcp

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// maxMessage is the most that a server may send at once.
	maxMessage = 16 << 20
	// exitGrace is how long a server gets to end by itself.
	exitGrace = 300 * time.Millisecond
)

// connection carries one session, over a process's pipes or over HTTP.
type connection interface {
	transport() sdk.Transport
	// explain words err with what the connection knows, such as the server's stderr.
	// gone means that no other request can succeed.
	explain(err error) (gone bool, worded error)
	// shutDown ends the connection, after giving the server until ctx ends to go by itself.
	shutDown(ctx context.Context)
}

type session struct {
	rpc      *sdk.ClientSession
	conn     connection
	tasks    taskTools
	lost     atomic.Bool
	unlisted atomic.Bool // the SDK has dropped its copy of the list
	closing  sync.Once
}

func (c *client) open(ctx context.Context, version string) (*session, error) {
	s := &session{}
	var err error
	if c.URL != "" {
		s.conn, err = newHTTPConnection(c.URL, c.Headers, &s.tasks)
	} else {
		s.conn, err = c.startProcess(ctx, &s.tasks)
	}
	if err != nil && ctx.Err() != nil {
		return nil, timeoutError{ctx.Err()}
	} else if err != nil {
		return nil, err
	}
	peer := sdk.NewClient(identity(), &sdk.ClientOptions{
		Capabilities: &sdk.ClientCapabilities{}, // no roots, sampling or elicitation
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) {
			s.unlisted.Store(true)
			c.stale.Store(true)
		},
	})
	s.rpc, err = request(ctx, s, func() (*sdk.ClientSession, error) {
		return peer.Connect(ctx, s.conn.transport(), &sdk.ClientSessionOptions{ProtocolVersion: version})
	})
	if err != nil {
		now, cancel := context.WithCancel(ctx)
		cancel()
		s.conn.shutDown(now)
		return nil, err
	}
	go func() {
		_ = s.rpc.Wait() // the next request learns the reason
		s.lost.Store(true)
	}()
	return s, nil
}

func identity() *sdk.Implementation {
	self := &sdk.Implementation{Name: "agentrun", Version: "devel"}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		self.Version = build.Main.Version
	}
	return self
}

func (s *session) close() {
	s.closing.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), exitGrace)
		defer cancel()
		_, _ = abandonOnCancel(ctx, func() (struct{}, error) { return struct{}{}, s.rpc.Close() })
		s.conn.shutDown(ctx)
	})
}

// request runs one exchange of the session, and words its failure.
func request[T any](ctx context.Context, s *session, exchange func() (T, error)) (T, error) {
	answer, err := abandonOnCancel(ctx, exchange)
	if err == nil {
		return answer, nil
	}
	if ctx.Err() != nil {
		err = timeoutError{ctx.Err()}
	}
	gone, worded := s.conn.explain(err)
	if gone || errors.Is(err, sdk.ErrConnectionClosed) {
		s.lost.Store(true)
	}
	return answer, worded
}

// timeoutError is the context's error, as people would say it.
type timeoutError struct{ error }

func (timeoutError) Error() string   { return "it did not answer in time" }
func (s timeoutError) Unwrap() error { return s.error }

// abandonOnCancel returns when ctx ends even if f does not. The SDK ignores the context
// while it writes to a full pipe or opens an event stream; shutting the connection down frees it.
func abandonOnCancel[T any](ctx context.Context, f func() (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := f()
		done <- outcome{value, err}
	}()
	select {
	case o := <-done:
		return o.value, o.err
	case <-ctx.Done():
		var zero T
		return zero, ctx.Err()
	}
}

package serve

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/coder/acp-go-sdk"

	"agentrun/internal/xtime"
	"agentrun/runner/acp/internal/lines"
)

// transport stands between the library and the client. It answers the lines that
// the library would drop, sees every request answered before the process exits,
// and keeps a client that has stopped reading from holding up the end.
type transport struct {
	stuck    chan struct{}  // closed when a full queue is no longer waited for
	filtered *io.PipeReader // for the library
	pass     *io.PipeWriter
	queue    chan []byte // nil marks the end
	sent     chan struct{}

	mu         sync.Mutex
	closed     bool
	unanswered sync.WaitGroup
}

func newTransport(out io.Writer) *transport {
	t := &transport{stuck: make(chan struct{}), queue: make(chan []byte, 1024), sent: make(chan struct{})}
	t.filtered, t.pass = io.Pipe()
	go func() {
		defer close(t.sent)
		for line := <-t.queue; line != nil; line = <-t.queue {
			_, _ = out.Write(line) // a client that is gone closes our input too
		}
	}()
	return t
}

func (t *transport) read(in io.Reader) {
	for message, err := range lines.Read(in) {
		switch {
		case errors.Is(err, lines.ErrTooLong):
			t.reject(message.ID, acp.NewInvalidRequest(err.Error()))
		case err != nil && json.Valid(message.Line):
			t.reject(nil, acp.NewInvalidRequest(err.Error()))
		case err != nil:
			t.reject(nil, acp.NewParseError(err.Error()))
		case !t.track(message):
			return
		default:
			if _, err := t.pass.Write(message.Line); err != nil && message.IsRequest() {
				t.unanswered.Done()
			}
		}
	}
}

// track counts a request as unanswered. It reports false once the transport is closed.
func (t *transport) track(message lines.Message) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.closed && message.IsRequest() {
		t.unanswered.Add(1)
	}
	return !t.closed
}

func (t *transport) reject(id *json.RawMessage, failure *acp.RequestError) {
	line, _ := json.Marshal(struct {
		Version string            `json:"jsonrpc"`
		ID      *json.RawMessage  `json:"id"`
		Error   *acp.RequestError `json:"error"`
	}{"2.0", id, failure})
	t.send(append(line, '\n'))
}

// Write takes one whole message from the library. We make no requests, so one with an id is an answer.
func (t *transport) Write(line []byte) (int, error) {
	t.send(bytes.Clone(line))
	if bytes.HasPrefix(line, []byte(`{"jsonrpc":"2.0","id":`)) {
		t.unanswered.Done()
	}
	return len(line), nil
}

// send waits for a slow client, but once the server is ending not for long.
func (t *transport) send(line []byte) {
	select {
	case t.queue <- line:
		return
	default:
	}
	select {
	case t.queue <- line:
	case <-t.stuck:
	}
}

// close returns when all requests are answered, and so all runs have ended.
func (t *transport) close() {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	patience := time.AfterFunc(time.Second, func() { close(t.stuck) })
	defer patience.Stop()
	t.unanswered.Wait()
	_ = t.pass.Close()
	t.send(nil)
	xtime.ClosesWithin(t.sent, time.Second)
}

package wire

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"time"

	"agentrun/agent/model"
	"agentrun/internal/diag"
	"agentrun/internal/login"
)

const (
	// keepAliveFactor is how many idle timeouts a server may fill with keep-alives alone.
	keepAliveFactor = 3
	usageGrace      = 5 * time.Second       // for the usage that follows a finish marker
	drainGrace      = 50 * time.Millisecond // for the end of the body, so that the connection is reused
	maxErrorBytes   = 64 << 10
)

var errIdle = errors.New("idle timeout")

// Endpoint is where requests go.
type Endpoint struct {
	URL         *url.URL // the base, to which a format adds its path
	Header      http.Header
	HTTP        *http.Client
	IdleTimeout time.Duration
	Secrets     []string // kept out of error messages, should a server echo them
	AuthHint    string

	// Credentials, if set, has the credentials that expire, and Sign puts one on a request.
	Credentials *login.Cache
	Sign        func(req *http.Request, body []byte, credential *login.Credential) error
	// Frames, if set, reads a stream that is binary.
	Frames func(*bufio.Reader) Events
	// Advise, if set, may correct a failure's class and hint.
	Advise func(*model.Error)
}

// Exchange is one request and its response, under the idle timeout.
type Exchange struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	endpoint *Endpoint
	path     string // "" until Post is called

	credential *login.Credential // nil unless the endpoint has Credentials

	watchdog *time.Timer
	deadline time.Time // for the next piece of the reply, whatever else arrives
	finished bool
	response io.ReadCloser
	hangsUp  bool // the server will close the connection, though it says keep-alive
}

func newExchange(ctx context.Context, endpoint *Endpoint, credential *login.Credential) *Exchange {
	x := &Exchange{endpoint: endpoint, credential: credential}
	x.ctx, x.cancel = context.WithCancelCause(ctx)
	x.watchdog = time.AfterFunc(endpoint.IdleTimeout, func() { x.cancel(errIdle) })
	x.progress(false)
	return x
}

// progress notes that the reply grew.
func (x *Exchange) progress(finished bool) {
	limit := max(x.endpoint.IdleTimeout, keepAliveFactor*x.endpoint.IdleTimeout) // The product may overflow.
	x.finished = finished
	if finished {
		limit = usageGrace
	}
	x.deadline = time.Now().Add(limit)
}

// Read reads the response. The watchdog runs only here, so a slow consumer is not taken for a slow server.
func (x *Exchange) Read(p []byte) (int, error) {
	wait := min(x.endpoint.IdleTimeout, time.Until(x.deadline))
	if wait <= 0 {
		x.cancel(errIdle)
		return 0, errIdle
	}
	x.watchdog.Reset(wait)
	defer x.watchdog.Stop()
	return x.response.Read(p)
}

func (x *Exchange) close() {
	if x.response != nil {
		if x.finished {
			x.deadline = time.Now().Add(drainGrace)
			_, _ = io.CopyN(io.Discard, x, maxErrorBytes)
		}
		x.response.Close()
	}
	if x.hangsUp { // The next request would otherwise reuse the closing connection, and fail.
		x.endpoint.HTTP.CloseIdleConnections()
	}
	x.watchdog.Stop()
	x.cancel(nil)
}

// Posted reports whether Post has been called.
func (x *Exchange) Posted() bool { return x.path != "" }

// Post sends a body to a path under the endpoint.
func (x *Exchange) Post(path string, body []byte) (Events, error) {
	target := x.endpoint.URL.JoinPath(path)
	x.path = target.Path
	req, err := http.NewRequestWithContext(x.ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{
		"Content-Type": {"application/json"}, "Accept": {"text/event-stream"}, "User-Agent": {"agentrun"},
	}
	maps.Copy(req.Header, x.endpoint.Header)
	req.Host = req.Header.Get("Host")
	if x.credential != nil {
		if err := x.endpoint.Sign(req, body, x.credential); err != nil {
			return nil, err
		}
	}
	began := time.Now()
	resp, err := x.endpoint.HTTP.Do(req) //nolint:bodyclose // by x.close
	diag.Request(x.ctx, req, resp, err, began)
	if err != nil {
		return nil, err
	}
	x.response, x.hangsUp = resp.Body, resp.Header.Get("Server") == "llama.cpp"

	stream := bufio.NewReaderSize(x, 16<<10)
	if resp.StatusCode/100 == 2 {
		if x.credential != nil {
			x.credential.Accepted.Store(true)
		}
		// A frame begins with its length, whose first byte is zero.
		if first, _ := stream.Peek(1); x.endpoint.Frames != nil && string(first) == "\x00" {
			return x.endpoint.Frames(stream), nil
		}
		if !isDocument(stream) {
			return ReadEvents(stream), nil
		}
	}
	answer, _ := io.ReadAll(io.LimitReader(stream, maxErrorBytes)) // the status says enough if this fails
	return nil, &Failure{Status: resp.StatusCode, Header: resp.Header, Body: answer}
}

// isDocument tells JSON and HTML from an event stream, whose Content-Type not every server gets right.
func isDocument(stream *bufio.Reader) bool {
	for n := 1; n <= stream.Size(); n++ {
		start, err := stream.Peek(n)
		if err != nil {
			return false
		}
		if c := start[n-1]; c > ' ' {
			return c == '{' || c == '[' || c == '<'
		}
	}
	return false
}

package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const maxRedirects = 5

// httpConnection is a streamable HTTP endpoint.
type httpConnection struct {
	endpoint *url.URL
	headers  map[string]string
	base     *http.Transport
	tasks    *taskTools
	alive    context.Context // ends every request when the connection is shut down
	end      context.CancelFunc
}

func newHTTPConnection(endpoint string, headers map[string]string, tasks *taskTools) (connection, error) {
	u, err := url.Parse(endpoint)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("its url is not an http or https address")
	}
	base := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true}
	l := &httpConnection{endpoint: u, headers: headers, tasks: tasks, base: base}
	l.alive, l.end = context.WithCancel(context.Background())
	return l, nil
}

func (l *httpConnection) transport() sdk.Transport {
	return &sdk.StreamableClientTransport{
		Endpoint:     l.endpoint.String(),
		HTTPClient:   &http.Client{Transport: l, CheckRedirect: l.checkRedirect},
		MaxRetries:   2, // of resuming a broken stream, never of a call
		MaxEventSize: maxMessage,
	}
}

// checkRedirect keeps the headers, the session's id and the arguments with the
// one origin that the task names.
func (l *httpConnection) checkRedirect(next *http.Request, via []*http.Request) error {
	if next.URL.Scheme != l.endpoint.Scheme || !strings.EqualFold(next.URL.Host, l.endpoint.Host) {
		return fmt.Errorf("it redirects to %s://%s, and a redirect to another host, port or scheme is not followed",
			next.URL.Scheme, next.URL.Host)
	}
	if len(via) > maxRedirects {
		return fmt.Errorf("it redirects more than %d times", maxRedirects)
	}
	return nil
}

// RoundTrip adds the task's headers, and bounds the reply in size and lifetime.
func (l *httpConnection) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(req.Context())
	unwatch := context.AfterFunc(l.alive, cancel)
	release := func() { unwatch(); cancel() }
	req = req.Clone(ctx)
	for name, value := range l.headers {
		req.Header.Set(name, value)
	}
	resp, err := l.base.RoundTrip(req)
	if err != nil {
		release()
		return nil, err
	}
	stream := resp.StatusCode == http.StatusOK && strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream")
	if !stream {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxMessage)
	}
	resp.Body = &body{ReadCloser: resp.Body, stream: stream, release: release, tasks: l.tasks}
	return resp, nil
}

// body is a reply on its way to the SDK. It shows each message to tasks first.
type body struct {
	io.ReadCloser
	stream  bool // of server-sent events, and not a single message
	release func()
	tasks   *taskTools

	line, message []byte // as far as they have been read
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	for piece := range bytes.Lines(p[:n]) {
		b.line = append(b.line, piece...)
		if piece[len(piece)-1] == '\n' {
			b.endLine()
		}
	}
	if err != nil {
		b.endLine()
		b.tasks.learn(b.message)
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		err = errTooLarge
	}
	return n, err
}

func (b *body) endLine() {
	if data, isData := bytes.CutPrefix(b.line, []byte("data:")); isData || !b.stream {
		b.message = append(b.message, data...)
	} else if len(bytes.TrimSpace(b.line)) == 0 { // an empty line ends an event
		b.tasks.learn(b.message)
		b.message = nil
	}
	b.line = nil
}

func (b *body) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}

// explain leaves out the URL, whose path or query often holds a token.
func (l *httpConnection) explain(err error) (gone bool, worded error) {
	gone = errors.Is(err, sdk.ErrSessionMissing)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	} else if path := l.endpoint.RequestURI(); len(path) > 1 && strings.Contains(err.Error(), path) {
		err = errors.New(strings.ReplaceAll(err.Error(), path, ""))
	}
	return gone, err
}

func (l *httpConnection) shutDown(context.Context) {
	l.end()
	l.base.CloseIdleConnections()
}

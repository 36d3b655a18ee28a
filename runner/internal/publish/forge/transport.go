package forge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"agentrun/internal/diag"
	"agentrun/internal/xtime"
)

const (
	maxRateLimitWait  = 5 * time.Minute // a longer one is better spent outside the job
	maxRateLimitWaits = 5               // for one request
	maxSilence        = 5 * time.Minute // a server may think long before it sends a large pack
	maxRedirects      = 5
)

var errSilent = fmt.Errorf("the server was silent for %s", maxSilence)

// NewClient returns the client for a forge's API and its git server. It waits out rate limits, telling
// notify of each, and turns every failure into an error that Explain and Transient understand.
func NewClient(notify func(string)) *http.Client {
	return &http.Client{Transport: transport{notify}, CheckRedirect: checkRedirect}
}

// checkRedirect follows a repository that was renamed, but never takes the token to another server.
func checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	elsewhere := next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host
	if elsewhere || next.Method != first.Method || len(via) > maxRedirects {
		return &statusError{
			request: describe(first), status: next.Response.StatusCode,
			message: "it redirects to " + next.URL.Scheme + "://" + next.URL.Host + next.URL.Path,
		}
	}
	return nil
}

type transport struct{ notify func(string) }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	for waits := 0; ; waits++ {
		response, err := send(request)
		if err != nil || response.StatusCode < http.StatusBadRequest {
			return response, err
		}
		failure := readFailure(request, response)
		if !failure.rateLimited || failure.wait > maxRateLimitWait || waits == maxRateLimitWaits {
			return nil, failure
		}
		t.notify(fmt.Sprintf("%s limits the rate of requests: waiting %s", request.URL.Host, failure.wait))
		if !xtime.Sleep(request.Context(), failure.wait) {
			return nil, context.Cause(request.Context())
		}
		// A request that met a rate limit was not carried out, so even a POST can be sent again.
		if request.GetBody != nil {
			request = request.Clone(request.Context())
			request.Body, err = request.GetBody()
			if err != nil {
				return nil, err
			}
		}
	}
}

// send makes one request, and gives up on a server that has gone silent.
func send(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	body := &watchedBody{cancel: cancel, timer: time.AfterFunc(maxSilence, func() { cancel(errSilent) })}
	began := time.Now()
	response, err := http.DefaultTransport.RoundTrip(request.WithContext(ctx))
	diag.Request(ctx, request, response, err, began)
	if err != nil {
		body.stop()
		return nil, &networkError{err}
	}
	body.ReadCloser, response.Body, response.Request = response.Body, body, request
	return response, nil
}

type watchedBody struct {
	io.ReadCloser
	timer  *time.Timer
	cancel context.CancelCauseFunc
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(maxSilence)
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = &networkError{err}
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.stop()
	return b.ReadCloser.Close()
}

func (b *watchedBody) stop() {
	b.timer.Stop()
	b.cancel(nil)
}

func describe(request *http.Request) string { return request.Method + " " + request.URL.EscapedPath() }

func readFailure(request *http.Request, response *http.Response) *statusError {
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the status alone will do
	failure := &statusError{request: describe(request), status: response.StatusCode, message: messageOf(body)}
	failure.wait, failure.rateLimited = rateLimit(response.StatusCode, response.Header, failure.message, time.Now())
	return failure
}

// rateLimit reports whether a reply is a rate limit, and how long the server wants to be left alone.
func rateLimit(status int, header http.Header, message string, now time.Time) (wait time.Duration, limited bool) {
	after := header.Get("Retry-After")
	spent := header.Get("X-RateLimit-Remaining") == "0" || header.Get("RateLimit-Remaining") == "0"
	limited = status == http.StatusTooManyRequests ||
		status == http.StatusForbidden && (after != "" || spent || strings.Contains(strings.ToLower(message), "rate limit"))
	if served, err := http.ParseTime(header.Get("Date")); err == nil {
		now = served // the clocks may differ
	}
	if seconds, err := strconv.ParseUint(after, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second, limited
	}
	if date, err := http.ParseTime(after); err == nil {
		return max(date.Sub(now), time.Second), limited
	}
	for _, name := range []string{"X-RateLimit-Reset", "RateLimit-Reset"} {
		if reset, err := strconv.ParseInt(header.Get(name), 10, 64); err == nil && spent {
			return max(time.Unix(reset, 0).Sub(now), time.Second), limited
		}
	}
	if limited {
		return time.Minute, true // what GitHub asks for when it names no time
	}
	return 0, false
}

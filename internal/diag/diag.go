// Package diag writes the diagnostics of --debug. The logger travels in the context, and without one
// a call costs a look-up and no allocation.
package diag

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/rs/zerolog"

	"agentrun/internal/secret"
)

// loggerKey is not zerolog's own key, under which a host program may keep a logger that masks nothing.
type loggerKey struct{}

// With sends the context's diagnostics to w, as masked lines of JSON that name the run. A nil w changes nothing.
func With(ctx context.Context, w io.Writer, mask *secret.Masker, runID string) context.Context {
	if w == nil {
		return ctx
	}
	logger := zerolog.New(zerolog.SyncWriter(maskedLines{w, mask}))
	// The value is a function, since a Logger inside an interface makes the linker keep all of zerolog.
	return context.WithValue(ctx, loggerKey{}, func() *zerolog.Event {
		line := logger.Debug().Str("time", time.Now().Format(time.RFC3339Nano))
		if runID != "" {
			line.Str("run", runID)
		}
		return line
	})
}

// maskedLines relies on zerolog to write a whole line at a time.
type maskedLines struct {
	out  io.Writer
	mask *secret.Masker
}

func (m maskedLines) Write(line []byte) (int, error) {
	_, _ = io.WriteString(m.out, m.mask.JSON(string(line))) // zerolog would report a failure on stderr, at every line
	return len(line), nil
}

// Log begins a line. If diagnostics are off it returns nil, whose methods do nothing.
func Log(ctx context.Context) *zerolog.Event {
	if begin, on := ctx.Value(loggerKey{}).(func() *zerolog.Event); on {
		return begin()
	}
	return nil
}

// Phase logs that a phase begins, and returns the function that logs how long it took.
func Phase(ctx context.Context, name string) (end func()) {
	line := Log(ctx)
	if line == nil {
		return func() {}
	}
	line.Str("phase", name).Msg("begin")
	began := time.Now()
	return func() { Log(ctx).Str("phase", name).Int64("duration_ms", time.Since(began).Milliseconds()).Msg("end") }
}

// Request logs how a request was answered: with a status, or else with err. It leaves out the URL's user and
// query, and the headers, since a key may stand in any of them.
func Request(ctx context.Context, req *http.Request, resp *http.Response, err error, began time.Time) {
	line := Log(ctx)
	if line == nil {
		return
	}
	line.Str("method", req.Method).Str("host", req.URL.Host).Str("path", req.URL.Path).Int64("bytes", req.ContentLength)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // the wrapper quotes the whole URL
	}
	if resp != nil {
		line.Int("status", resp.StatusCode)
	}
	line.Err(err).Int64("duration_ms", time.Since(began).Milliseconds()).Msg("http")
}

package wire

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"testing"
	"testing/synctest"
	"time"
)

// ticker is a server that sends one piece a minute, for ever, on synctest's clock.
type ticker struct {
	piece string
	ctx   context.Context
}

func (s ticker) RoundTrip(req *http.Request) (*http.Response, error) {
	s.ctx = req.Context()
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(s)}, nil
}

func (s ticker) Read(p []byte) (int, error) {
	select {
	case <-time.After(time.Minute):
		return copy(p, s.piece), nil
	case <-s.ctx.Done():
		return 0, s.ctx.Err()
	}
}

func TestIdleTimeoutCountsFromProgress(t *testing.T) {
	const idle = 130 * time.Second
	for _, tc := range []struct {
		piece              string
		progress, finished int // how many events count as progress; which of them is the finish marker
		want               time.Duration
	}{
		{piece: ": ping\n\n", want: keepAliveFactor * idle},
		{piece: "data: {}\n\n", want: keepAliveFactor * idle},
		{piece: "data: {}\n\n", progress: 20, want: 20*time.Minute + keepAliveFactor*idle},
		{piece: "data: {}\n\n", progress: 2, finished: 2, want: 2*time.Minute + usageGrace},
	} {
		t.Run(fmt.Sprint(tc), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				endpoint := &Endpoint{URL: &url.URL{Scheme: "http", Host: "localhost"}, HTTP: &http.Client{Transport: ticker{piece: tc.piece}}, IdleTimeout: idle}
				x, began := newExchange(t.Context(), endpoint, nil), time.Now()
				defer x.close()
				next, err := x.Post("/", nil)
				for n := 1; err == nil; n++ {
					if _, err = next(); err == nil && n <= tc.progress {
						x.progress(n == tc.finished)
					}
				}
				if took := time.Since(began); took != tc.want {
					t.Errorf("gave up after %v (%v), want %v", took, err, tc.want)
				}
			})
		})
	}
}

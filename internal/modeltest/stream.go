package modeltest

import (
	"cmp"
	"io"
	"net/http"
	"time"
)

// stream is one response.
type stream struct {
	w      http.ResponseWriter
	gone   <-chan struct{}
	items  []object // Responses: the output so far
	framed bool     // Bedrock
}

func (s *stream) play(f format, req Request, reply Reply) {
	if reply.Delay > 0 && !s.wait(time.After(reply.Delay)) {
		return
	}
	for name, value := range reply.Headers {
		s.w.Header().Set(name, value)
	}
	if reply.Status != 0 || reply.Body != "" {
		status := cmp.Or(reply.Status, http.StatusOK)
		if reply.Body == "" && status != http.StatusOK {
			reply.Body = encode(f.failure(status, http.StatusText(status)))
		}
		s.w.WriteHeader(status)
		s.write(reply.Body)
		return
	}
	if reply.hasContent() || !reply.Drop && !reply.Hang {
		s.w.Header().Set("Content-Type", "text/event-stream")
		if s.framed {
			s.w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
		}
		f.content(s, req, reply)
		s.flush()
	}
	switch {
	case reply.Drop:
		panic(http.ErrAbortHandler)
	case reply.Hang, reply.Stall:
		s.wait(nil)
	case reply.KeepAlive:
		for s.wait(time.After(5 * time.Millisecond)) {
			f.ping(s)
			s.flush()
		}
	case reply.Error != "":
		f.fail(s, reply.Error)
	case !reply.Cut:
		f.finish(s, req, reply)
	}
}

// wait reports whether the time came before the client or the server went.
func (s *stream) wait(until <-chan time.Time) bool {
	select {
	case <-until:
		return true
	case <-s.gone:
		return false
	}
}

// A client that has left is no fault of the server's, so these ignore errors.
func (s *stream) write(text string) { _, _ = io.WriteString(s.w, text) }
func (s *stream) flush()            { _ = http.NewResponseController(s.w).Flush() }

func (s *stream) data(value object) { s.write("data: " + encode(value) + "\n\n") }

func (s *stream) event(name string, value object) {
	value["type"] = name
	if s.framed {
		s.write(chunk(value))
		return
	}
	s.write("event: " + name + "\n")
	s.data(value)
}

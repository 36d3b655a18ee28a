// Package modeltest is a model server for tests. It speaks Chat Completions,
// Responses and Messages on loopback, also as Bedrock and Vertex do, and rejects what the real services reject.
// It shares no code with the clients that it tests.
package modeltest

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Key is a dummy key, long enough to be masked.
const Key = "dummy-key-0123456789abcdef"

// Options set up a Server. A request that is rejected uses up no reply.
type Options struct {
	Replies []Reply             // played in order; when they run out, the answer is a 400
	Func    func(Request) Reply // in place of Replies; may be called concurrently

	// Authorize may refuse a request's credentials, with a status other than 0.
	Authorize func(Request) (status int, message string)

	Key      string // the only key accepted; "" accepts any, or none
	Window   int    // a Request with more Tokens gets the format's overflow error
	NoImages bool   // images are rejected
	Dialect  string // adds a provider's rules to Chat Completions: openai, google, mistral, deepseek, groq, openrouter
	NoRecord bool   // Requests stays empty
	TLS      *tls.Config

	// Unchecked accepts any request without parsing it, so that a benchmark times its client alone.
	// Of the fields that come from the body, a Request then has only Body.
	Unchecked bool
}

// Server is a running model server.
type Server struct {
	URL string // for base_url: it ends in /v1

	options Options
	http    *httptest.Server
	cancel  context.CancelFunc // ends every request

	mu           sync.Mutex
	count        int
	next, played int
	requests     []Request
	faults       []error
	reasoned     map[string][]string // by a conversation's digest: the reasoning of each reply to it, once one had any
}

// format is one API's rules and spelling.
type format interface {
	parse(req *Request) error
	key(http.Header) string
	failure(status int, message string) object
	overflow(tokens, window int) object
	content(s *stream, req Request, reply Reply)
	finish(s *stream, req Request, reply Reply)
	fail(s *stream, message string)
	ping(s *stream)
}

// New starts a server that plays the replies. See Serve.
func New(t testing.TB, replies ...Reply) *Server {
	t.Helper()
	return Serve(t, Options{Replies: replies})
}

// Serve starts a server for the length of a test, which fails if a client sent a malformed request.
func Serve(t testing.TB, options Options) *Server {
	t.Helper()
	s := Start(options)
	t.Cleanup(func() {
		s.Close()
		if err := s.Err(); err != nil {
			t.Errorf("the model server rejected: %v", err)
		}
	})
	return s
}

// Start starts a server, which the caller must Close.
func Start(options Options) *Server {
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{options: options, cancel: cancel, reasoned: map[string][]string{}}
	s.http = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	s.http.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	s.http.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) // failed handshakes are under test
	if options.TLS != nil {
		s.http.TLS, s.http.EnableHTTP2 = options.TLS, true
		s.http.StartTLS()
	} else {
		s.http.Start()
	}
	s.URL = s.http.URL + "/v1"
	return s
}

// Close stops the server, and ends any stalled response.
func (s *Server) Close() {
	s.cancel()
	s.http.Close()
}

// Count returns how many requests have arrived.
func (s *Server) Count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.count
}

// Requests returns the requests so far, rejected ones included.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Err reports the malformed requests. A wrong key, an overflow or an image under NoImages is not one.
func (s *Server) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.faults...)
}

// CheckPrefixes returns an error unless each request Extends the one before.
// With subagents or compaction, pick the requests and call Extends yourself.
func (s *Server) CheckPrefixes() error {
	requests := s.Requests()
	if len(requests) < 2 {
		return fmt.Errorf("there are %d recorded requests, and so no prefixes to compare", len(requests))
	}
	for i := 1; i < len(requests); i++ {
		if err := requests[i].Extends(requests[i-1]); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	req := Request{URL: r.URL.RequestURI(), Header: r.Header}
	req.Header.Set("Host", r.Host)
	f := cloudFormat(r)
	switch path := r.URL.Path; {
	case f != nil:
		req.Format = Messages
	case strings.HasSuffix(path, "/chat/completions"):
		req.Format, f = Chat, chatFormat{dialect: s.options.Dialect}
	case strings.HasSuffix(path, "/v1/responses"):
		req.Format, f = Responses, responsesFormat{}
	case strings.HasSuffix(path, "/v1/messages"):
		req.Format, f = Messages, messagesFormat{}
	}
	if f == nil || r.Method != http.MethodPost {
		http.NotFound(w, r)
		return
	}
	var err error
	req.Body, err = io.ReadAll(r.Body)
	if err != nil {
		return
	}
	req.Tokens = len(req.Body) / 4

	reply := s.checkRequest(f, &req)
	if req.Rejected == "" {
		reply = s.choose(f, req)
	}
	out := &stream{w: w, gone: r.Context().Done(), framed: bedrockPath.MatchString(req.URL)}
	out.play(f, req, reply.filled(req))
}

// checkRequest numbers, checks and records a request. If it sets Rejected, it returns the answer.
func (s *Server) checkRequest(f format, req *Request) Reply {
	var fault error
	if !s.options.Unchecked {
		fault = f.parse(req)
		if fault == nil {
			fault = req.checkCalls()
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count++
	req.Number = s.count
	if fault == nil {
		fault = s.checkReasoningKept(req)
	}

	status, body := http.StatusBadRequest, object(nil)
	refusal, why := 0, ""
	if s.options.Authorize != nil {
		refusal, why = s.options.Authorize(*req)
	}
	switch o := s.options; {
	case refusal != 0:
		status, req.Rejected = refusal, why
	case o.Key != "" && f.key(req.Header) != o.Key:
		status, req.Rejected = http.StatusUnauthorized, "the API key is wrong"
	case fault != nil:
		req.Rejected = fault.Error()
		s.faults = append(s.faults, fmt.Errorf("request %d (%s): %w", req.Number, req.Format, fault))
	case o.NoImages && slices.ContainsFunc(req.Messages, func(m Message) bool { return m.Images > 0 }):
		req.Rejected = "this model does not support image input"
	case o.Window > 0 && req.Tokens > o.Window:
		req.Rejected, body = "overflow", f.overflow(req.Tokens, o.Window)
	}
	if !s.options.NoRecord {
		s.requests = append(s.requests, *req)
	}
	if req.Rejected == "" {
		return Reply{}
	}
	if body == nil {
		body = f.failure(status, req.Rejected)
	}
	return Reply{Status: status, Body: encode(body)}
}

// checkReasoningKept wants the last reply's calls back with their reasoning,
// unless what came before has changed, as it does in a compaction.
func (s *Server) checkReasoningKept(req *Request) error {
	for _, m := range slices.Backward(req.Messages) {
		if m.Role != "assistant" {
			continue
		}
		given := s.reasoned[req.lastReply]
		kept := func(reasoning string) bool { return strings.HasPrefix(m.Reasoning, reasoning) } // more follows a pause
		if len(m.Calls) > 0 && len(given) > 0 && !slices.ContainsFunc(given, kept) {
			return errors.New("the reasoning of the last reply was dropped or changed")
		}
		break
	}
	return nil
}

func (s *Server) choose(f format, req Request) Reply {
	var reply Reply
	if s.options.Func != nil {
		reply = s.options.Func(req)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.options.Func == nil {
		if s.next == len(s.options.Replies) {
			message := fmt.Sprintf("modeltest has no reply left for request %d", req.Number)
			return Reply{Status: http.StatusBadRequest, Body: encode(f.failure(http.StatusBadRequest, message))}
		}
		reply = s.options.Replies[s.next]
		s.played++
		if !reply.Sticky && s.played >= reply.Times {
			s.next, s.played = s.next+1, 0
		}
	}
	if s.options.Unchecked {
		return reply
	}
	if key := req.sign(""); reply.Reasoning != "" || s.reasoned[key] != nil {
		if req.Format != Chat || !rejectsReasoning(s.options.Dialect) || s.options.Dialect == "mistral" {
			s.reasoned[key] = append(s.reasoned[key], reply.Reasoning)
		}
	}
	return reply
}

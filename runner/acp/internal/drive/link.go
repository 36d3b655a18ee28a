package drive

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/acp-go-sdk"

	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/internal/xtime"
	"agentrun/runner"
	"agentrun/runner/acp/internal/lines"
	"agentrun/tools/workspace"
)

const (
	defaultIdle = 10 * time.Minute

	// For one turn:
	maxNoise    = 100 // lines that are no messages, such as a banner
	maxRequests = 20_000
	maxTraffic  = 256 << 20

	codeAuthRequired = -32000
)

// link is the connection to one process of the agent.
type link struct {
	job     runner.Assignment
	process *workspace.Process
	visit   *workspace.Visit // nil if the agent may do nothing
	log     *transcript
	conn    *acp.Connection

	ctx     context.Context
	fail    context.CancelCauseFunc
	gone    chan struct{}   // its stdout has ended
	stopped <-chan struct{} // the run has ended

	awaited    atomic.Int64              // our requests that have no answer yet
	lastActive atomic.Pointer[time.Time] // when it last sent or was sent something
	waiting    atomic.Int64              // its requests that wait for a command of ours
	listening  atomic.Bool               // the prompt is sent, so updates no longer replay a loaded session

	// missingIsEmpty is for Gemini CLI, which reads a file before it creates it, and gives up at any error.
	missingIsEmpty atomic.Bool

	mu        sync.Mutex
	busy      sync.WaitGroup // what we are doing for it
	noise     string         // its first line that was no message
	refusals  []string
	terminals map[string]*terminal
}

func connect(ctx context.Context, process *workspace.Process, visit *workspace.Visit, log *transcript) *link {
	l := &link{
		job: log.job, process: process, visit: visit, log: log,
		gone: make(chan struct{}), stopped: ctx.Done(), terminals: map[string]*terminal{},
	}
	l.ctx, l.fail = context.WithCancelCause(ctx)
	filtered, pass := io.Pipe()
	l.conn = acp.NewConnection(l.handle, process.Stdin, filtered)
	l.conn.SetLogger(slog.New(slog.DiscardHandler)) // it would print what the agent wrote, unmasked
	// The library must not see the end before it has handed over the last answer.
	context.AfterFunc(l.ctx, func() { _ = pass.Close() })
	go l.read(pass)
	return l
}

// read takes updates itself, so that a fast agent has to wait for the log. The rest goes to the library.
func (l *link) read(library io.Writer) {
	defer close(l.gone)
	noise, requests, traffic := 0, 0, 0
	for message, err := range lines.Read(l.process.Stdout) {
		traffic += len(message.Line)
		if message.IsRequest() {
			requests++
		}
		switch {
		case !l.enter(): // it is only drained, so that it can exit
			continue
		case errors.Is(err, lines.ErrTooLong):
			l.fail(floodError("%v", err))
		case traffic > maxTraffic || requests > maxRequests:
			l.fail(floodError("it sent over %d MiB or %d requests in one turn", maxTraffic>>20, maxRequests))
		case err == nil && message.ID == nil:
			err = l.notified(message)
		case err == nil:
			if message.IsResponse() {
				l.awaited.Add(-1)
			}
			_, _ = library.Write(message.Line)
		}
		if err == nil {
			l.touch()
		} else if first := l.keepNoise(message.Line); noise == maxNoise {
			l.fail(protocolError("it wrote over %d lines that are no valid messages, first %q", maxNoise, first))
		} else {
			noise++
		}
		l.busy.Done()
	}
}

func (l *link) notified(message lines.Message) error {
	if message.Method != acp.ClientMethodSessionUpdate || !l.listening.Load() {
		return nil
	}
	err := l.log.update(l.ctx, message.Params)
	if ending, ok := errors.AsType[*event.Ending](err); ok {
		l.fail(ending)
		return nil
	}
	return err
}

// keepNoise returns the first line that was no message, which may be this one.
func (l *link) keepNoise(line []byte) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.noise == "" && line != nil {
		l.noise = clip(l.job.Outputs.Clean(string(line)), 200)
	}
	return l.noise
}

func floodError(format string, args ...any) *event.Ending {
	return reason.AgentOutput.End("the agent's output has no end: "+format, args...)
}

// touch restarts the idle clock.
func (l *link) touch() { l.lastActive.Store(new(time.Now())) }

// enter reports whether the agent is still being served. If so, call busy.Done afterwards.
func (l *link) enter() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return false
	}
	l.busy.Add(1)
	return true
}

// hangUp stops all that we do for the agent, and waits up to grace for it to exit.
// It returns what had broken the link, if anything had.
func (l *link) hangUp(grace time.Duration) (failure error) {
	l.mu.Lock() // so that nothing more enters
	failure = context.Cause(l.ctx)
	_ = l.process.Stdin.Close()
	l.fail(nil)
	l.mu.Unlock()
	l.busy.Wait()
	select {
	case <-l.process.Done():
	case <-l.stopped:
	case <-time.After(grace):
	}
	return failure
}

// call makes a request. Whatever goes wrong, its error is an *event.Ending or the context's.
func call[Reply, Request any](l *link, method string, request Request) (reply Reply, err error) {
	type answer struct {
		result json.RawMessage
		err    error
	}
	answered := make(chan answer, 1)
	l.awaited.Store(1)
	l.touch()
	go func() { // even sending blocks, if the agent doesn't read
		result, err := acp.SendRequest[json.RawMessage](l.conn, l.ctx, method, request)
		answered <- answer{result, err}
	}()

	limit := cmp.Or(l.job.IdleTimeout, defaultIdle)
	for gone := l.gone; ; {
		select {
		case a := <-answered:
			if l.ctx.Err() != nil {
				return reply, context.Cause(l.ctx)
			} else if a.err != nil {
				return reply, l.rejected(method, a.err)
			}
			if err := json.Unmarshal(a.result, &reply); err != nil && len(a.result) > 0 {
				return reply, protocolError("its answer to %s can't be read: %v", method, err)
			}
			return reply, nil
		case <-l.ctx.Done():
			return reply, context.Cause(l.ctx)
		case <-gone:
			gone = nil // an answer that came before the end may still be on its way
			if l.awaited.Load() > 0 {
				l.fail(l.crashed(method))
			}
		case <-time.After(limit - l.silence()):
			if l.silence() >= limit {
				l.fail(reason.AgentIdle.End(
					"the agent said nothing for %s during %s%s", limit, method, l.otherOutput()).
					WithHint("check that agent.network lets it reach its provider, or raise agent.idle_timeout"))
			}
		}
	}
}

func (l *link) silence() time.Duration {
	if l.waiting.Load() > 0 {
		return 0
	}
	return time.Since(*l.lastActive.Load())
}

func (l *link) rejected(method string, err error) error {
	if l.awaited.Load() > 0 { // the request could not be sent
		return l.crashed(method)
	}
	failure, ok := errors.AsType[*acp.RequestError](err)
	if !ok {
		return protocolError("%v", err)
	}
	text := clip(l.job.Outputs.Clean(failure.Message+" "+string(failure.Data)), 2000)
	if failure.Code == codeAuthRequired {
		return reason.AgentAuth.End("the agent wants a login: %s", text).
			WithHint("its home folder is empty, so name the variable that holds its key in agent.pass_env")
	}
	return reason.AgentError.End("the agent answered %s with an error: %s", method, text)
}

func (l *link) crashed(method string) *event.Ending {
	if !xtime.ClosesWithin(l.process.Done(), time.Second) {
		return reason.AgentCrashed.End("the agent hung up during %s%s", method, l.otherOutput())
	}
	if method == acp.AgentMethodInitialize && l.process.ExitCode() == 0 {
		return protocolError("it exited without an answer to %s%s", method, l.otherOutput())
	}
	return reason.AgentCrashed.End(
		"the agent exited with status %d during %s%s", l.process.ExitCode(), method, l.otherOutput())
}

// otherOutput is what the agent wrote beside the protocol, to end a sentence with.
func (l *link) otherOutput() (words string) {
	if noise := l.keepNoise(nil); noise != "" {
		words = "\nits stdout, which is no valid message: " + noise
	}
	if stderr := l.process.Stderr(); stderr != "" {
		words += "\nits stderr: " + stderr
	}
	return words
}

package event

import (
	"context"
	"fmt"
)

// Sink receives events, from any goroutine. The log gives them Seq and Time.
type Sink func(Event)

// scope says where events go and whom they belong to. It travels in the
// context, as a tracing span does, so that the lower floors need not know
// which thread or call they serve.
type scope struct {
	sink                 Sink
	thread, callID, tool string
}

type scopeKey struct{}

func scopeOf(ctx context.Context) scope {
	s, _ := ctx.Value(scopeKey{}).(scope)
	return s
}

// WithSink sends the context's events to sink.
func WithSink(ctx context.Context, sink Sink) context.Context {
	s := scopeOf(ctx)
	s.sink = sink
	return context.WithValue(ctx, scopeKey{}, s)
}

// WithThread marks the context's events as a subagent's.
func WithThread(ctx context.Context, thread string) context.Context {
	return context.WithValue(ctx, scopeKey{}, scope{sink: scopeOf(ctx).sink, thread: thread})
}

// WithCall marks the context's events as part of a tool call or, with an empty
// id, of a phase of the run.
func WithCall(ctx context.Context, id, tool string) context.Context {
	s := scopeOf(ctx)
	s.callID, s.tool = id, tool
	return context.WithValue(ctx, scopeKey{}, s)
}

// New returns data as an event of the context's thread and call.
func New(ctx context.Context, data Data) Event {
	s := scopeOf(ctx)
	return Event{Thread: s.thread, CallID: s.callID, Tool: s.tool, Data: data}
}

// Emit sends data to the context's sink, if it has one. It works after cancellation too.
func Emit(ctx context.Context, data Data) {
	if sink := scopeOf(ctx).sink; sink != nil {
		sink(New(ctx, data))
	}
}

// Warn emits a Warning.
func Warn(ctx context.Context, format string, args ...any) {
	Emit(ctx, &Warning{Message: fmt.Sprintf(format, args...)})
}

package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"agentrun/internal/event"
	"agentrun/internal/reason"
)

// signalGrace is how long after a signal further ones are ignored, so that the artifacts get written.
const signalGrace = 5 * time.Second

// interruptible returns a context that a signal ends, with the ending as its cause.
func interruptible(parent context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(parent)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// A reader that goes away, as head does, must not kill the run.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	go func() {
		select {
		case received := <-signals:
			switch received {
			case syscall.SIGINT:
				cancel(reason.SIGINT.End("stopped by SIGINT"))
			case syscall.SIGHUP:
				cancel(reason.SIGTERM.End("stopped by SIGHUP"))
			default:
				cancel(reason.SIGTERM.End("stopped by SIGTERM"))
			}
			time.AfterFunc(signalGrace, func() { signal.Stop(signals) })
		case <-ctx.Done():
		}
	}()
	return ctx
}

// signalExit returns the exit code of the signal that has ended ctx, or nil if none has.
func signalExit(ctx context.Context) error {
	if signalled, ok := errors.AsType[*event.Ending](context.Cause(ctx)); ok {
		return exit(signalled.ExitCode())
	}
	return nil
}

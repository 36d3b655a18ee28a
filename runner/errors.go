package runner

import (
	"errors"
	"runtime/debug"

	"agentrun/internal/diskspace"
	"agentrun/internal/event"
)

// UsageError is a mistake in what a command was given.
type UsageError struct {
	Message, Hint string
}

func (e *UsageError) Error() string { return e.Message }

// trouble names a failure of the machine.
func trouble(code string, err error) *event.Ending {
	if ending, ok := errors.AsType[*event.Ending](err); ok {
		return ending
	}
	if diskspace.Exhausted(err) {
		return diskspace.Ending(err)
	}
	return event.End(event.EnvironmentError, code, "%v", err)
}

// guarded turns a panic into an ending, so that even a bug leaves the artifacts.
func guarded(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = event.End(event.EnvironmentError, "internal_error", "agentrun crashed: %v\n%s", cause, debug.Stack())
		}
	}()
	return work()
}

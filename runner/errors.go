package runner

import (
	"runtime/debug"

	"agentrun/internal/reason"
)

// UsageError is a mistake in what a command was given.
type UsageError struct {
	Message, Hint string
}

func (e *UsageError) Error() string { return e.Message }

func usageError(message, hint string) error { return &UsageError{Message: message, Hint: hint} }

// catchPanic turns a panic into an ending, so that even a bug leaves the artifacts.
func catchPanic(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = reason.InternalError.End("agentrun crashed: %v\n%s", cause, debug.Stack())
		}
	}()
	return work()
}

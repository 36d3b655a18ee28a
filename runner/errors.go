package runner

import (
	"errors"
	"runtime/debug"

	"agentrun/internal/event"
	"agentrun/internal/reason"
)

// UsageError is a mistake in what a command was given.
type UsageError struct {
	Message, Hint string
}

func (e *UsageError) Error() string { return e.Message }

func usageError(message, hint string) error { return &UsageError{Message: message, Hint: hint} }

// ResultOf describes an error of Run, or of any other command, as a result.
// A mistake of the user's has the exit code 2, and neither a status nor a reason code.
func ResultOf(err error) event.Result {
	result := event.Result{Version: event.Version, ExitCode: 2, Reason: err.Error()}
	if ending, ok := errors.AsType[*event.Ending](err); ok {
		result.Status, result.ExitCode = ending.Status, ending.ExitCode()
		result.ReasonCode, result.Hint = ending.Code, ending.Hint
	} else if mistake, ok := errors.AsType[*UsageError](err); ok {
		result.Hint = mistake.Hint
	}
	return result
}

// catchPanic turns a panic into an ending, so that even a bug leaves the artifacts.
func catchPanic(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = reason.InternalError.End("agentrun crashed: %v\n%s", cause, debug.Stack())
		}
	}()
	return work()
}

// Package failure describes the errors of commands that have no run to report them.
package failure

import (
	"errors"

	"agentrun/internal/event"
	"agentrun/runner"
)

// Result describes an error of runner.Run, or of any other command, as a result.
// A mistake of the user's has the exit code 2, and neither a status nor a reason code.
func Result(err error) event.Result {
	result := event.Result{Version: event.Version, ExitCode: 2, Reason: err.Error()}
	if ending, ok := errors.AsType[*event.Ending](err); ok {
		result.Status, result.ExitCode = ending.Status, ending.ExitCode()
		result.ReasonCode, result.Hint = ending.Code, ending.Hint
	} else if mistake, ok := errors.AsType[*runner.UsageError](err); ok {
		result.Hint = mistake.Hint
	}
	return result
}

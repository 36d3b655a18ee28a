// Package failure turns an error of the machine into the ending of a run.
package failure

import (
	"errors"

	"agentrun/internal/diskspace"
	"agentrun/internal/event"
)

// Environment names err with the reason code. An error that is an ending already, or a full disk, keeps its own name.
func Environment(code string, err error) *event.Ending {
	if ending, ok := errors.AsType[*event.Ending](err); ok {
		return ending
	}
	if diskspace.Exhausted(err) {
		return diskspace.Ending(err)
	}
	return event.End(event.EnvironmentError, code, "%v", err)
}

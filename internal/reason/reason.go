// Package reason is the table of reason codes: the stable words that say why a run or a command ended.
package reason

import (
	"errors"
	"fmt"

	"agentrun/internal/diskspace"
	"agentrun/internal/event"
)

// Reason is one row of the table.
type Reason struct {
	Code    string       // result.json's reason_code
	Status  event.Status // which decides the exit code
	Meaning string       // as docs/troubleshooting.md gives it
}

// All lists every Reason.
var All []Reason

// Inlined at each of its hundred calls, define would add some 50 KB to the binary.
//
//go:noinline
func define(code string, status event.Status, meaning string) Reason {
	All = append(All, Reason{code, status, meaning})
	return All[len(All)-1]
}

// End returns the ending for r, with a formatted message.
func (r Reason) End(format string, args ...any) *event.Ending {
	return &event.Ending{Status: r.Status, Code: r.Code, Reason: fmt.Sprintf(format, args...)}
}

// Wrap turns an error of the environment into the ending for r.
// An error that is an ending already keeps its own reason, and a full disk is always DiskFull.
func (r Reason) Wrap(err error) *event.Ending {
	if ending, ok := errors.AsType[*event.Ending](err); ok {
		return ending
	}
	if diskspace.Exhausted(err) {
		return DiskFull.End("the disk is full: %v", err).WithHint("free some space, then resume the run")
	}
	return r.End("%v", err)
}

// Is reports whether err is an ending for r.
func (r Reason) Is(err error) bool {
	ending, ok := errors.AsType[*event.Ending](err)
	return ok && ending != nil && ending.Code == r.Code
}

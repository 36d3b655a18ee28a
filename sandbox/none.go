package sandbox

import (
	"context"

	"agentrun/sandbox/internal/confine"
)

// none confines nothing. It still supervises.
type none struct{}

func (none) name() string                           { return nameNone }
func (none) probe(context.Context, *Sandbox) *Error { return nil }

func (none) abilities() abilities {
	return abilities{neverEnforced: []string{
		"there is no sandbox: commands can read, write and reach whatever the user can",
	}}
}

func (none) start(j *job) (tree, error) { return startSupervised(j, nil, confine.Limits{}) }

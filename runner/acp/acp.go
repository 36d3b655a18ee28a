// Package acp speaks the Agent Client Protocol in both directions. Serve offers
// a task to an editor, and Driver runs someone else's agent within a task.
package acp

import (
	"context"
	"io"

	"agentrun/runner"
	"agentrun/runner/acp/internal/drive"
	"agentrun/runner/acp/internal/serve"
	"agentrun/runner/task"
)

// Driver is for runner.Options.
func Driver() runner.Driver { return drive.Driver{} }

// Serve answers the client on in and out, and writes notes for a person to
// diagnostics. It returns when in or ctx ends, once every run has written its
// artifacts. An error means that the task can't be served.
func Serve(ctx context.Context, t *task.Task, opts runner.Options, in io.Reader, out, diagnostics io.Writer) error {
	return serve.Serve(ctx, t, opts, in, out, diagnostics)
}

package workspace

import (
	"context"
	"errors"
	"io"

	"agentrun/internal/reason"
	"agentrun/sandbox"
)

// Visit is one action in which another agent's process works in the workspace.
//
// That process writes whenever it likes. Were the action settled and begun
// again around its requests, what it wrote in the gap would pass for a person's
// edit. So the requests join the action: each is judged as it comes, and all
// effects are judged once, when the process is gone.
type Visit struct {
	w *Workspace
}

// Host starts the program, and lets work talk to it. Then it kills what is left
// of the program, and judges the effects. work must wait for its own calls on the Visit.
func (w *Workspace) Host(ctx context.Context, program Server, work func(*Visit, *Process) error) (Effects, error) {
	var notes []string
	effects, err := w.runAction(ctx, commandLabel, keepAllowed, func() error {
		program.guard = true
		process, err := w.Serve(ctx, program)
		if err != nil {
			return err
		}
		failure := func() error {
			defer process.Stop()
			return work(&Visit{w}, process)
		}()
		notes = w.report(ctx, process.result, "agent.network")
		if process.err != nil && !errors.Is(process.err, context.Canceled) { // .git may not have been put back
			return environmentError(ctx, reason.SandboxFailed, errors.New(process.Stderr())) // which ends with the error
		}
		return failure
	})
	effects.Notes = append(notes, effects.Notes...)
	return effects, err
}

// Write creates or replaces a file, if the policy allows it.
func (v *Visit) Write(ctx context.Context, path string, content []byte) error {
	e := v.w.newEdit(ctx)
	if err := e.Write(path, content); err != nil {
		return err
	}
	return e.apply()
}

// Shell judges a command as Workspace.Shell does, and returns the function that
// runs it. output gets what it prints, unmasked. It never runs outside the
// sandbox, since the files that it would find there are not judged yet.
func (v *Visit) Shell(
	ctx context.Context, cmd Command, output io.Writer,
) (run func(context.Context) (Outcome, error), err error) {
	if _, err := v.w.permitCommand(ctx, &cmd); err != nil {
		return nil, err
	}
	cmd.Tee = output
	return func(ctx context.Context) (Outcome, error) { return v.w.run(ctx, cmd, sandbox.Command{}) }, nil
}

package checkout

import (
	"context"

	"agentrun/internal/event"
)

// install runs the task's install in a folder that is new to the run. Like setup it comes before the
// baseline, so what it writes is no part of the patch.
func (c *Checkout) install(ctx context.Context) error {
	if len(c.spec.Task.Install) == 0 || WorkedIn(c.spec.Past, c.Root) {
		return nil
	}
	// It is sandboxed, so it needs a workspace that knows what to hide from it.
	early := &Checkout{spec: c.spec, Root: c.Root, Sandbox: c.Sandbox}
	if err := early.open(ctx, early.observe, early.openWorkspace); err != nil {
		return err
	}
	defer early.Close()
	return ExecuteAll(ctx, event.PhaseInstall, c.spec.Task.Install, early.Workspace.Try)
}

// Reinstall runs install again for a run that is resumed in its old folder, since the private caches
// are new. The model's unfinished work may well break it, so a failure is only logged.
func (c *Checkout) Reinstall(ctx context.Context) error {
	if len(c.spec.Task.Install) == 0 || !WorkedIn(c.spec.Past, c.Root) {
		return nil
	}
	// What it installs for the model's unfinished work is no part of the baseline.
	if c.spec.Past.Prompted {
		if err := c.sealIgnored(ctx); err != nil {
			return err
		}
	}
	for _, command := range c.spec.Task.Install {
		if outcome, err := Execute(ctx, event.PhaseInstall, command, c.Try); err != nil || outcome.ExitCode != 0 {
			return err
		}
	}
	return nil
}

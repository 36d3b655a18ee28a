package cli

import (
	"os"
	"runtime/debug"

	"github.com/urfave/cli/v2"

	"agentrun/runner"
)

func applyCommand() *cli.Command {
	return &cli.Command{
		Name: "apply", Usage: "judge a run's patch again under a task's policy, then apply it", ArgsUsage: "RUN --task TASK",
		Description: "For a privileged job. It trusts nothing in the run folder, runs nothing, stages nothing, " +
			"and needs no model, key or variables.",
		Flags: []cli.Flag{
			textFlag("task", "the `TASK` whose policy and limits the patch must keep to"),
			switchFlag("allow-failed", "take the patch of a run that did not succeed"),
			workspaceFlag(), policyFlag(),
		},
		Action: apply,
	}
}

func apply(c *cli.Context) error {
	if c.String("task") == "" {
		return usage("name a copy that you trust, such as the one in this checkout", "apply needs --task")
	}
	t, opts, err := loadTask(c, c.String("task"), rulesOnly)
	if err != nil {
		return err
	}
	dir, err := findRun(c, c.Args().First())
	if err != nil {
		return err
	}
	debug.SetGCPercent(25)          // most of the heap is the patch, which garbage need not match in size
	ctx := interruptible(c.Context) // a signal must not stop it between two files
	applied, err := runner.Apply(ctx, dir, t, c.Bool("allow-failed"), opts)
	if err != nil {
		return err
	}
	for _, change := range applied.Changes {
		say("%s %s", change.Status, oneLine(change.Path))
	}
	if len(applied.Changes) == 0 {
		say("the patch is empty")
	}
	if applied.OtherBase != "" {
		warn(os.Stderr, "%s; the run's checks say nothing of the result", applied.OtherBase)
	}
	for _, change := range applied.Unpatched {
		warn(os.Stderr, "the run's change to %s is not in the patch: %s", change.Path, change.Reason)
	}
	return nil
}

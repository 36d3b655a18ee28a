package cli

import (
	"os"

	"github.com/urfave/cli/v2"

	"agentrun/internal/event"
	"agentrun/runner"
)

func rollbackCommand() *cli.Command {
	return &cli.Command{
		Name: "rollback", Usage: "undo a run's own changes", ArgsUsage: "[RUN]",
		Flags: []cli.Flag{
			textFlag("to", "undo only what came after a `CHECKPOINT` that show lists"),
			workspaceFlag(),
		},
		Action: rollback,
	}
}

func rollback(c *cli.Context) error {
	dir, err := findRun(c, c.Args().First())
	if err != nil {
		return err
	}
	ctx := event.WithSink(interruptible(c.Context), func(e event.Event) {
		if warning, ok := e.Data.(*event.Warning); ok {
			warn(os.Stderr, "%s", warning.Message)
		}
	})
	restored, err := runner.Rollback(ctx, dir, c.String("to"), c.String("C"))
	for _, path := range restored {
		say("restored %s", oneLine(path))
	}
	if len(restored) == 0 && err == nil {
		say("nothing to undo in %s", oneLine(dir))
	}
	return err
}

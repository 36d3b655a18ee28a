package cli

import (
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"agentrun/runner"
)

func runCommand() *cli.Command {
	return &cli.Command{
		Name: "run", Usage: "run a task; the word run may be left out", ArgsUsage: "TASK",
		Flags: slices.Concat(taskFlags(), []cli.Flag{
			&cli.StringFlag{Name: "out", Usage: "write the run folder to `DIR`"},
			&cli.BoolFlag{Name: "isolate", Usage: "work on a copy, and leave the workspace untouched", DisableDefaultText: true},
			&cli.StringFlag{Name: "replay", Usage: "play the replies of a past `RUN` in place of the model"},
		}, outputFlags()),
		Action: reported(run),
	}
}

func run(c *cli.Context) error {
	args, err := arguments(c, 1, 1)
	if err != nil {
		return err
	}
	if c.IsSet("replay") && (c.IsSet("model") || c.IsSet("base-url")) {
		return usage("leave one out", "--replay calls no model, so --model and --base-url would do nothing")
	}
	t, opts, err := loadTask(c, args[0], false)
	if err != nil {
		return err
	}
	return watch(c, opts, func(ctx context.Context, opts runner.Options) (runner.Outcome, error) {
		return runner.Run(ctx, t, opts)
	})
}

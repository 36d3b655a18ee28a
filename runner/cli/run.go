package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"agentrun/internal/event"
	"agentrun/runner"
)

func runCommand() *cli.Command {
	return &cli.Command{
		Name: "run", Usage: "run a task; the word run may be left out", ArgsUsage: "TASK",
		Flags: slices.Concat(taskFlags(), []cli.Flag{
			&cli.StringFlag{Name: "out", Usage: "write the run folder to `DIR`"},
			switchFlag("isolate", "work on a copy, and leave the workspace untouched"),
			&cli.StringFlag{Name: "replay", Usage: "play the replies of a past `RUN` in place of the model"},
			publishFlag(),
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
	// Where things go is settled first: a missing token then costs no run, and nothing that the run does can change it.
	var publisher *runner.Publisher
	if c.Bool("publish") {
		if publisher, err = runner.NewPublisher(t, "", publishOptions(c), opts); err != nil {
			return err
		}
	}
	var ended runner.Outcome
	err = watch(c, opts, func(ctx context.Context, opts runner.Options) (_ runner.Outcome, err error) {
		ended, err = runner.Run(ctx, t, opts)
		return ended, err
	})
	if publisher == nil || ended.Dir == "" || ended.Result.Status == event.Cancelled {
		return err
	}
	return cmp.Or(err, publishAfter(c, publisher, ended))
}

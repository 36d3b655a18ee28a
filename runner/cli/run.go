package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"agentrun/internal/event"
	"agentrun/runner"
	"agentrun/runner/task"
)

func runCommand() *cli.Command {
	return &cli.Command{
		Name: "run", Usage: "run a task; the word run may be left out", ArgsUsage: "TASK",
		Flags: slices.Concat(taskFlags(), []cli.Flag{
			textFlag("out", "write the run folder to `DIR`"),
			isolateFlag(),
			textFlag("replay", "play the replies of a past `RUN` in place of the model"),
			publishFlag(),
		}, outputFlags()),
		Action: run,
	}
}

func run(c *cli.Context) error {
	if c.IsSet("replay") && (c.IsSet("model") || c.IsSet("base-url")) {
		return usage("leave one out", "--replay calls no model, so --model and --base-url would do nothing")
	}
	t, opts, err := loadTask(c, c.Args().First(), task.Options{})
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
	ended, err := watch(c, opts, func(ctx context.Context, opts runner.Options) (runner.Outcome, error) {
		return runner.Run(ctx, t, opts)
	})
	if publisher == nil || ended.Dir == "" || ended.Result.Status == event.Cancelled {
		return err
	}
	return cmp.Or(err, publishAfter(c, publisher, ended))
}

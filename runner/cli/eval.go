package cli

import (
	"slices"

	"github.com/urfave/cli/v2"

	"agentrun/runner/internal/eval"
	"agentrun/runner/internal/score"
	"agentrun/runner/report"
	"agentrun/runner/task"
)

const maxRepeats = 1000

func evalCommand() *cli.Command {
	return &cli.Command{
		Name: "eval", Usage: "compare tasks and models on a suite", ArgsUsage: "TASK... --suite SUITE --out DIR",
		Description: "It runs each task, with each --model, on each item, " +
			"and judges the patch by the item's hidden tests.\n" +
			"Run again, it goes on with the runs that have no score. It exits 0 once all have one, whatever the scores are.",
		Flags: slices.Concat([]cli.Flag{
			textFlag("suite", "read the items from the folder `SUITE`"),
			textFlag("out", "write the run folders and eval.json to `DIR`"),
			&cli.StringSliceFlag{Name: "model", Usage: "run each task with `PROVIDER/NAME`; give it once for each model"},
			textFlag("base-url", "send the models' requests to `URL`"),
			&cli.IntFlag{Name: "repeat", Value: 1, Usage: "run each variant `N` times on each item"},
			switchFlag("controls", "test the suite: score each item's fix.patch and an empty patch, with no model"),
			switchFlag("refresh", "also run again what was scored under a task, or on an item, that has since changed"),
			switchFlag("quiet", "print no progress"),
		}, schedulingFlags(), varFlags(), []cli.Flag{sandboxFlag(), workspaceFlag(), policyFlag(), debugFlag()}),
		Action: runEval,
	}
}

func runEval(c *cli.Context) error {
	cfg, err := evalConfig(c)
	if err != nil {
		return err
	}
	ctx := interruptible(c.Context)
	cfg.Batch.Progress = batchProgress(c)
	runs, err := eval.Run(ctx, cfg)
	waitUnlessCancelled(ctx, func() { cfg.Batch.Progress.Finish(nil) })
	if runs == nil || err != nil {
		return err
	}
	unscored := slices.ContainsFunc(runs, func(run report.Item) bool { return !score.Of(run.Result).Scored() })
	misjudged := cfg.Controls && slices.ContainsFunc(runs, eval.Misjudged)
	waitUnlessCancelled(ctx, func() {
		if len(runs) > 0 { // a shard may have none
			err = showBatch(cfg.Batch.Run.Out, "text")
		}
		if misjudged {
			say("The suite is faulty: each fix.patch must be solved, and no empty patch.")
		}
		if slices.ContainsFunc(runs, func(run report.Item) bool { return run.Stale != "" }) {
			say("Some scores are of a task or an item that has since changed. To run those again, add --refresh.")
		}
		if slices.ContainsFunc(runs, outOfBudget) {
			say("To go on, run it again with a higher --max-cost-usd.")
		} else if unscored {
			say("To go on with the runs that have no score, run it again.")
		}
	})
	if ctx.Err() != nil && unscored {
		return signalExit(ctx)
	} else if unscored || misjudged {
		return exit(1)
	}
	return err
}

func evalConfig(c *cli.Context) (cfg eval.Config, err error) {
	cfg = eval.Config{
		Suite: c.String("suite"), Models: c.StringSlice("model"), Repeat: c.Int("repeat"), Controls: c.Bool("controls"),
	}
	switch {
	case cfg.Suite == "" || c.String("out") == "":
		return cfg, usage("usage: agentrun eval "+c.Command.ArgsUsage, "eval needs --suite and --out")
	case cfg.Repeat < 1 || cfg.Repeat > maxRepeats:
		return cfg, usage("", "--repeat must be from 1 to %d", maxRepeats)
	case cfg.Controls && len(cfg.Models) > 0:
		return cfg, usage("leave one of them out", "--controls runs no model, and --model names one")
	}
	if cfg.Batch, err = schedulingConfig(c); err != nil {
		return cfg, err
	}
	cfg.Batch.Bind.Model = "" // here the flag is a list
	for _, path := range c.Args().Slice() {
		template, err := task.Open(path)
		if err != nil {
			return cfg, err
		}
		cfg.Tasks = append(cfg.Tasks, template)
	}
	return cfg, nil
}

package cli

import (
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/runner"
	"agentrun/runner/batch"
	"agentrun/runner/report"
	"agentrun/runner/task"
)

const maxJobs = 1000

func batchCommand() *cli.Command {
	return &cli.Command{
		Name: "batch", Usage: "run a task for each item of a file, each on its own copy",
		ArgsUsage: "TASK --items FILE --out DIR",
		Description: "Run again, it skips the items that exited 0, resumes those that were stopped, and retries the rest.\n" +
			"It exits 0 if every item did, and otherwise 1.",
		Flags: slices.Concat([]cli.Flag{
			textFlag("items", "read the items from `FILE`: JSON Lines, CSV or YAML rows of an id and the task's variables"),
			textFlag("out", "write the items' run folders and results.jsonl to `DIR`"),
			&cli.StringSliceFlag{Name: "ignore-columns", Usage: "pass over these columns, as `NAME,NAME`"},
			textFlag("format", "with `swebench`, take that benchmark's rows and also write predictions.jsonl"),
			switchFlag("refresh", "also run the items that passed on a base, or under a task, that has since changed"),
			publishFlag(),
			switchFlag("quiet", "print no progress, and a report only if an item fails"),
		}, schedulingFlags(), taskFlags()),
		Action: runBatch,
	}
}

// schedulingFlags are those that batch and eval share.
func schedulingFlags() []cli.Flag {
	return []cli.Flag{
		&cli.IntFlag{Name: "jobs", Value: 4, Usage: "run `N` items at a time"},
		&cli.IntFlag{
			Name: "max-requests", Usage: "send at most `N` model requests at a time, over all items", DefaultText: "no limit",
		},
		&cli.Float64Flag{
			Name: "max-cost-usd", Usage: "stop at `DOLLARS` in all, earlier tries included", DefaultText: "no limit",
		},
		textFlag("shard", "run only part `I/N` of the items, counting from 1"),
	}
}

func batchProgress(c *cli.Context) *report.BatchProgress {
	if c.Bool("quiet") {
		return report.NewBatchProgress(io.Discard, report.ProgressOptions{})
	}
	return report.NewBatchProgress(os.Stderr, progressOptions(c))
}

func runBatch(c *cli.Context) error {
	cfg, err := batchConfig(c)
	if err != nil {
		return err
	}
	ctx := interruptible(c.Context)
	cfg.Progress = batchProgress(c)
	if c.Bool("publish") {
		cfg.Publish = &runner.PublishOptions{Notify: cfg.Progress.Note}
	}

	items, err := batch.Run(ctx, cfg)
	if items == nil {
		waitUnlessCancelled(ctx, func() { cfg.Progress.Finish(nil) })
		return err
	}
	passed := func(item report.Item) bool { return event.Passed(item.Result.Status) }
	failed := slices.DeleteFunc(slices.Clone(items), passed)
	var published []report.Published
	for _, item := range items {
		if cfg.Publish != nil && ctx.Err() == nil {
			published = append(published, item.Published...)
		}
	}
	waitUnlessCancelled(ctx, func() {
		cfg.Progress.Finish(items, batchAdvice(cfg.Run.Out, items, failed)...)
		printPublished(io.Discard, false, published)
		if c.Bool("quiet") && len(failed) > 0 {
			for i := range failed {
				failed[i].Published = nil // their total would pass for the whole batch's
			}
			_ = report.BatchText(os.Stderr, failed)
		}
		if underGitHub() {
			if err := report.BatchGitHub(os.Getenv, os.Stderr, items); err != nil {
				warn(os.Stderr, "%v", err)
			}
		}
	})
	switch {
	case err != nil:
		return err
	case ctx.Err() != nil && (len(failed) > 0 || cfg.Publish != nil):
		return signalExit(ctx)
	case len(failed) > 0:
		return exit(1)
	}
	return publishExit(published)
}

func outOfBudget(item report.Item) bool { return item.Result.ReasonCode == reason.MaxBatchCost.Code }

func batchAdvice(dir string, items, failed []report.Item) []string {
	advice := []string{"results in " + dir + "; agentrun show lists them"}
	if slices.ContainsFunc(items, func(item report.Item) bool { return item.Stale != "" }) {
		advice = append(advice, "to run the stale items again, add --refresh")
	}
	if slices.ContainsFunc(failed, outOfBudget) {
		return append(advice, "to go on, run it again with a higher --max-cost-usd")
	} else if len(failed) > 0 {
		return append(advice, "to go on with the items that didn't pass, run it again")
	}
	return advice
}

// itemFlags reads the flags that choose among an items file's rows and columns.
func itemFlags(c *cli.Context, cfg *batch.Config) (err error) {
	for _, names := range c.StringSlice("ignore-columns") {
		cfg.IgnoreColumns = append(cfg.IgnoreColumns, strings.Split(names, ",")...)
	}
	if c.IsSet("shard") {
		if cfg.Shard, err = batch.ParseShard(c.String("shard")); err != nil {
			return usage("the first of four is 1/4", "--shard %v", err)
		}
	}
	return nil
}

func batchConfig(c *cli.Context) (cfg batch.Config, err error) {
	switch {
	case c.String("items") == "" || c.String("out") == "":
		return cfg, usage("usage: agentrun batch "+c.Command.ArgsUsage, "batch needs --items and --out")
	case c.IsSet("format") && c.String("format") != "swebench":
		return cfg, usage("the only one is swebench; the items file's own format is found by itself", "unknown format %q",
			c.String("format"))
	}
	if cfg, err = schedulingConfig(c); err != nil {
		return cfg, err
	}
	cfg.Items, cfg.SWEBench = c.String("items"), c.IsSet("format")
	cfg.Task, err = task.Open(c.Args().First())
	return cfg, err
}

// schedulingConfig reads the flags that batch and eval share.
func schedulingConfig(c *cli.Context) (cfg batch.Config, err error) {
	cfg = batch.Config{
		Refresh: c.Bool("refresh"), Jobs: c.Int("jobs"), MaxRequests: c.Int("max-requests"),
		MaxCostUSD: c.Float64("max-cost-usd"),
	}
	switch {
	case cfg.Jobs < 1 || cfg.Jobs > maxJobs:
		return cfg, usage("", "--jobs must be from 1 to %d", maxJobs)
	case c.IsSet("max-requests") && cfg.MaxRequests < 1:
		return cfg, usage("leave it out for no limit", "--max-requests must be more than 0")
	case c.IsSet("max-cost-usd") && (cfg.MaxCostUSD <= 0 || math.IsNaN(cfg.MaxCostUSD)):
		return cfg, usage("leave it out for no limit", "--max-cost-usd must be more than 0")
	}
	if err := itemFlags(c, &cfg); err != nil {
		return cfg, err
	}
	cfg.Accept = func(t *task.Task) error {
		switch {
		case t.Agent != nil && (cfg.MaxCostUSD > 0 || cfg.MaxRequests > 0):
			return usage("leave the flag out",
				"cost and requests can't be limited for an agent, whose requests agentrun never sees")
		case cfg.MaxCostUSD > 0:
			return requirePrices(t)
		}
		return nil
	}
	cfg.Bind, cfg.Run, err = readFlags(c, task.Options{})
	return cfg, err
}

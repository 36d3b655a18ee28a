package cli

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"agentrun/agent/model/provider"
	"agentrun/runner"
	"agentrun/runner/task"
)

func resumeCommand() *cli.Command {
	const stored = "the task's"
	return &cli.Command{
		Name: "resume", Usage: "continue a run", ArgsUsage: "[RUN]",
		Flags: slices.Concat([]cli.Flag{
			textFlag("message", "follow up with `TEXT`"),
			textFlag("from", "fork a new run at a `CHECKPOINT` that show lists"),
			textFlag("out", "with --from: write the new run folder to `DIR`"),
			workspaceFlag(), policyFlag(), debugFlag(),
			&cli.IntFlag{Name: "max-steps", Usage: "set limits.steps to `N`", DefaultText: stored},
			&cli.DurationFlag{Name: "max-time", Usage: "set limits.time to `DURATION`", DefaultText: stored},
			&cli.IntFlag{Name: "max-repairs", Usage: "set limits.repairs to `N`", DefaultText: stored},
			&cli.IntFlag{Name: "max-tokens", Usage: "set limits.tokens to `N`", DefaultText: stored},
			&cli.Float64Flag{Name: "max-cost-usd", Usage: "set limits.cost_usd to `DOLLARS`", DefaultText: stored},
			&cli.IntFlag{Name: "max-changed-files", Usage: "set limits.changed_files to `N`", DefaultText: stored},
			&cli.IntFlag{Name: "max-changed-lines", Usage: "set limits.changed_lines to `N`", DefaultText: stored},
		}, overrideFlags(), outputFlags()),
		Action: resume,
	}
}

func resume(c *cli.Context) error {
	dir, err := findRun(c, c.Args().First())
	if err != nil {
		return err
	}
	if c.IsSet("message") && strings.TrimSpace(c.String("message")) == "" {
		return usage("leave it out to go on without one", "--message is empty")
	}
	overrides, opts, err := readFlags(c, task.Options{})
	if err != nil {
		return err
	}
	how := runner.Resumption{Message: c.String("message"), From: c.String("from"), Adjust: func(t *task.Task) error {
		if err := t.Override(overrides); err != nil {
			return err
		}
		return setLimits(c, t)
	}}
	how.UseModel = c.IsSet("model") || c.IsSet("base-url")
	_, err = watch(c, opts, func(ctx context.Context, opts runner.Options) (runner.Outcome, error) {
		return runner.Resume(ctx, dir, how, opts)
	})
	return err
}

func setLimits(c *cli.Context, t *task.Task) error {
	limits := &t.Limits
	err := cmp.Or(
		setLimit(c, "max-steps", c.Int, &limits.Steps),
		setLimit(c, "max-time", c.Duration, &limits.Time.Duration),
		setLimit(c, "max-repairs", c.Int, &limits.Repairs),
		setLimit(c, "max-tokens", c.Int, &limits.Tokens),
		setLimit(c, "max-cost-usd", c.Float64, &limits.CostUSD),
		setLimit(c, "max-changed-files", c.Int, &limits.ChangedFiles),
		setLimit(c, "max-changed-lines", c.Int, &limits.ChangedLines),
	)
	if err != nil {
		return err
	}
	if t.Agent != nil && (limits.Tokens > 0 || limits.CostUSD > 0) {
		return usage("leave the flag out",
			"tokens and cost can't be limited for an agent, whose requests agentrun never sees")
	}
	if limits.CostUSD > 0 {
		return requirePrices(t)
	}
	return nil
}

func setLimit[T ~int | ~int64 | ~float64](c *cli.Context, flag string, get func(string) T, limit *T) error {
	if !c.IsSet(flag) {
		return nil
	}
	*limit = get(flag)
	switch {
	case math.IsInf(float64(*limit), 1):
		return usage("give a large number instead", "--%s must be finite", flag)
	case *limit > 0, *limit == 0 && flag == "max-repairs":
		return nil
	}
	return usage("", "--%s must be more than 0", flag)
}

// requirePrices refuses a budget in dollars that could not be kept.
func requirePrices(t *task.Task) error {
	models := slices.Concat([]task.Model{t.Model}, t.FallbackModels, t.Attempts.Models)
	if t.Compaction.Model != nil {
		models = append(models, *t.Compaction.Model)
	}
	for _, m := range models {
		if !provider.Priced(m.Config()) {
			return usage("give the model a price in the task", "--max-cost-usd can't be enforced: the price of %s is unknown",
				m.ID())
		}
	}
	return nil
}

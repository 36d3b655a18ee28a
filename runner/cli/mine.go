package cli

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"agentrun/internal/spelling"
	"agentrun/runner/internal/eval"
	"agentrun/runner/task"
)

func mineCommand() *cli.Command {
	return &cli.Command{
		Name: "mine", Usage: "turn a repository's past fixes into a suite for eval", ArgsUsage: "TASK --out SUITE",
		Description: "It keeps the commits that change both tests.files and other files, " +
			"and whose tests fail before and pass after.\n" +
			"It needs no model and no key. It exits 1 if it keeps none.",
		Flags: slices.Concat([]cli.Flag{
			textFlag("out", "write the suite to the new folder `SUITE`"),
			&cli.IntFlag{Name: "commits", Value: 200, Usage: "look at the latest `N` commits"},
			&cli.IntFlag{Name: "max", Value: 50, Usage: "stop once `N` are kept"},
			&cli.IntFlag{Name: "repeat", Value: 3, Usage: "run a commit's tests `N` times before and after, to find flaky ones"},
			switchFlag("quiet", "print no progress"),
		}, varFlags(), []cli.Flag{sandboxFlag(), workspaceFlag(), policyFlag(), debugFlag()}),
		Action: mine,
	}
}

func mine(c *cli.Context) error {
	cfg, err := mineConfig(c)
	if err != nil {
		return err
	}
	progress := io.Writer(os.Stderr)
	if c.Bool("quiet") {
		progress = io.Discard
	}
	seen, reasons := 0, map[string]int{}
	show := func(number int, mark string, f eval.Finding, verdict string) {
		fmt.Fprintf(progress, "%d/%d %s %.7s %.60s: %.300s\n", number, cfg.Commits, mark, f.Commit, oneLine(f.Subject),
			oneLine(verdict))
	}
	cfg.Checking = func(f eval.Finding) { show(seen+1, "…", f, "running its tests") }
	cfg.Found = func(f eval.Finding) {
		seen++
		if f.ReasonCode == "" {
			show(seen, "✓", f, "kept")
			return
		}
		reasons[f.ReasonCode]++
		show(seen, "·", f, "dropped, as "+f.Reason)
	}

	ctx := interruptible(c.Context)
	kept, err := eval.Mine(ctx, cfg)
	if seen > 0 {
		say("kept %d of %s in %s", kept, spelling.Count(seen, "commit"), cfg.Run.Out)
	}
	if len(reasons) > 0 {
		var counts []string
		for _, code := range slices.Sorted(maps.Keys(reasons)) {
			counts = append(counts, fmt.Sprint(reasons[code], " ", code))
		}
		say("dropped %s; dropped.jsonl says why", strings.Join(counts, ", "))
	}
	if err == nil && kept == 0 {
		return exit(1)
	}
	return err
}

func mineConfig(c *cli.Context) (cfg eval.MineConfig, err error) {
	if c.String("out") == "" {
		return cfg, usage("usage: agentrun mine "+c.Command.ArgsUsage, "mine needs --out")
	}
	for _, flag := range []string{"commits", "max", "repeat"} {
		if c.Int(flag) < 1 {
			return cfg, usage("", "--%s must be more than 0", flag)
		}
	}
	cfg = eval.MineConfig{Commits: c.Int("commits"), Max: c.Int("max"), Repeat: c.Int("repeat")}
	if cfg.Task, err = task.Open(c.Args().First()); err != nil {
		return cfg, err
	}
	cfg.Bind, cfg.Run, err = readFlags(c, task.Options{})
	return cfg, err
}

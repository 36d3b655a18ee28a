package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"agentrun/internal/reason"
	"agentrun/runner"
	"agentrun/runner/batch"
	"agentrun/runner/report"
	"agentrun/runner/task"
)

func publishCommand() *cli.Command {
	return &cli.Command{
		Name: "publish", ArgsUsage: "RUN --task TASK",
		Usage: "judge a run's patch again, then post it as a pull request, a comment, a review or labels",
		Description: "For a privileged job. It trusts nothing in the run folder, runs nothing, and needs no model.\n" +
			"Run again, it does only what is missing.",
		Flags: slices.Concat([]cli.Flag{
			textFlag("task", "the `TASK` that says where things go, and whose policy the patch must keep to"),
			textFlag("items", "RUN is a batch's folder: publish the items in `FILE`"),
			switchFlag("dry-run", "say what would happen and how each pull request stands"),
			switchFlag("json", "print a line of JSON for each thing published"),
			switchFlag("allow-failed", "open a draft for the patch of a run that did not succeed"),
			textFlag("shard", "with --items: publish only part `I/N` of them"),
			&cli.StringSliceFlag{Name: "ignore-columns", Usage: "with --items: pass over these columns, as `NAME,NAME`"},
			workspaceFlag(), policyFlag(), debugFlag(),
		}, varFlags()),
		Action: publish,
	}
}

func publishFlag() cli.Flag {
	return switchFlag("publish", "then publish, as the task's publish section says")
}

func publishOptions(c *cli.Context) runner.PublishOptions {
	opts := runner.PublishOptions{DryRun: c.Bool("dry-run"), AllowFailed: c.Bool("allow-failed")}
	if !c.Bool("quiet") {
		opts.Notify = func(text string) { fmt.Fprintln(os.Stderr, "agentrun:", oneLine(text)) }
	}
	return opts
}

func publish(c *cli.Context) error {
	if c.String("task") == "" {
		return usage("name a copy that you trust, such as the one in this checkout", "publish needs --task")
	}
	bind, opts, err := readFlags(c, task.Options{Unbound: true, NoPrompt: true, NoModel: true, Publishing: true})
	if err != nil {
		return err
	}
	switch {
	case c.IsSet("items"):
		opts.Out = c.Args().First()
		return publishBatch(c, batch.Config{Bind: bind, Run: opts, Items: c.String("items")})
	case batch.Is(c.Args().First()):
		return usage("name its items file with --items: the folder is not trusted to say where they go",
			"%s holds a batch", c.Args().First())
	case c.IsSet("shard") || c.IsSet("ignore-columns"):
		return usage("leave them out for one run", "--shard and --ignore-columns go with --items")
	}
	t, err := task.Load(c.String("task"), bind)
	if err != nil {
		return err
	}
	publisher, err := runner.NewPublisher(t, "", publishOptions(c), opts)
	if err != nil {
		return err
	}
	dir, err := findRun(c, c.Args().First())
	if err != nil {
		return err
	}
	if pull := t.Publish.PullRequest; pull != nil && pull.Branch == "" && batch.ItemAt(dir) == filepath.Base(dir) {
		return usage("publish the batch's folder with --items; a file with this item alone will do",
			"%s is an item of a batch, which has a branch of its own", c.Args().First())
	}
	outcomes := publisher.Publish(interruptible(c.Context), dir)
	printPublished(os.Stdout, c.Bool("json"), outcomes)
	if !slices.ContainsFunc(outcomes, func(p report.Published) bool { return p.ReasonCode != reason.RunFailed.Code }) {
		return reason.RunFailed.End("nothing is published: %s", outcomes[0].Reason).
			WithHint("publish.comment reports a failure, and --allow-failed opens a draft for its patch")
	}
	return publishExit(outcomes)
}

func publishBatch(c *cli.Context, cfg batch.Config) (err error) {
	if err := itemFlags(c, &cfg); err != nil {
		return err
	}
	if cfg.Task, err = task.Open(c.String("task")); err != nil {
		return err
	}
	if !batch.Is(cfg.Run.Out) {
		return usage("name the folder that batch --out wrote", "%s holds no batch", cfg.Run.Out)
	}
	ctx := interruptible(c.Context)
	var all []report.Published
	cfg.Publish = new(publishOptions(c))
	cfg.Progress = report.NewBatchProgress(os.Stderr, report.ProgressOptions{})
	err = batch.Publish(ctx, cfg, func(outcomes []report.Published) {
		all = append(all, outcomes...)
		printPublished(os.Stdout, c.Bool("json"), outcomes)
	})
	cfg.Progress.Finish(nil)
	if campaign := report.Campaign(all); campaign != "" && !c.Bool("json") {
		say("\n%s", campaign)
	}
	if err != nil {
		return err
	}
	return publishExit(all)
}

// printPublished writes a line for each outcome, and explains those that failed on stderr.
func printPublished(w io.Writer, asJSON bool, outcomes []report.Published) {
	for _, p := range outcomes {
		if asJSON {
			_ = printJSONLines(w, struct {
				Type string `json:"type"` // it may follow a run's events
				report.Published
			}{"published", p})
		} else {
			fmt.Fprintln(w, p.Line())
		}
		if p.ID != "" {
			p.Reason = p.ID + ": " + p.Reason
		}
		if p.ExitCode != 0 {
			printError(&runner.UsageError{Message: p.Reason, Hint: p.Hint})
		}
	}
}

// publishExit is the exit code of the first outcome that failed.
func publishExit(outcomes []report.Published) error {
	for _, p := range outcomes {
		if p.ExitCode != 0 {
			return exit(p.ExitCode)
		}
	}
	return nil
}

// publishAfter publishes a run that has just ended. Stdout stays the run's, unless it holds JSON lines.
func publishAfter(c *cli.Context, publisher *runner.Publisher, ended runner.Outcome) error {
	outcomes := publisher.Publish(interruptible(c.Context), ended.Dir)
	switch {
	case c.Bool("json"):
		printPublished(os.Stdout, true, outcomes)
	case c.Bool("quiet"):
		printPublished(io.Discard, false, outcomes)
	default:
		printPublished(os.Stderr, false, outcomes)
	}
	return publishExit(outcomes)
}

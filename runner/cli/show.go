package cli

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"agentrun/runner"
	"agentrun/runner/batch"
	"agentrun/runner/report"
	"agentrun/runner/runlog"
)

func showCommand() *cli.Command {
	return &cli.Command{
		Name: "show", Usage: "show a run, or the folder of a batch or an evaluation", ArgsUsage: "[RUN]",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "format", Value: "text", Usage: "print `FORMAT`: text, markdown, html or atif"},
			workspaceFlag(),
		},
		Action: show,
	}
}

// formats says how show renders each kind of folder.
var formats = map[string]struct {
	run         func(io.Writer, *runlog.Run) error
	batch, eval func(io.Writer, []report.Item) error
}{
	"text":     {report.Text, report.BatchText, report.EvalText},
	"markdown": {markdown, report.BatchMarkdown, report.EvalMarkdown},
	"html":     {report.HTML, report.BatchHTML, report.EvalHTML},
	"atif":     {run: report.ATIF},
}

func show(c *cli.Context) error {
	render, ok := formats[c.String("format")]
	if !ok {
		return usage("use text, markdown, html or atif", "unknown format %q", c.String("format"))
	}
	dir, err := findRun(c, c.Args().First())
	if err != nil {
		return err
	}
	if batch.Is(dir) {
		return showBatch(dir, c.String("format"))
	}
	run, err := runner.Load(dir)
	if err != nil {
		return err
	}
	return printWith(render.run, run)
}

func showBatch(dir, format string) error {
	render := formats[format].batch
	if render == nil {
		return usage("name one item's folder, or use text, markdown or html",
			"%s is a format for one run, and %s holds a batch", format, dir)
	}
	items, missing, err := batch.Load(dir)
	if err != nil {
		return err
	}
	if len(missing) > 0 {
		warn(os.Stderr, "the folder lacks %d of the batch's %d shards, such as %s",
			len(missing), missing[0].Count, missing[0])
	}
	if slices.ContainsFunc(items, func(item report.Item) bool { return item.Variant != "" }) {
		render = formats[format].eval
	}
	return printWith(render, items)
}

func printWith[T any](render func(io.Writer, T) error, value T) error {
	out := bufio.NewWriter(os.Stdout)
	return cmp.Or(render(out, value), out.Flush())
}

func markdown(w io.Writer, run *runlog.Run) error {
	var tally runlog.Tally
	for _, e := range run.Events {
		tally.Add(e)
	}
	_, err := w.Write(report.Markdown(run.Result, tally.FailedChecks))
	return err
}

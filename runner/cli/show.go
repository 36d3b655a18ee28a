package cli

import (
	"bufio"
	"cmp"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"agentrun/runner"
	"agentrun/runner/report"
	"agentrun/runner/runlog"
)

func showCommand() *cli.Command {
	return &cli.Command{
		Name: "show", Usage: "show a run, or a batch's folder", ArgsUsage: "[RUN]",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "format", Value: "text", Usage: "print `FORMAT`: text, markdown, html or atif"},
			workspaceFlag(),
		},
		Action: show,
	}
}

func show(c *cli.Context) error {
	render, ok := map[string]func(io.Writer, *runlog.Run) error{
		"text": report.Text, "markdown": markdown, "html": report.HTML, "atif": report.ATIF,
	}[c.String("format")]
	if !ok {
		return usage("use text, markdown, html or atif", "unknown format %q", c.String("format"))
	}
	dir, err := optionalRun(c)
	if err != nil {
		return err
	}
	run, err := runner.Load(dir)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(os.Stdout)
	return cmp.Or(render(out, run), out.Flush())
}

func markdown(w io.Writer, run *runlog.Run) error {
	var tally runlog.Tally
	for _, e := range run.Events {
		tally.Add(e)
	}
	_, err := w.Write(report.Markdown(run.Result, tally.FailedChecks))
	return err
}

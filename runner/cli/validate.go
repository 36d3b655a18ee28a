package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"agentrun/runner/report"
	"agentrun/runner/task"
)

func validateCommand() *cli.Command {
	return &cli.Command{
		Name: "validate", Usage: "check tasks without running anything", ArgsUsage: "TASK...",
		Flags:  slices.Concat(varFlags(), overrideFlags(), []cli.Flag{policyFlag()}),
		Action: validate,
	}
}

func validate(c *cli.Context) error {
	bind, opts, err := readFlags(c, task.Options{Unbound: true})
	if err != nil {
		return err
	}
	code := 0
	for _, path := range c.Args().Slice() {
		warnings, err := taskWarnings(path, bind, opts.Org)
		if err != nil {
			code = exitUsage
			fmt.Fprintln(os.Stderr, report.Plain(err.Error()))
			continue
		}
		for _, warning := range warnings {
			fmt.Fprintln(os.Stderr, report.Plain(path+": warning: "+warning))
		}
		say("%s: ok", path)
	}
	return exit(code)
}

func taskWarnings(path string, bind task.Options, org *task.Org) ([]string, error) {
	t, err := task.Load(path, bind)
	if err != nil {
		return nil, err
	}
	t, err = t.Under(org)
	if err != nil {
		return nil, err
	}
	workspace, _ := filepath.Abs(t.Workspace.Path) // it need not exist yet
	judge, err := t.Judge(org, workspace)
	if err != nil {
		return nil, err
	}
	return slices.Concat(t.ModelWarnings(), t.PolicyWarnings(judge, workspace)), nil
}

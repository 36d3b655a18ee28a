package cli

import (
	"errors"
	"fmt"
	"os"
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
	paths, err := arguments(c, 1, -1)
	if err != nil {
		return err
	}
	bind, bindErr := taskOptions(c)
	opts, optsErr := runOptions(c)
	if err := errors.Join(bindErr, optsErr); err != nil {
		return err
	}
	bind.Unbound = true
	code := 0
	for _, path := range paths {
		t, err := task.Load(path, bind)
		if err == nil {
			_, err = t.Under(opts.Org)
		}
		if err != nil {
			code = exitUsage
			fmt.Fprintln(os.Stderr, report.Plain(err.Error()))
			continue
		}
		for _, warning := range t.ModelWarnings() {
			fmt.Fprintln(os.Stderr, report.Plain(path+": warning: "+warning))
		}
		say("%s: ok", path)
	}
	return exit(code)
}

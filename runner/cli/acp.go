package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"agentrun/internal/event"
	"agentrun/runner/acp"
	"agentrun/runner/task"
)

func acpCommand() *cli.Command {
	return &cli.Command{
		Name: "acp", Usage: "serve a task to an editor, over the Agent Client Protocol on stdio", ArgsUsage: "TASK",
		Description: "The client names the workspace, and its prompts stand in for the task's. Each conversation is a run.",
		Flags: slices.Concat(varFlags(), overrideFlags(), []cli.Flag{
			policyFlag(), debugFlag(),
			switchFlag("isolate", "work on a copy, and leave the workspace untouched"),
		}),
		Action: serveACP,
	}
}

func serveACP(c *cli.Context) error {
	args, err := arguments(c, 1, 1)
	if err != nil {
		return err
	}
	for _, pair := range c.StringSlice("var-file") {
		if _, path, _ := strings.Cut(pair, "="); path == "-" {
			return usage("put the value in a file", "--var-file can't read stdin, which carries the protocol")
		}
	}
	bind, err := taskOptions(c)
	if err != nil {
		return err
	}
	bind.NoPrompt = true
	t, err := task.Load(args[0], bind)
	if err != nil {
		return err
	}
	opts, err := runOptions(c)
	if err != nil {
		return err
	}
	ctx, stop := interruptible(c.Context)
	defer stop()
	if err := acp.Serve(ctx, t, opts, os.Stdin, os.Stdout, os.Stderr); err != nil {
		return err
	}
	if signalled, ok := errors.AsType[*event.Ending](context.Cause(ctx)); ok {
		return exit(signalled.ExitCode())
	}
	return nil
}

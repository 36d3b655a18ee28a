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
			isolateFlag(),
		}),
		Action: serveACP,
	}
}

func serveACP(c *cli.Context) error {
	for _, pair := range c.StringSlice("var-file") {
		if _, path, _ := strings.Cut(pair, "="); path == "-" {
			return usage("put the value in a file", "--var-file can't read stdin, which carries the protocol")
		}
	}
	t, opts, err := loadTask(c, c.Args().First(), task.Options{NoPrompt: true})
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

package cli

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"agentrun/runner/acp"
	"agentrun/runner/task"
)

func acpCommand() *cli.Command {
	return &cli.Command{
		Name: "acp", Usage: "serve a task to an editor, over the Agent Client Protocol on stdio", ArgsUsage: "TASK",
		Description: "The client names the workspace, and its prompts stand in for the task's. Each conversation is a run.",
		Flags:       slices.Concat(varFlags(), overrideFlags(), []cli.Flag{policyFlag(), debugFlag(), isolateFlag()}),
		Action:      serveACP,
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
	ctx := interruptible(c.Context)
	err = acp.Serve(ctx, t, opts, os.Stdin, os.Stdout, os.Stderr)
	return cmp.Or(err, signalExit(ctx))
}

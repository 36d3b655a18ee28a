package cli

import (
	"strings"

	"github.com/urfave/cli/v2"

	"agentrun/internal/reason"
	"agentrun/runner/runlog"
)

func steerCommand() *cli.Command {
	return &cli.Command{
		Name: "steer", Usage: "give a live run a message at its next step", ArgsUsage: "RUN MESSAGE", Action: steer,
	}
}

func steer(c *cli.Context) error {
	if strings.TrimSpace(c.Args().Get(1)) == "" {
		return usage("", "the message is empty")
	}
	dir, err := findRun(c, c.Args().First())
	if err != nil {
		return err
	}
	if !runlog.Live(dir) {
		return reason.NotLive.End("the run in %s is not going", dir).WithHint("follow up with agentrun resume --message")
	}
	if err := runlog.Steer(dir, c.Args().Get(1)); err != nil {
		return reason.RunFolder.End("%v", err)
	}
	return nil
}

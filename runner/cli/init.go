package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"agentrun/internal/reason"
	"agentrun/runner"
	"agentrun/runner/cli/internal/starter"
)

func initCommand() *cli.Command {
	return &cli.Command{
		Name: "init", Usage: "write a starter task for this project's toolchain", ArgsUsage: "[TEMPLATE]",
		Description: "The templates: " + strings.Join(starter.Names(), ", ") + ". The first is the default.",
		Flags: []cli.Flag{
			&cli.StringFlag{
				Name: "out", Usage: "write the task to `FILE`, or with - to stdout", DefaultText: "task.yaml in the workspace",
			},
			workspaceFlag(),
		},
		Action: initTask,
	}
}

func initTask(c *cli.Context) error {
	workspace, err := runner.Folder(c.String("C"))
	if err != nil {
		return err
	}
	text, err := starter.Render(c.Args().First(), workspace)
	if err != nil {
		return err
	}
	path := cmp.Or(c.String("out"), filepath.Join(c.String("C"), "task.yaml"))
	if path == "-" {
		_, err := os.Stdout.Write(text)
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return usage("name another file with --out", "%s already exists", path)
	} else if err == nil {
		_, err = file.Write(text)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return reason.InitFailed.End("write the task: %v", err).WithHint("name a file in a writable folder with --out")
	}
	args := path
	if c.IsSet("C") {
		args += " -C " + c.String("C")
	}
	say("wrote %s\nRead it, then try it with: agentrun check %s\n"+
		"To try its model and key too: agentrun doctor %[2]s", path, args)
	return nil
}

package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"agentrun/internal/textfile"
	"agentrun/runner"
	"agentrun/runner/acp"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
)

const (
	maxVarFile     = 4 << 20
	policyVariable = "AGENTRUN_POLICY"
)

func textFlag(name, usage string) cli.Flag { return &cli.StringFlag{Name: name, Usage: usage} }

// switchFlag is a flag without a value, whose help doesn't say "default: false".
func switchFlag(name, usage string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, DisableDefaultText: true}
}

// The flags that several commands share.

func workspaceFlag() cli.Flag {
	return textFlag("C", "use `DIR` as the workspace")
}

func policyFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "policy", Usage: "also obey an organisation's policy `FILE`", EnvVars: []string{policyVariable},
	}
}

func varFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "var", Usage: "set a variable, as `NAME=VALUE`", KeepSpace: true},
		&cli.StringSliceFlag{
			Name: "var-file", Usage: "set a variable from a file, as `NAME=PATH`; the path - is stdin", KeepSpace: true,
		},
	}
}

func overrideFlags() []cli.Flag {
	return []cli.Flag{
		textFlag("model", "replace the task's model and its fallbacks with `PROVIDER/NAME`"),
		textFlag("base-url", "send the model's requests to `URL`"),
		sandboxFlag(),
	}
}

func sandboxFlag() cli.Flag {
	return textFlag("sandbox", "confine commands with `BACKEND`: auto, bubblewrap, landlock, seatbelt or none")
}

func isolateFlag() cli.Flag {
	return switchFlag("isolate", "work on a copy, and leave the workspace untouched")
}

// taskFlags are those that bind a task to a place and a model.
func taskFlags() []cli.Flag {
	return slices.Concat(varFlags(), overrideFlags(), []cli.Flag{workspaceFlag(), policyFlag(), debugFlag()})
}

func outputFlags() []cli.Flag {
	return []cli.Flag{
		switchFlag("json", "print the event log on stdout, in place of the answer"),
		switchFlag("quiet", "print no progress, unless the run fails"),
	}
}

// readFlags reads whichever of the flags of a task and of a run the command has.
// It adds the first to bind, which says what the command can do without.
func readFlags(c *cli.Context, bind task.Options) (task.Options, runner.Options, error) {
	vars, varsErr := readVars(c)
	bind.Vars, bind.Model, bind.BaseURL = vars, c.String("model"), c.String("base-url")
	bind.Sandbox, bind.Isolate = c.String("sandbox"), c.Bool("isolate")
	opts, optsErr := runOptions(c)
	return bind, opts, errors.Join(varsErr, optsErr)
}

func readVars(c *cli.Context) (map[string]string, error) {
	vars, stdinRead := map[string]string{}, false
	for _, flag := range []string{"var", "var-file"} {
		for _, pair := range c.StringSlice(flag) {
			name, value, ok := strings.Cut(pair, "=")
			switch _, twice := vars[name]; {
			case !ok || name == "":
				return nil, usage("write --var NAME=VALUE, or --var-file NAME=PATH", "--%s %q has no name before an =", flag, pair)
			case flag == "var-file" && value == "":
				return nil, usage("write --var-file NAME=PATH", "--var-file %s has no path", name)
			case twice:
				return nil, usage("keep one", "the variable %s is given twice", name)
			case flag == "var":
				vars[name] = value
			case value == "-" && stdinRead:
				return nil, usage("put the other values in files", "only one --var-file can read stdin")
			default:
				text, err := readText(value)
				if err != nil {
					return nil, fmt.Errorf("--var-file %s: %w", name, err)
				}
				vars[name], stdinRead = string(text), stdinRead || value == "-"
			}
		}
	}
	return vars, nil
}

// readText reads a file, or for "-" stdin, which is otherwise never read.
func readText(path string) ([]byte, error) {
	if path != "-" {
		return textfile.ReadLoosely(path, maxVarFile)
	}
	data, err := io.ReadAll(io.LimitReader(os.Stdin, maxVarFile+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxVarFile {
		return nil, fmt.Errorf("stdin holds more than %d MiB", maxVarFile>>20)
	}
	return textfile.DecodeLoosely(data)
}

func runOptions(c *cli.Context) (opts runner.Options, err error) {
	opts = runner.Options{Workspace: c.String("C"), Out: c.String("out"), Version: c.App.Version, Driver: acp.Driver()}
	opts.Debug = debugOutput(c, os.Stderr)
	if file := c.String("policy"); file != "" {
		if opts.Org, err = task.LoadOrg(file); err != nil {
			return opts, err
		}
	}
	if name := c.String("replay"); name != "" {
		if opts.Replay, err = runlog.Find(name, ""); err != nil {
			return opts, usage("agentrun runs lists them", "--replay: %v", err)
		}
	}
	return opts, nil
}

// rulesOnly is for the commands that only judge, so that a task may lack its prompt, its variables and its model.
var rulesOnly = task.Options{Unbound: true, NoPrompt: true, NoModel: true}

// loadTask reads the task at path, and the flags around it. mayLack says what the command can do without.
func loadTask(c *cli.Context, path string, mayLack task.Options) (*task.Task, runner.Options, error) {
	bind, opts, err := readFlags(c, mayLack)
	if err != nil {
		return nil, opts, err
	}
	t, err := task.Load(path, bind)
	return t, opts, err
}

// findRun returns the folder of the named run, or of the workspace's latest.
func findRun(c *cli.Context, name string) (string, error) {
	workspace, err := runner.Folder(c.String("C"))
	if err != nil {
		return "", err
	}
	dir, err := runlog.Find(name, workspace)
	if err != nil {
		return "", usage("agentrun runs --all lists the runs that this user has made", "%v", err)
	}
	return dir, nil
}

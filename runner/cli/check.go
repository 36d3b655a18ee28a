package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"agentrun/internal/fspath"
	"agentrun/internal/textfile"
	"agentrun/runner"
	"agentrun/runner/internal/statedir"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
)

const maxGivenPatch = 256 << 20

func checkCommand() *cli.Command {
	return &cli.Command{
		Name: "check", Usage: "run a task's checks without a model, or prove anyone's patch", ArgsUsage: "TASK",
		Description: "Alone it runs setup, install, context and the checks as a run would, and shows their output. " +
			"It needs no key, and leaves the workspace as it was, apart from what setup and install do.",
		Flags: slices.Concat([]cli.Flag{
			textFlag("patch", "judge and prove the git diff in `FILE`, which is not applied yet; - is stdin"),
			textFlag("out", "leave a run folder in `DIR`"),
			switchFlag("isolate", "work on a copy, so that setup and install don't touch the workspace"),
		}, varFlags(), []cli.Flag{sandboxFlag(), workspaceFlag(), policyFlag(), debugFlag()}, outputFlags()),
		Action: check,
	}
}

func check(c *cli.Context) error {
	checksOnly := task.Options{Unbound: true, NoPrompt: true, NoModel: true, Checking: true}
	t, opts, err := loadTask(c, c.Args().First(), checksOnly)
	if err != nil {
		return err
	}
	var patch []byte
	if c.IsSet("patch") {
		if patch, err = readGivenPatch(c.String("patch")); err != nil {
			return err
		}
	}

	outcome, err := watch(c, opts, func(ctx context.Context, opts runner.Options) (runner.Outcome, error) {
		return runner.Check(ctx, t, patch, opts)
	})
	if outcome.Dir != "" && (keepsNoFolder(c) || c.IsSet("out")) {
		forget(outcome)
	}
	return err
}

// forget takes a check's run off the list of runs, and deletes its folder unless --out named that.
// It does nothing if the run keeps files that it has undone.
func forget(outcome runner.Outcome) {
	id := outcome.Result.RunID
	for _, dir := range []string{filepath.Join(outcome.Dir, runlog.RevertedDir), statedir.Kept(id)} {
		if len(fspath.Names(dir)) > 0 {
			return
		}
	}
	_ = runlog.Remove(id) // runs prune gets whatever is left
}

// keepsNoFolder reports whether the run's folder is deleted when the command ends.
// Under GitHub Actions it stays, since the step's outputs name its files.
func keepsNoFolder(c *cli.Context) bool {
	return c.Command.Name == "check" && !c.IsSet("out") && !underGitHub()
}

// readGivenPatch returns a patch that is never nil.
func readGivenPatch(path string) ([]byte, error) {
	in := os.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, usage("write one with: git diff --binary BASE HEAD > FILE", "--patch: %v", err)
		}
		defer file.Close()
		in = file
	}
	data, err := io.ReadAll(io.LimitReader(in, maxGivenPatch+1))
	if err != nil {
		return nil, fmt.Errorf("--patch: %w", err)
	}
	if len(data) > maxGivenPatch {
		return nil, usage("split it", "--patch: the patch is larger than %d MiB", maxGivenPatch>>20)
	}
	return normalizePatch(data)
}

// normalizePatch undoes what editors, PowerShell and mail do to a patch.
func normalizePatch(patch []byte) (_ []byte, err error) {
	if bytes.HasPrefix(patch, []byte("\xff\xfe")) || bytes.HasPrefix(patch, []byte("\xfe\xff")) {
		if patch, err = textfile.Decode(patch); err != nil {
			return nil, fmt.Errorf("--patch: %w", err)
		}
	}
	patch = bytes.TrimPrefix(patch, []byte("\ufeff"))
	const start = "diff --git "
	if !bytes.HasPrefix(patch, []byte(start)) && len(bytes.TrimSpace(patch)) > 0 {
		i := bytes.Index(patch, []byte("\n"+start)) // after the message that git show or format-patch puts first
		if i < 0 {
			return nil, usage("write one with: git diff --binary --no-color BASE HEAD > FILE",
				"--patch: the file holds no git diff")
		}
		if bytes.Contains(patch[:i], []byte("\n@@ -")) {
			return nil, usage("indent it, or write the patch with: git diff --binary BASE HEAD > FILE",
				"--patch: the text before the git diff holds another diff, which git would apply too")
		}
		patch = patch[i+1:]
	}
	// Git ends its own lines with LF alone, so a CR on the first means that every line has been given one.
	if first, _, _ := bytes.Cut(patch, []byte("\n")); bytes.HasSuffix(first, []byte("\r")) {
		patch = bytes.ReplaceAll(patch, []byte("\r\n"), []byte("\n"))
	}
	if len(bytes.TrimSpace(patch)) == 0 {
		return []byte{}, nil
	}
	return patch, nil
}

package checkout

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/layer"
	"agentrun/runner/internal/statedir"
	"agentrun/tools/workspace"
)

var errOverlayUnfit = errors.New("the command can't work on an overlay")

// canOverlay tries an overlay once. It takes bubblewrap, Linux 5.11, and a state folder whose file system can
// hold the upper folder of an overlay.
func (c *Checkout) canOverlay(ctx context.Context) bool {
	c.overlayTried.Do(func() {
		c.overlayFits = c.Sandbox.Backend() == "bubblewrap" && !holdsMount(c.Root) && c.tryOverlay(ctx)
	})
	return c.overlayFits
}

func (c *Checkout) tryOverlay(ctx context.Context) bool {
	upper, err := c.writeUpper([]layer.Edit{{Path: ".agentrun-probe", Mode: syscall.S_IFDIR | 0o755}})
	defer fspath.RemoveTree(c.overlayDir()) //nolint:errcheck // the run's end removes it too
	if err != nil {
		return false
	}
	trial := c.Workspace.TrialOn(workspace.Overlay{Upper: upper.Dir})
	outcome, err := trial.Run(ctx, workspace.Command{Line: "rmdir .agentrun-probe"})
	return err == nil && outcome.ExitCode == 0
}

// holdsMount reports whether a file system is mounted below dir. An overlay would show an empty folder in its place.
func holdsMount(dir string) bool {
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	escaped := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace(dir)
	for line := range strings.Lines(string(mounts)) {
		const mountPoint = 4
		fields := strings.Split(line, " ")
		if len(fields) > mountPoint && strings.HasPrefix(fields[mountPoint], escaped+"/") {
			return true
		}
	}
	return false
}

// overlayDir is among the private files, which no command can see by their own path.
func (c *Checkout) overlayDir() string {
	dir, _ := fspath.Real(filepath.Join(statedir.Private(c.spec.RunID), "overlay"))
	return dir
}

func (c *Checkout) writeUpper(edits []layer.Edit) (layer.Upper, error) {
	dir := c.overlayDir()
	if err := errors.Join(fspath.RemoveTree(dir), os.MkdirAll(dir, 0o700)); err != nil {
		return layer.Upper{}, err
	}
	return layer.WriteUpper(filepath.Join(dir, "upper"), c.Root, edits)
}

// onOverlay shows the fork through an overlay on the workspace, which itself stays as it is.
func (c *Checkout) onOverlay(ctx context.Context, keepIgnored bool, plan forkPlan, use func(*Fork) error) error {
	defer fspath.RemoveTree(c.overlayDir()) //nolint:errcheck // the run's end removes it too
	return c.Workspace.Exclusively(ctx, func() error {
		f := c.newFork()
		edits, err := plan(f)
		if err != nil {
			return err
		}
		upper, err := c.writeUpper(edits)
		if err != nil {
			return err
		}
		f.upper = &upper
		f.trial = c.Workspace.TrialOn(workspace.Overlay{Upper: upper.Dir, Lacks: func(path string) bool {
			name, inside := strings.CutPrefix(path, c.Root+"/")
			return inside && upper.Locate(name) == ""
		}})
		f.expect(edits)
		if f.CheckedOn == event.OnInPlace {
			f.CheckedOn = event.OnCopy
		}
		if err := use(f); err != nil || !keepIgnored {
			return err
		}
		return upper.MoveDown(func(name string, dir bool) bool {
			isNewFolder := dir && !fspath.Exists(filepath.Join(c.Root, name))
			return c.Tracker.Ignored(name, dir) || isNewFolder && ignoresItself(filepath.Join(upper.Dir, name))
		})
	})
}

// ignoresItself recognises a folder such as a virtualenv or a cache, which brings its own ignore rule.
func ignoresItself(dir string) bool {
	rules := filepath.Join(dir, ".gitignore")
	if !isRegular(rules) {
		return false
	}
	text, _ := os.ReadFile(rules)
	return slices.Contains(strings.Fields(string(text)), "*")
}

// blamesOverlay recognises the two things that an overlay refuses: to rename a folder that
// was there before, and to write a file whose owner or group is not the user's own.
func blamesOverlay(output string) bool {
	output = strings.ToLower(output)
	return strings.Contains(output, "cross-device link") ||
		strings.Contains(output, "value too large for defined data type")
}

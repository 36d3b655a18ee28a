package checkout

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/layer"
	"agentrun/internal/reason"
	"agentrun/tools/workspace"
)

// The values of the task's key verify, beside the default.
const (
	verifyClean     = "clean"
	verifyWorkspace = "workspace"
)

// Fork is the workspace in another state, for as long as some commands of the task's author run there.
// It has the workspace's own path wherever the backend allows. What its commands change does not last.
type Fork struct {
	CheckedOn string   // one of event's On constants
	LeftOut   []string // the ignored and temporary files that the run wrote, and that the fork doesn't show
	Unkept    []string // those of them that were there before, and too large to be shown as they were
	Shared    []string // those of them that have hard links elsewhere, which changed with them

	c         *Checkout
	trial     *workspace.Trial
	expected  map[string]layer.Edit // what was put there
	hide      []string
	upper     *layer.Upper // nil if the edits were made in place
	swaps     []*layer.Swapped
	discarded map[string]bool // the outermost ignored paths to put back at the end
}

// Fork calls use with the baseline plus the patch, and nothing else that the run or anyone wrote.
// It may call use again, if the first fork proves unfit.
func (c *Checkout) Fork(ctx context.Context, patch []layer.Edit, use func(*Fork) error) error {
	if err := c.Seal(ctx); err != nil {
		return err
	}
	if c.spec.Task.Verify == verifyClean {
		return forkFailure(ctx, c.forkClean(ctx, patch, use))
	}
	return forkFailure(ctx, c.withSealedTemp(ctx, func(leftInTemp, hide []string) error {
		return c.show(ctx, false, func(f *Fork) ([]layer.Edit, error) {
			written, err := c.ignoredWrites(ctx)
			f.CheckedOn, f.hide, f.Shared = event.OnInPlace, hide, written.Shared
			f.LeftOut, f.Unkept = append(layer.Paths(written.Edits), leftInTemp...), written.Unkept
			return slices.Concat(written.Edits, c.baselineEdits(), patch), err
		}, use)
	}))
}

// baselineEdits leads back to the baseline, and spares the sealed ignored files.
func (c *Checkout) baselineEdits() []layer.Edit {
	edits := c.Tracker.BaselineEdits()
	if c.sealedIgnored == nil {
		return edits
	}
	// A folder that prepare made is new to the tracker, even if it ignores all that it holds, as a virtualenv does.
	holders := c.sealedIgnored.FoldersAbove()
	return slices.DeleteFunc(edits, func(e layer.Edit) bool {
		// To the tracker, the files under an ignore rule that the patch removes look new.
		uncovered := c.sealedIgnored.Covers(e.Path) && !c.Tracker.Changed(e.Path)
		return e.Absent() && (uncovered || holders[e.Path])
	})
}

// AsItIs calls use, which runs checks, with the workspace as it stands. What they write to ignored files lasts.
func (c *Checkout) AsItIs(ctx context.Context, use func(*Fork) error) error {
	return c.noteBuilt(ctx, func() error { return c.asItIs(ctx, !c.spec.LeaveNoTrace, use) })
}

// Glance is AsItIs, but where the backend has overlays it also discards what is written to ignored files.
func (c *Checkout) Glance(ctx context.Context, use func(*Fork) error) error {
	return c.asItIs(ctx, false, use)
}

func (c *Checkout) asItIs(ctx context.Context, keepIgnored bool, use func(*Fork) error) error {
	plain := func(*Fork) ([]layer.Edit, error) { return nil, nil }
	// The overlay only keeps commands from a person's files. No person works in a copy.
	if keepIgnored && (c.spec.Isolated() || c.spec.Task.Verify == verifyWorkspace) {
		return forkFailure(ctx, c.inPlace(ctx, plain, use))
	}
	return forkFailure(ctx, c.show(ctx, keepIgnored, plain, use))
}

// A forkPlan says how the fork differs from the workspace, and returns the edits that it shows. It is called once
// the tracker has seen the latest of other people's edits.
type forkPlan func(*Fork) ([]layer.Edit, error)

func (c *Checkout) newFork() *Fork {
	return &Fork{CheckedOn: event.OnWorkspace, c: c, expected: map[string]layer.Edit{}, discarded: map[string]bool{}}
}

// show makes the fork on an overlay where that works, and otherwise in place.
func (c *Checkout) show(ctx context.Context, keepIgnored bool, plan forkPlan, use func(*Fork) error) error {
	if c.canOverlay(ctx) {
		err := c.onOverlay(ctx, keepIgnored, plan, use)
		if !errors.Is(err, errOverlayUnfit) {
			return err
		}
		event.Warn(ctx, "a command did what an overlay of the workspace can't, "+
			"so from now on the task's commands run in place")
		c.overlayFits = false
	}
	return c.inPlace(ctx, plan, use)
}

func forkFailure(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	return reason.VerifyFailed.Wrap(err)
}

func (f *Fork) expect(edits []layer.Edit) {
	for _, edit := range edits {
		f.expected[edit.Path] = edit
	}
}

// Root is the folder in which the fork's commands start.
func (f *Fork) Root() string { return f.c.Root }

// TempDir is the temp folder of the fork's commands.
func (f *Fork) TempDir() string { return f.c.Sandbox.TempDir() }

// Run runs a command in the fork.
func (f *Fork) Run(ctx context.Context, cmd workspace.Command) (workspace.Outcome, error) {
	cmd.Hide, cmd.HideOriginals = f.hide, true
	if s := f.c.spec; f.c.HoldsRunFolder() && !f.c.Sandbox.Exposes(s.RunDir) && s.Task.Verify != verifyWorkspace {
		cmd.Hide = append(slices.Clip(f.hide), s.RunDir, s.Outputs.Dir) // a search would find what the model read and said
	}
	if f.upper != nil {
		// The overlay is a file system of its own, and a workspace that is a subfolder has its .git beyond it.
		cmd.Env = append(slices.Clip(cmd.Env), "GIT_DISCOVERY_ACROSS_FILESYSTEM=1")
	}
	outcome, err := f.trial.Run(ctx, cmd)
	if err == nil && f.upper != nil && outcome.ExitCode != 0 && blamesOverlay(outcome.Output) {
		return outcome, errOverlayUnfit
	}
	return outcome, err
}

// HoldsRunFolder reports whether the run folder lies in the checkout.
func (c *Checkout) HoldsRunFolder() bool { return fspath.Inside(c.Root, c.spec.RunDir) }

// Edit changes files of the fork between two commands.
func (f *Fork) Edit(edits []layer.Edit) error {
	edits = layer.Elsewhere(edits)
	f.expect(edits)
	if f.upper != nil {
		return f.upper.Edit(f.upper.Dir+"-aside", edits)
	}
	return f.swap(edits)
}

// Locate returns where a file of the fork can be read, or "" if it has none of that name.
func (f *Fork) Locate(name string) string {
	if f.upper != nil {
		return f.upper.Locate(name)
	}
	if path := filepath.Join(f.c.Root, name); fspath.Exists(path) && fspath.HasNoLinks(filepath.Dir(path)) {
		return path
	}
	return ""
}

// Glob returns the names of the fork's regular files that match, sorted.
func (f *Fork) Glob(pattern string) []string {
	names := GlobFiles(f.c.Root, pattern)
	if f.upper == nil {
		return names
	}
	names = append(names, GlobFiles(f.upper.Dir, pattern)...)
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return !isRegular(f.upper.Locate(name)) })
}

// GlobFiles returns the names of the regular files in dir that match, sorted. A command may have
// planted links there, so it follows none.
func GlobFiles(dir, pattern string) []string {
	names, _ := doublestar.Glob(os.DirFS(dir), pattern, doublestar.WithNoFollow()) // the task has checked the pattern
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return !isRegular(filepath.Join(dir, name)) })
}

// isRegular reports whether path is a regular file, and reached through no link.
func isRegular(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && fspath.HasNoLinks(path)
}

// Ignored reports whether no checkpoint covers the file.
func (f *Fork) Ignored(name string) bool { return f.c.Tracker.Ignored(name, false) }

// Altered returns the files that the fork began with, and that its commands have rewritten or removed, sorted.
// A file that the patch removes counts if it is back.
func (f *Fork) Altered(ctx context.Context) ([]string, error) {
	var altered []string
	for name, edit := range f.expected {
		if edit.Ignored || edit.IsDir() || edit.Absent() && !edit.Prune {
			continue
		}
		if at := f.Locate(name); !edit.HeldAt(at) && !becameFolder(edit, at) {
			altered = append(altered, name)
		}
	}
	others, err := f.alteredOthers(ctx)
	for _, name := range others {
		if edit, put := f.expected[name]; !put || edit.Ignored {
			altered = append(altered, name)
		}
	}
	slices.Sort(altered)
	return altered, err
}

// becameFolder reports a file that the patch removes to make way for a folder.
func becameFolder(edit layer.Edit, path string) bool {
	info, err := os.Lstat(path)
	return edit.Absent() && err == nil && info.IsDir()
}

// alteredOthers returns the watched files that differ from the workspace's own.
func (f *Fork) alteredOthers(ctx context.Context) (names []string, err error) {
	if f.upper == nil {
		changes, err := f.c.Tracker.Changes(ctx)
		for _, change := range changes {
			if change.Status != "added" {
				names = append(names, change.Path)
			}
		}
		return names, err
	}
	for _, name := range f.upper.Touched(f.c.Tracker.Ignored) {
		own := layer.FileEdit(name, filepath.Join(f.c.Root, name))
		if !own.Absent() && !own.IsDir() && !own.HeldAt(f.upper.Locate(name)) {
			names = append(names, name)
		}
	}
	return names, nil
}

// Try runs one command on the workspace as it stands. What it changes, apart from ignored files, is undone.
func (c *Checkout) Try(ctx context.Context, cmd workspace.Command) (outcome workspace.Outcome, err error) {
	err = c.asItIs(ctx, !c.spec.LeaveNoTrace, func(f *Fork) (err error) {
		outcome, err = f.Run(ctx, cmd)
		return err
	})
	return outcome, err
}

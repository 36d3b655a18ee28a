package checkout

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/layer"
	"agentrun/internal/reason"
	"agentrun/internal/spelling"
	"agentrun/sandbox"
)

const (
	maxCarried = 2 << 30 // bytes of ignored files that an isolated run's copy takes along
	maxLent    = 100     // ignored folders that stay visible at the original's path
)

// original is a folder that the checkout is a copy of.
type original struct {
	sandbox.Original
	ignored []string // its outermost ignored paths, relative to Dir
	hidden  []string // what read denies in it; absolute
}

// findOriginals lists the folders that the checkout is a copy of: another checkout, the user's workspace, or both.
func (c *Checkout) findOriginals(ctx context.Context) error {
	c.originals = nil
	if c.parent != nil {
		if err := c.addOriginal(ctx, c.parent); err != nil {
			return err
		}
	}
	if from := c.spec.From; from != nil && from.Root != c.spec.Workspace {
		if err := c.addOriginal(ctx, from); err != nil {
			return err
		}
	}
	if !c.spec.Isolated() || c.spec.Task.Workspace.Repo != "" || c.Root == c.spec.Workspace {
		return nil
	}
	observed := &Checkout{spec: c.spec, Root: c.spec.Workspace, listing: c.listing}
	if err := observed.open(ctx, observed.observe, observed.openWorkspace); err != nil {
		return err
	}
	defer observed.Close()
	return c.addOriginal(ctx, observed)
}

func (c *Checkout) addOriginal(ctx context.Context, of *Checkout) error {
	hidden, err := of.Workspace.Hidden(ctx)
	if err != nil {
		return err
	}
	listing := of.listing
	if listing == nil {
		listing, err = checkpoint.ListFolder(ctx, of.Root, c.spec.excluded(of.Root)...)
		if err != nil {
			return err
		}
	}
	top, ignored, err := listing.LeftOut(ctx)
	if err != nil {
		return err
	}
	copyTop := strings.TrimSuffix(c.Root, strings.TrimPrefix(of.Root, top))
	o := original{Original: sandbox.Original{Dir: top, Copy: copyTop}, ignored: ignored, hidden: hidden}
	// The nearest to the top are the likeliest to hold a toolchain or a virtualenv.
	byDepth := slices.Clone(ignored)
	slices.SortStableFunc(byDepth, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	for _, name := range byDepth {
		path := filepath.Join(top, name)
		tainted := of == c.parent && slices.ContainsFunc(c.written, func(written string) bool {
			return fspath.Inside(path, filepath.Join(of.Root, written))
		})
		if !tainted && filepath.Base(name) != "__pycache__" && len(o.Lent) < maxLent {
			o.Lent = append(o.Lent, path)
		}
	}
	c.originals = append(c.originals, o)
	return nil
}

// HidesOriginal reports whether the checks run on a copy, under a backend that can't show it at its original's path.
func (c *Checkout) HidesOriginal() bool {
	backend := c.Sandbox.Backend()
	return (len(c.originals) > 0 || c.spec.Task.Verify == verifyClean) && backend != "bubblewrap" && backend != "none"
}

// carryIgnored gives an isolated run the dependencies that were installed in its original, so that
// its checks work as they do in place. It comes after setup, which must not find a virtualenv
// whose programs would install into the original.
func (c *Checkout) carryIgnored(ctx context.Context) error {
	t := c.spec.Task
	wanted := t.Verify != verifyClean && t.Verify != verifyWorkspace && len(t.Checks) > 0 || c.spec.From != nil
	if !wanted || len(c.originals) == 0 || WorkedIn(c.spec.Past, c.Root) {
		return nil
	}
	o := c.originals[0] // an attempt's further one is its run's own original
	private := slices.Concat(o.hidden, c.spec.excluded(c.spec.Workspace))
	skip := func(path string) bool {
		// Outside the workspace no rule says what may be read, so a .env stays behind there too.
		isEnv := strings.HasPrefix(filepath.Base(path), ".env") && !fspath.Inside(c.spec.Workspace, path)
		return isEnv || slices.Contains(private, path)
	}
	room := int64(maxCarried)
	var items []layer.Item
	var tooLarge []string
	for _, name := range o.ignored {
		to := filepath.Join(o.Copy, name)
		if fspath.Exists(to) || isCache(filepath.Join(o.Dir, name)) || !fspath.HasNoLinks(filepath.Dir(to)) {
			continue
		}
		tree, size, err := layer.List(ctx, o.Dir, name, room, skip)
		switch {
		case err != nil:
			return reason.CopyFailed.Wrap(fmt.Errorf("list the ignored %s: %w", name, err))
		case size > room:
			tooLarge = append(tooLarge, name)
		default:
			items, room = append(items, tree...), room-size
		}
	}
	if err := layer.CopyExactly(ctx, &c.copier, o.Dir, o.Copy, items); err != nil {
		return reason.CopyFailed.Wrap(fmt.Errorf("take the ignored files along: %w", err))
	}
	if c.Sandbox.Backend() != "bubblewrap" {
		o.redirectLinks(items)
	}
	if len(tooLarge) > 0 {
		event.Warn(ctx, "the copy lacks the ignored %s: it takes at most %d GiB of ignored files along",
			spelling.List(tooLarge), maxCarried>>30)
	}
	return nil
}

// redirectLinks points the copied links that name a path in the original, as a strict editable install's do, at the copy.
func (o original) redirectLinks(items []layer.Item) {
	for _, item := range items {
		if item.Source.Mode&syscall.S_IFMT != syscall.S_IFLNK {
			continue
		}
		link := filepath.Join(o.Copy, item.Path)
		target, _ := os.Readlink(link)
		rest, inside := strings.CutPrefix(target, o.Dir+"/")
		if twin := filepath.Join(o.Copy, rest); inside && fspath.Exists(twin) && os.Remove(link) == nil {
			_ = os.Symlink(twin, link) // without it a check fails, as it would on the hidden original
		}
	}
}

// isCache recognises a folder that its tool fills again, such as Cargo's target.
func isCache(dir string) bool {
	return filepath.Base(dir) == "__pycache__" || fspath.Exists(filepath.Join(dir, "CACHEDIR.TAG")) && !isVirtualenv(dir)
}

func isVirtualenv(dir string) bool { return fspath.Exists(filepath.Join(dir, "pyvenv.cfg")) }

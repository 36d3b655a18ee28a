package checkout

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"agentrun/checkpoint"
	"agentrun/internal/fspath"
	"agentrun/internal/layer"
	"agentrun/internal/reason"
	"agentrun/runner/internal/statedir"
	"agentrun/runner/runlog"
)

// An isolated run in a large repository keeps its copy when it ends. The next run there builds its own copy in a
// new folder, and moves into it whatever a layer.Copier finds unchanged in the kept one. It deletes the rest.
//
// A kept copy changes hands only by a rename, so two runs never get the same one, and a kill leaves none half-made.

const (
	maxKeptAge    = 7 * 24 * time.Hour
	digestsSuffix = ".digests"  // of the file beside a kept copy's root
	doomedSuffix  = ".deleting" // of a kept copy that no run may take any more
)

// minKeptPaths is the size from which a copy is worth keeping.
var minKeptPaths = 1000

// keptCopiesDir is among the private files, which no command can see.
func keptCopiesDir() string { return filepath.Join(statedir.PrivateRoot(), "copies") }

// keptPrefix starts the name of each kept copy of the workspace's repository. A time follows it.
func keptPrefix(workspace string) string {
	return fmt.Sprintf("%.8x-", sha256.Sum256([]byte(checkpoint.RepoRoot(workspace))))
}

// KeptCopies returns the kept copies of the workspace's repository, oldest first. For "" it returns all.
func KeptCopies(workspace string) (dirs []string) {
	for _, name := range fspath.Names(keptCopiesDir()) {
		if workspace == "" || strings.HasPrefix(name, keptPrefix(workspace)) {
			dirs = append(dirs, filepath.Join(keptCopiesDir(), name))
		}
	}
	return dirs
}

// RemoveKeptCopy deletes one of KeptCopies, unless a run has taken it meanwhile.
func RemoveKeptCopy(dir string) error {
	doomed := strings.TrimSuffix(dir, doomedSuffix) + doomedSuffix
	if doomed != dir {
		if err := os.Rename(dir, doomed); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return fspath.RemoveTree(doomed)
}

// TrimKeptCopies deletes all but the newest kept copy of each repository. Runs at the same time each keep one.
func TrimKeptCopies() {
	seen := map[string]bool{}
	for _, dir := range slices.Backward(KeptCopies("")) {
		repository, _, _ := strings.Cut(filepath.Base(dir), "-")
		if seen[repository] {
			_ = RemoveKeptCopy(dir) // runs prune gets whatever is left
		}
		seen[repository] = true
	}
}

// takeKeptCopy sets up the copier for a copy at dst, with a kept copy if there is one, and has Close keep the new one.
func (c *Checkout) takeKeptCopy(dst string) {
	if runtime.GOOS != "linux" { // elsewhere a process can outlive its run, and go on writing to a file
		return
	}
	c.copier = layer.Copier{RecordFrom: minKeptPaths, Salt: copySalt(filepath.Dir(dst))}
	c.onClose(func() { c.keepCopy(dst) })
	taken := c.takenCopyDir()
	for _, dir := range slices.Backward(KeptCopies(c.spec.Workspace)) {
		if strings.HasSuffix(dir, doomedSuffix) || os.MkdirAll(filepath.Dir(taken), 0o700) != nil {
			continue
		}
		if os.Rename(dir, taken) == nil {
			c.copier.Earlier = filepath.Join(taken, filepath.Base(dst))
			c.copier.Known, _ = os.ReadFile(c.copier.Earlier + digestsSuffix) // without them, nothing is reused
			return
		}
	}
}

func (c *Checkout) takenCopyDir() string {
	return filepath.Join(statedir.Private(c.spec.RunID), "earlier-copy")
}

// copySalt names what else decides whether an old file is as good as a new one: the boot, since a power cut
// can lose content that was never synced, and the mode that a new folder gets.
func copySalt(parent string) string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	probe := filepath.Join(parent, ".agentrun-probe")
	_ = os.Mkdir(probe, 0o777) // if this fails, so does the copy
	defer os.Remove(probe)
	return fmt.Sprint(string(boot), layer.Lstat(probe).Mode, os.Geteuid(), os.Getegid())
}

// dropKeptCopy deletes what the new copy had no use for, before any sandboxed command runs.
func (c *Checkout) dropKeptCopy(context.Context) error {
	if c.copier.Earlier == "" {
		return nil
	}
	c.copier = layer.Copier{Digests: c.copier.Digests}
	if err := fspath.RemoveTree(c.takenCopyDir()); err != nil {
		return reason.CopyFailed.Wrap(fmt.Errorf("delete an earlier run's copy: %w", err))
	}
	return nil
}

// keepCopy hands on the copy at root, once nothing runs in it. If that fails, the run's end deletes it.
func (c *Checkout) keepCopy(root string) {
	parent := filepath.Dir(root)
	if len(c.copier.Digests) == 0 || c.Unsettled() || !layer.StampsEveryWrite(parent) {
		return
	}
	if errors.Join(os.WriteFile(root+digestsSuffix, c.copier.Digests, 0o600), os.MkdirAll(keptCopiesDir(), 0o700)) != nil {
		return
	}
	_ = os.Rename(parent, filepath.Join(keptCopiesDir(), keptPrefix(c.spec.Workspace)+runlog.NewID()))
	for _, dir := range KeptCopies("") {
		if info, err := os.Stat(dir); err == nil && time.Since(info.ModTime()) > maxKeptAge {
			_ = RemoveKeptCopy(dir)
		}
	}
}

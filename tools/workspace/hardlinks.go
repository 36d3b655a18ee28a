package workspace

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"agentrun/policy"
)

func hardLinkDenial(p resolvedPath) policy.Decision {
	const why = " is a hard link to a file that may not be read, or to one outside the workspace"
	return denial(hardLinkRule, p.Name, p.Name+why)
}

type inode struct{ device, number uint64 }

type linkCount struct {
	readable uint64
	denied   bool
}

func inodeOf(info fs.FileInfo) (id inode, links uint64) {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || !info.Mode().IsRegular() {
		return inode{}, 1
	}
	return inode{uint64(stat.Dev), stat.Ino}, uint64(stat.Nlink) //nolint:unconvert // the types differ by platform
}

// linksToHidden reports whether the file is, by a hard link, one that may not be read.
// A name that can't be found counts as such, unless the file is tracked or
// ignored: checkouts and package managers share those with a store on purpose.
func (w *Workspace) linksToHidden(ctx context.Context, p resolvedPath, info fs.FileInfo) bool {
	id, links := inodeOf(info)
	if links < 2 || !p.inside() {
		return false
	}
	count := w.hardLinks(ctx)[id]
	return count.denied || count.readable < links && !p.Tracked && !w.cfg.Tracker.Ignored(p.Name, false)
}

func (w *Workspace) hardLinks(ctx context.Context) map[inode]linkCount {
	w.hidden.linksMu.Lock()
	defer w.hidden.linksMu.Unlock()
	revision := w.Revision()
	if w.hidden.links != nil && w.hidden.linksFor == revision {
		return w.hidden.links
	}
	// If a scan fails no name is found, which denies more and not less.
	files, _ := w.cfg.Tracker.Files(ctx)
	ignored, _ := w.cfg.Tracker.IgnoredEntries(ctx)
	links := map[inode]linkCount{}
	for _, name := range slices.Concat(files, ignored) {
		info, err := os.Lstat(filepath.Join(w.cfg.Root, name))
		if err != nil {
			continue
		}
		if id, n := inodeOf(info); n > 1 {
			count := links[id]
			if w.unreadable(name) {
				count.denied = true
			} else {
				count.readable++
			}
			if w.cfg.Tracker.HoldsLink(name) {
				count.readable++
			}
			links[id] = count
		}
	}
	w.hidden.links, w.hidden.linksFor = links, revision
	return links
}

package workspace

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/spelling"
	"agentrun/policy"
)

// expand fills in the folder that a path starts with, as a shell would. Models write paths
// for tools as they do for commands, and a folder named $TMPDIR or ~ would join the patch.
func (w *Workspace) expand(path string) (string, error) {
	first, rest, _ := strings.Cut(path, "/")
	var folder string
	switch first {
	case "$TMPDIR", "${TMPDIR}":
		if w.cfg.Sandbox != nil {
			folder = w.cfg.Sandbox.TempDir()
		}
	case "~", "$HOME", "${HOME}":
		folder = w.home
	case "$PWD", "${PWD}":
		folder = w.cfg.Root
	default:
		return path, nil
	}
	switch {
	case fspath.Exists(filepath.Join(w.cfg.Root, first)):
		return path, nil
	case folder == "":
		return "", fmt.Errorf("this task has no %s: give a path relative to the workspace", first)
	}
	return folder + "/" + rest, nil
}

// inScratch returns the path in the scratch folder that commands see at a resolved path in /tmp.
// What the host has there, and what the policy opens by name, keeps its own path.
func (w *Workspace) inScratch(p resolvedPath) (string, bool) {
	rest, ok := fspath.Rel("/tmp", p.abs)
	if !ok || p.Zone != policy.Outside || w.cfg.Sandbox == nil || !w.cfg.Sandbox.SharesTmp() {
		return "", false
	}
	top, _, _ := strings.Cut(rest, "/")
	if top != "." && fspath.Exists("/tmp/"+top) || w.Allows(p.action(policy.Read)) || w.Allows(p.action(policy.Write)) {
		return "", false
	}
	return filepath.Join(w.cfg.Sandbox.TempDir(), rest), true
}

// NewFilesNote tells the model that the files which a call added will ship. It is empty if there are none.
func (w *Workspace) NewFilesNote(changes []event.Change) string {
	var added []string
	for _, change := range changes {
		// A file that comes back, as from the stash, is not new.
		if change.Status == "added" && !w.cfg.Tracker.Tracked(change.Path) {
			added = append(added, change.Path)
		}
	}
	if len(added) == 0 {
		return ""
	}
	slices.Sort(added)
	note := fmt.Sprintf("New in the patch, unless you delete it: %s.", spelling.List(added))
	if w.cfg.Sandbox != nil {
		note += " Scratch files go in $TMPDIR."
	}
	return note
}

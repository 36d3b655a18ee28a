package checkout

import (
	"context"
	"slices"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/fspath"
)

// hiddenCheckFolders returns the folders of the hidden checks' files, and their twins in the copy at root.
func (r Rules) hiddenCheckFolders(root string) []string {
	var folders []string
	for _, check := range r.Task.Checks {
		if check.Files != "" {
			folder, _ := fspath.Real(check.Files)
			folders = append(folders, folder)
		}
	}
	if len(folders) == 0 || root == r.Workspace || r.Task.Workspace.Repo != "" {
		return folders
	}
	// A copy is of the whole repository, so it may hold a folder that lies beside the workspace.
	top, copyTop := checkpoint.RepoRoot(r.Workspace), checkpoint.RepoRoot(root)
	for _, folder := range slices.Clone(folders) {
		if fspath.Inside(top, folder) {
			folders = append(folders, copyTop+folder[len(top):])
		}
	}
	return folders
}

// concealed returns what neither a tool nor a command may read: the hidden checks' files, and the git objects that hold them.
func (r Rules) concealed(root string) []string {
	var history []string
	for _, folder := range r.hiddenCheckFolders(r.Workspace) {
		history = append(history, checkpoint.History(folder)...)
	}
	return append(r.hiddenCheckFolders(root), history...)
}

func (c *Checkout) warnOfConcealedHistory(ctx context.Context) {
	for _, folder := range c.spec.hiddenCheckFolders(c.spec.Workspace) {
		if checkpoint.RepoRoot(folder) == checkpoint.RepoRoot(c.spec.Workspace) && checkpoint.History(folder) != nil {
			event.Warn(ctx, "git tracks the hidden check's files in %s, so its objects are hidden too, and git won't work in commands; keep the files outside the repository", folder)
		}
	}
}

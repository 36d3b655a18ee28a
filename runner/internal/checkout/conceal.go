package checkout

import (
	"context"
	"slices"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/gitdir"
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
	return r.withCopies(folders, root)
}

// concealed returns what neither a tool nor a command may read: the model's credentials, the hidden checks'
// files, the git objects that hold those, and an evaluated run's answer.
func (r Rules) concealed(root string) []string {
	var history []string
	for _, folder := range r.hiddenCheckFolders(r.Workspace) {
		history = append(history, gitdir.History(folder)...)
	}
	return slices.Concat(r.withCopies(r.Credentials, root), r.hiddenCheckFolders(root), history, r.answerPlaces())
}

func (c *Checkout) warnOfConcealedHistory(ctx context.Context) {
	if c.spec.Task.Evaluated() { // its copy has objects of its own
		return
	}
	for _, folder := range c.spec.hiddenCheckFolders(c.spec.Workspace) {
		if checkpoint.RepoRoot(folder) == checkpoint.RepoRoot(c.spec.Workspace) && gitdir.History(folder) != nil {
			event.Warn(ctx, "git tracks the hidden check's files in %s, so its objects are hidden too, "+
				"and git won't work in commands; keep the files outside the repository", folder)
		}
	}
}

package workspace

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/checkpoint"
	"agentrun/internal/fspath"
	"agentrun/policy"
)

// outsideGuard is the rule that keeps what lies outside the workspace closed, where no other does.
const outsideGuard = "guarded: outside the workspace"

// UpToRepository returns ".", "..", "../.." and so on, as far as the root of the workspace's repository.
func (w *Workspace) UpToRepository() []string {
	dirs := []string{"."}
	if name, ok := fspath.Rel(checkpoint.RepoRoot(w.cfg.Root), w.cfg.Root); ok && name != "." {
		for range strings.SplitSeq(name, "/") {
			dirs = append(dirs, path.Join(dirs[len(dirs)-1], ".."))
		}
	}
	return dirs
}

// OpenGuidance opens a file of the project's rules or skills. It logs no denial: the model asked for nothing.
// Unlike Open it reaches the rest of the repository, if the policy would allow the file in a workspace at its root.
func (w *Workspace) OpenGuidance(ctx context.Context, name string) (*File, error) {
	if _, ok := w.Readable(name); ok {
		return w.Open(ctx, name)
	}
	p, err := w.resolve(name, false)
	if err != nil {
		return nil, err
	}
	decision := w.cfg.Policy.Decide(p.action(policy.Read))
	fromRoot, inRepository := fspath.Rel(checkpoint.RepoRoot(w.cfg.Root), p.abs)
	prose := slices.Contains([]string{".md", ".mdc", ".rules", ".cursorrules"}, filepath.Ext(p.abs))
	asInside := policy.Action{Kind: policy.Read, Path: &policy.Path{Name: fromRoot, Zone: policy.Inside}}
	if !strings.HasSuffix(decision.Rule, outsideGuard) || !inRepository || !prose || !w.Allows(asInside) {
		return nil, &Denied{decision}
	}
	file, _, err := w.openRegular(p)
	return file, err
}

package checkpoint

import (
	"context"
	"slices"

	"agentrun/internal/gitdir"
	"agentrun/internal/layer"
)

// A Listing holds the names in a folder at one moment. Whoever copies the folder has several questions about
// it, and in a large tree each walk counts.
type Listing struct {
	*scope
	found []update

	copiedTo string                 // the workspace within the copy, once there is one
	copies   map[string]*layer.Item // the copy's files, by their paths from its root
}

// ListFolder walks dir, apart from the absolute folders in exclude.
func ListFolder(ctx context.Context, dir string, exclude ...string) (*Listing, error) {
	return listIn(ctx, gitdir.Find(dir), dir, exclude)
}

func listIn(ctx context.Context, repo *gitdir.Repo, dir string, exclude []string) (*Listing, error) {
	t := &Tracker{scope: newScope(dir, repo, nil, exclude), history: historyOf(nil)}
	found, err := t.newScan(ctx, listing).run(everything())
	return &Listing{scope: t.scope, found: found}, err
}

// Copy is the function Copy, by a Copier that may reuse the files of an earlier copy. Every .git is made anew.
func (l *Listing) Copy(ctx context.Context, copier *Copier, dst string) (Copied, error) {
	defer l.close()
	return l.copyWith(ctx, copier, dst, copyFile)
}

// LeftOut returns the folder that a copy is a copy of, and the outermost ignored paths in it, which the copy lacks.
func (l *Listing) LeftOut(ctx context.Context) (top string, ignored []string, err error) {
	defer l.close()
	if repo := l.top.Repo; repo.Root != l.dir && !standsAlone(repo, l.dir) {
		l, err = listIn(ctx, repo, repo.Root, l.excluded)
	}
	for _, u := range l.found {
		if u.is(isIgnored) && !l.exclude[u.path] {
			ignored = append(ignored, u.path)
		}
	}
	slices.Sort(ignored)
	return l.dir, ignored, err
}

// serves reports whether a Tracker with these options would find the same. It has to meet nested repositories itself.
func (l *Listing) serves(opts Options) bool {
	isNested := func(u update) bool { return u.is(isDotGit) && u.path != ".git" }
	return l != nil && l.dir == opts.Dir && opts.ReadOnly && len(opts.Ignore) == 0 &&
		!slices.ContainsFunc(l.found, isNested)
}

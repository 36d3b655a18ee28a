package checkpoint

import (
	"context"
	"strings"
	"sync"

	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/gitdir"
)

// source is a repository that covers the workspace, or a part of it.
type source struct {
	*gitdir.Repo
	above     string // for the workspace's own repository: the workspace's prefix within it
	at        string // for a nested repository: its prefix within the workspace
	removable bool   // its objects lie in the workspace, where an action could delete them
}

// name turns a path of the workspace into one of the repository.
func (s *source) name(path string) string { return s.above + path[len(s.at):] }

func (s *source) entry(path string) *gitdir.Entry { return s.Index().Find(s.name(path)) }

// scope knows which paths of a workspace count, and to which repository each belongs.
type scope struct {
	dir      string
	top      *source
	ignore   *gitdir.Rules
	uncover  Uncover
	exclude  map[string]bool
	excluded []string      // the same, absolute
	outer    *gitdir.Rules // the rules from outside the workspace
	rules    sync.Map      // prefix → the *gitdir.Rules last made for it, to compile them once
	nested   sync.Map      // prefix → *source
}

func newScope(dir string, repo *gitdir.Repo, ignore, exclude []string) *scope {
	s := &scope{
		dir: dir, top: &source{Repo: repo, above: repo.Prefix(dir)},
		ignore: gitdir.NewRules(strings.Join(ignore, "\n")), exclude: map[string]bool{}, excluded: exclude,
	}
	s.outer = repo.RulesAbove(s.top.above)
	for _, folder := range exclude {
		if path, inside := fspath.Rel(dir, folder); inside && path != "." {
			s.exclude[path] = true
		}
	}
	return s
}

func (s *scope) close() {
	s.top.Close()
	for _, nested := range s.nested.Range {
		nested.(*source).Close()
	}
}

// reportIndexes warns of each index that could not be read. The run can go on, as if nothing were tracked.
func (s *scope) reportIndexes(ctx context.Context) {
	report := func(in *source) {
		if err := in.TakeIndexError(); err != nil {
			event.Warn(ctx, "git's index in %s can't be read (%v), so every file counts as untracked, and "+
				"changes to tracked files that an ignore rule matches go unseen; git status tells more", in.Dir, err)
		}
	}
	report(s.top)
	for _, nested := range s.nested.Range {
		report(nested.(*source))
	}
}

// place is a folder, with the repository and rules that hold in it.
type place struct {
	prefix    string
	source    *source
	rules     *gitdir.Rules
	wasClosed bool // it, or a folder above it, could not be read at the last scan
}

func (s *scope) outside() place { return place{source: s.top, rules: s.outer} }

// enter returns the place at prefix, given the one above.
func (s *scope) enter(above place, prefix string, hasDotGit, mayHaveRules bool) place {
	p := place{prefix, above.source, above.rules, above.wasClosed}
	if hasDotGit && prefix != "" {
		if nested := s.open(above.source, prefix); nested != nil {
			p.source, p.rules = nested, nested.RulesAbove("")
		}
	}
	if mayHaveRules {
		if text := gitdir.ReadRules(s.dir + "/" + prefix + ".gitignore"); text != "" {
			cached, _ := s.rules.Load(prefix)
			last, _ := cached.(*gitdir.Rules)
			p.rules = p.rules.Below(p.source.name(prefix), text, last)
			s.rules.Store(prefix, p.rules)
		}
	}
	return p
}

// open returns the repository nested at prefix. Like git, it sees none in a folder of tracked files.
func (s *scope) open(outer *source, prefix string) *source {
	if nested, ok := s.nested.Load(prefix); ok {
		return nested.(*source)
	}
	repo := gitdir.At(s.dir+"/"+strings.TrimSuffix(prefix, "/"), false)
	if repo == nil || len(outer.Index().Under(outer.name(prefix)).Entries) > 0 {
		return nil
	}
	removable := outer.removable || repo.Dir == repo.Root+"/.git"
	nested, _ := s.nested.LoadOrStore(prefix, &source{Repo: repo, at: prefix, removable: removable})
	return nested.(*source)
}

// sourceOf returns the innermost repository that holds the path. nested is also true in a submodule
// that was never checked out.
func (s *scope) sourceOf(path string) (in *source, nested bool) {
	in = s.top
	for parent := range parents(path) {
		_, known := s.nested.Load(path[:len(parent)+1])
		if e := in.entry(parent); known || e != nil && e.Mode == gitdir.ModeGitlink {
			if inner := s.open(in, parent+"/"); inner != nil {
				in = inner
			}
			nested = true
		}
	}
	return in, nested
}

// Tracked reports whether the path is in the user's index, or that of a repository nested there.
func (t *Tracker) Tracked(path string) bool {
	if t.TrackedInRepo(t.top.name(path)) {
		return true
	}
	in, nested := t.sourceOf(path)
	return nested && in.Index().Tracks(in.name(path))
}

// ignores reports whether the rules ignore an entry of a place. Git's rules don't reach what is tracked or watched.
func (s *scope) ignores(p place, path string, dir, watched bool) bool {
	if s.exclude[path] || s.ignore.Match(path, dir) && !s.uncovers(path, dir, ByOption) {
		return true
	}
	if watched {
		return false
	}
	name, index := p.source.name(path), p.source.Index()
	if index.Tracks(name) || dir && len(index.Under(name+"/").Entries) > 0 {
		return false
	}
	return p.rules.Match(name, dir)
}

// Ignored reports whether changes to the path go unseen, by the rules as they are now.
func (t *Tracker) Ignored(path string, dir bool) bool {
	if path == "." || path == "" {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.enter(t.outside(), "", false, true)
	for parent := range parents(path) {
		if t.exclude[parent] {
			return true
		}
		hasDotGit := t.view.at(parent + "/.git").Exists()
		if t.view == nil {
			hasDotGit = fspath.Exists(t.dir + "/" + parent + "/.git")
		}
		if hasDotGit && t.ignores(p, parent, true, t.watches(parent, t.view.at(parent), true)) {
			return true
		}
		p = t.enter(p, parent+"/", hasDotGit, true)
	}
	return t.ignores(p, path, dir, t.watches(path, t.view.at(path), dir))
}

// watches reports whether the path is watched already, which no new rule can end.
func (t *Tracker) watches(path string, old entry, dir bool) bool {
	if dir {
		return old.isFolder() || t.history.above[path]
	}
	return old.isFile() || t.history.paths[path].exists()
}

// Prefix is the workspace's path within its repository, with a final slash, or "" at the root.
func (t *Tracker) Prefix() string { return t.top.above }

// TrackedInRepo is Tracked for a name from the repository's root, which may lie outside the workspace.
func (t *Tracker) TrackedInRepo(name string) bool { return t.top.Index().Tracks(name) }

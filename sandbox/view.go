package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"agentrun/internal/fspath"
	"agentrun/internal/xslices"
	"agentrun/sandbox/internal/guard"
	"agentrun/sandbox/internal/repo"
)

// A view is the file system as one command may use it. What it doesn't name is
// readable. Its paths exist and hold no links; of two that nest, the deeper decides.
type view struct {
	workspace   string
	writable    []string
	readOnly    []string          // within writable
	readable    []string          // even within hidden
	needed      []string          // programs, toolchains and git folders, to show even in a folder that starts empty
	hidden      []string          // wins over the others on the same path
	substitutes map[string]string // a file, and what to show in its place
	replaced    map[string]string // a git folder, and the copy to show in its place
	lent        map[string]string // a new place, and what to show there, read-only
	scratch     string            // the folder to show at /tmp, if any
	standIns    []Original        // to fill with links into their copies
	overlay     string            // the upper folder of an overlay on the workspace
	empty       string            // an empty file
}

// A survey is what is looked up once for all commands.
type survey struct {
	gits   []string // every .git, and the folders that they point to
	top    string   // the root of the work tree, if the workspace is in one
	tokens tokenFiles
	needed []string
	caches variables

	foreign bool // another user owns the repository
}

// Protect names repositories in the workspace that the Sandbox's own short search may miss. No command may be
// running.
func (s *Sandbox) Protect(repos []string) {
	for _, dir := range repos {
		s.nested = append(s.nested, repo.Enclosing(dir)...)
	}
	if s.confines && len(repos) > 0 {
		s.survey().tokens = findTokenFiles(s.gits())
	}
}

// gits returns every .git that is known, and the folders that they point to.
func (s *Sandbox) gits() []string { return xslices.SortedSet(slices.Concat(s.survey().gits, s.nested)) }

func (s *Sandbox) takeSurvey() *survey {
	found := &survey{gits: repo.Find(s.cfg.Workspace)}
	if enclosing := repo.Enclosing(s.cfg.Workspace); enclosing != nil {
		found.top = filepath.Dir(enclosing[0])
		found.foreign = ownedByAnother(found.top) || slices.ContainsFunc(found.gits, ownedByAnother)
	}
	if s.confines {
		found.tokens = findTokenFiles(found.gits)
		found.caches = s.redirectCaches(found.top)
		needed := append(toolLocations(), executable(), s.shell, s.programsDir(), found.top)
		for _, git := range found.gits {
			objects := resolve(filepath.Join(git, "objects"))
			needed = append(needed, repo.Alternates(objects)...)
		}
		found.needed = existing(needed...)
	}
	return found
}

func (s *Sandbox) writable() []string {
	return append([]string{s.cfg.Workspace, s.TempDir()}, s.cfg.Write...)
}

func (s *Sandbox) isWritable(path string) bool { return fspath.InsideAny(s.writable(), path) }

// maxHidden bounds the mounts or rules of one command.
const maxHidden = 2000

func (s *Sandbox) fillView(v *view, cmd Command, program string) error {
	if !s.confines {
		return nil
	}
	found, gits := s.survey(), existing(s.gits()...)
	v.workspace, v.empty, v.substitutes = s.cfg.Workspace, s.emptyFile(), map[string]string{}
	if s.SharesTmp() && fspath.HasNoLinks(s.TempDir()) {
		v.scratch = s.TempDir()
	}
	hasLinks := func(path string) bool { return !fspath.HasNoLinks(path) }
	v.writable = slices.DeleteFunc(append(s.writable(), cmd.Write...), hasLinks)
	v.readable = append(v.readable, without(existing(s.cfg.Readable...), cmd.Hide)...)
	protected := append([]string{s.root}, s.cfg.ReadOnly...)
	if cmd.ReadOnlyWorkspace {
		v.writable = without(v.writable, []string{v.workspace})
		v.readable, protected = append(v.readable, v.workspace), append(protected, v.workspace)
	}
	v.needed = slices.Concat(found.needed, gits)
	if program != s.shell {
		link := filepath.Join(resolve(filepath.Dir(program)), filepath.Base(program))
		v.needed = append(v.needed, link, resolve(program))
	}
	for _, path := range existing(slices.Concat(gits, protected)...) {
		if fspath.InsideAny(v.writable, path) {
			v.readOnly = append(v.readOnly, path)
		}
	}
	secrets := slices.Concat(s.cfg.Hide, cmd.Hide, hiddenStores(v.writable), found.tokens.foreign)
	for _, path := range existing(secrets...) {
		writable, inWorkspace := fspath.InsideAny(v.writable, path), fspath.Inside(s.cfg.Workspace, path)
		switch {
		case fspath.InsideAny(v.hidden, path) && !writable && !fspath.InsideAny(v.readable, path):
		// To hide a file, Landlock grants its siblings one by one. In the workspace that would
		// also hide from a read-only server each file that is made or saved there later.
		case s.canProtectSubpaths || !writable && !inWorkspace:
			v.hidden = append(v.hidden, path)
		case inWorkspace:
			s.recordGaps(gapHidden)
		default:
			s.recordGaps(fmt.Sprintf("%s is readable, since sandbox.write covers it", path))
		}
	}
	v.overlay = cmd.Overlay
	s.coverOriginals(v, cmd)
	if len(v.hidden) > maxHidden {
		return fmt.Errorf("cannot hide %d paths from a command, the limit is %d: let policy.read deny whole folders",
			len(v.hidden), maxHidden)
	}
	return nil
}

// guarded returns what is to be compared after a command, because the backend can't protect it.
func (s *Sandbox) guarded(cmd Command) guard.Targets {
	targets := guard.Targets{Bounds: s.writable(), Keep: cmd.Keep, Base: s.cfg.Workspace}
	// No backend can protect a .git that isn't there yet, or that is a link.
	own := filepath.Join(s.cfg.Workspace, ".git")
	if !fspath.HasNoLinks(own) {
		targets.Files = []string{own}
	}
	if s.canProtectSubpaths && !cmd.Bare {
		return targets
	}
	exposed := func(path string) bool { return cmd.Bare || s.cannotProtect(path) }
	for _, path := range s.gits() {
		if exposed(path) {
			targets.Gits = append(targets.Gits, path)
		}
	}
	if s.ward != nil {
		targets.Files, targets.Busy = append(targets.Files, s.ward.Dir), s.ward.Busy
	}
	for _, path := range s.cfg.ReadOnly {
		// A folder is one that runners write meanwhile.
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && exposed(path) {
			targets.Files = append(targets.Files, path)
		}
	}
	return targets
}

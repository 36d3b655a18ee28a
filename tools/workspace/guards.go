package workspace

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"agentrun/checkpoint"
	"agentrun/internal/layer"
	"agentrun/policy"
)

// Uncover tells a tracker which ignored paths to watch, so that ignoring a path is no way past the policy. A task
// may ignore what only its own rules deny. A rule that the run makes may hide only what could be written anyway.
func Uncover(rules *policy.Policy) checkpoint.Uncover {
	firm := rules.Firm()
	return func(name, inRepo string, dir bool, by checkpoint.Cover) bool {
		judge, p := rules, policy.Path{Name: name, InRepo: inRepo, Dir: dir}
		if by == checkpoint.ByOption {
			judge = firm
		}
		if by == checkpoint.ByCache { // caches hold files of every name, so only their place counts
			folder := p
			if !dir {
				folder = policy.Path{Name: path.Dir(name), InRepo: path.Dir(inRepo)}
			}
			if rules.DecideFolder(folder).Allowed {
				return false
			}
		}
		if dir {
			return judge.MayDenyBelow(p)
		}
		return !judge.Decide(policy.Action{Kind: policy.Write, Path: &p}).Allowed
	}
}

// PermitService judges an address that a service named by the task leads to. Only an organisation limits those.
func (w *Workspace) PermitService(ctx context.Context, url string) error {
	action := policy.Action{Kind: policy.Fetch, URL: url}
	if decision := w.firm.Decide(action); !decision.Allowed {
		return record(ctx, action, decision)
	}
	return nil
}

// decideChange judges what an action did to one path.
func (w *Workspace) decideChange(ctx context.Context, c checkpoint.Change) (policy.Action, policy.Decision, error) {
	if c.Status != "deleted" && isClosedToOwner(filepath.Join(w.cfg.Root, c.Path)) {
		why := "a file or folder must stay readable, or the changes in it can't be seen"
		return w.ChangeAction(c.Path), denial(closedRule, c.Path, why), nil
	}
	if c.IsFolder() {
		return w.decideFolderMode(ctx, c.Path)
	}
	action := w.changeAction(c)
	return action, w.cfg.Policy.Decide(action), nil
}

// isClosedToOwner reports a file of this user's that they can't read, or a folder that they can't list or search.
// A check could still get at what it holds.
func isClosedToOwner(path string) bool {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil || int(stat.Uid) != os.Geteuid() {
		return false
	}
	return !layer.IsReadable(path) || stat.Mode&unix.S_IFMT == unix.S_IFDIR && unix.Access(path, unix.X_OK) != nil
}

func (w *Workspace) changeAction(change checkpoint.Change) policy.Action {
	if change.IsLink() {
		return w.LinkAction(change.Path, LookIn(w.cfg.Root))
	}
	return w.ChangeAction(change.Path)
}

// decideFolderMode takes a folder's mode for a part of every file below it, since it can hide them from a check.
func (w *Workspace) decideFolderMode(ctx context.Context, name string) (policy.Action, policy.Decision, error) {
	action := w.named(name, true).action(policy.Write)
	decision := w.cfg.Policy.DecideFolder(*action.Path)
	files, err := w.cfg.Tracker.Files(ctx)
	for _, file := range namesBelow(name, files) {
		below := w.ChangeAction(file)
		if refusal := w.cfg.Policy.Decide(below); !refusal.Allowed {
			refusal.Subject = name
			refusal.Message = "the mode of a folder may change only if all its files may, and " + refusal.Message
			return below, refusal, err
		}
	}
	return action, decision, err
}

// keepRootMode puts back the mode that the workspace's own folder had when the action began.
func (w *Workspace) keepRootMode(ctx context.Context, effects *Effects) error {
	before := w.rootMode
	w.rootMode = 0
	info, err := os.Stat(w.cfg.Root)
	if err != nil || before == 0 || info.Mode() == before {
		return nil // the tracker reports a workspace that is gone
	}
	reverted(ctx, w.ChangeAction("."), denial(rootRule, ".", "its mode may not change"), effects)
	return os.Chmod(w.cfg.Root, before)
}

// Look says what is at a name in a workspace: its type and, for a link, its target. A missing name is a folder.
type Look func(name string) (kind fs.FileMode, target string)

// LookIn looks at the files in dir.
func LookIn(dir string) Look {
	return func(name string) (fs.FileMode, string) {
		info, err := os.Lstat(filepath.Join(dir, name))
		if err != nil {
			return fs.ModeDir, ""
		}
		target, _ := os.Readlink(filepath.Join(dir, name))
		return info.Mode().Type(), target
	}
}

// LinkAction returns the write of the link at name, with where it leads among the files that look shows.
func (w *Workspace) LinkAction(name string, look Look) policy.Action {
	action := w.ChangeAction(name)
	_, written := look(name)
	action.Path.Target = &policy.Path{Name: written, Zone: policy.Outside}
	if target, dir, inside := followWithin(name, look); inside && !hasDotDotAfterName(written) {
		*action.Path.Target = w.locate(filepath.Join(w.cfg.Root, target), dir).Path
	}
	return action
}

// hasDotDotAfterName reports a ".." after a name. Where that leads would change if the name later became a link.
func hasDotDotAfterName(target string) bool {
	descended := false
	for part := range strings.SplitSeq(target, "/") {
		if part == ".." && descended {
			return true
		}
		descended = descended || part != ".." && part != "." && part != ""
	}
	return false
}

// followWithin resolves a name without ever leaving the workspace, so that the answer holds in every checkout.
// It stops at a .git, whatever kind of file that is here.
func followWithin(name string, look Look) (target string, dir, inside bool) {
	target, dir = ".", true
	rest := strings.Split(name, "/")
	for links := 0; len(rest) > 0 && links <= maxLinks; {
		next := path.Join(target, rest[0])
		if !filepath.IsLocal(next) || path.Base(next) == ".git" {
			return next, true, false
		}
		kind, link := look(next)
		rest = rest[1:]
		switch {
		case kind != fs.ModeSymlink:
			target, dir = next, kind.IsDir()
		case path.IsAbs(link):
			return link, true, false
		default:
			links++
			rest = append(strings.Split(link, "/"), rest...)
		}
	}
	return target, dir, true
}

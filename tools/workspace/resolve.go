package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"agentrun/internal/fspath"
	"agentrun/policy"
)

const maxLinks = 40 // as in the kernel

var errTooManyLinks = errors.New("the path has too many levels of symbolic links")

// resolvedPath is a resolved path: the one that the policy judges is the one that is used.
type resolvedPath struct {
	policy.Path
	abs  string
	home string // for a path outside the workspace, which a ~/ pattern may name

	viaTmp bool // it is in the scratch folder, and was named by way of /tmp
}

func (p resolvedPath) inside() bool { return !filepath.IsAbs(p.Name) }

func (p resolvedPath) action(kind policy.Kind) policy.Action {
	return policy.Action{Kind: kind, Path: &p.Path, Home: p.home}
}

// resolve follows every link in path. With link set, a link at the end stands for itself.
func (w *Workspace) resolve(path string, link bool) (resolvedPath, error) {
	if path == "" || strings.ContainsRune(path, 0) {
		return resolvedPath{}, fmt.Errorf("%q is not a path: give one relative to the workspace, such as src/main.go", path)
	}
	path, err := w.expand(path)
	if err != nil {
		return resolvedPath{}, err
	}
	if !filepath.IsAbs(path) {
		path = w.cfg.Root + "/" + path
	}
	if device(path) {
		return resolvedPath{Path: policy.Path{Name: path, Zone: policy.Scratch}, abs: path}, nil
	}
	// A link in the scratch folder can lead back into /tmp.
	for detours := range maxLinks {
		abs, dir, err := follow(path, link)
		if err != nil {
			return resolvedPath{}, err
		}
		p := w.locate(abs, dir)
		scratch, ok := w.inScratch(p)
		if !ok {
			p.viaTmp = detours > 0
			return p, nil
		}
		path = scratch
	}
	return resolvedPath{}, errTooManyLinks
}

// device reports the paths that name a command's own streams. Resolved here, they would name the runner's.
func device(path string) bool {
	name, ok := strings.CutPrefix(path, "/dev/")
	return ok && slices.Contains([]string{"null", "stdin", "stdout", "stderr", "fd/0", "fd/1", "fd/2"}, name)
}

// follow resolves an absolute path part by part, as the kernel would, but
// also through links that dangle and folders that don't exist yet.
func follow(path string, link bool) (abs string, dir bool, err error) {
	abs, dir = "/", true
	rest := strings.Split(strings.TrimRight(path, "/"), "/")
	for links := 0; len(rest) > 0; {
		part := rest[0]
		rest = rest[1:]
		if part == "" || part == "." {
			continue
		}
		next := filepath.Join(abs, nameOnDisk(abs, part))
		info, err := os.Lstat(next)
		if err != nil || info.Mode()&fs.ModeSymlink == 0 || link && len(rest) == 0 {
			abs, dir = next, err == nil && info.IsDir()
			continue
		}
		links++
		if links > maxLinks {
			return "", false, errTooManyLinks
		}
		target, err := os.Readlink(next)
		if err != nil {
			return "", false, err
		}
		if filepath.IsAbs(target) {
			abs = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return abs, dir, nil
}

// nameOnDisk returns name as the folder spells it. macOS ignores case, and rules don't.
func nameOnDisk(dir, name string) string {
	if runtime.GOOS != "darwin" {
		return name
	}
	entries, _ := os.ReadDir(dir)
	found := name
	for _, entry := range entries {
		if entry.Name() == name {
			return name
		} else if strings.EqualFold(entry.Name(), name) {
			found = entry.Name()
		}
	}
	if _, err := os.Lstat(filepath.Join(dir, name)); err != nil {
		return name // this volume does mind the case
	}
	return found
}

// locate gathers the facts about a resolved path.
func (w *Workspace) locate(abs string, dir bool) resolvedPath {
	p := resolvedPath{Path: policy.Path{Name: abs, Zone: policy.Outside, Dir: dir}, abs: abs}
	if name, ok := fspath.Rel(w.cfg.Root, abs); ok {
		p.Name, p.Zone, p.Tracked = name, policy.Inside, w.cfg.Tracker.Tracked(name)
	} else {
		p.home = w.home
	}
	if name := w.inRepo(abs); name != p.Name {
		p.InRepo = name
	}
	within := func(folder string) bool { return fspath.Inside(folder, abs) }
	switch {
	case w.isConcealed(abs):
		p.Zone = policy.Concealed
	case within(w.cfg.Outputs.Dir):
		p.Zone = policy.Outputs
	case slices.ContainsFunc(w.cfg.Protected, within):
		p.Zone = policy.Protected
	case !p.inside() && w.cfg.Sandbox != nil && within(w.cfg.Sandbox.TempDir()):
		p.Zone = policy.Scratch
	}
	return p
}

// isConcealed reports whether abs lies in a concealed folder, and in no part of it that is spared.
func (w *Workspace) isConcealed(abs string) bool {
	return slices.ContainsFunc(w.cfg.Concealed, func(folder string) bool {
		spares := func(dir string) bool { return fspath.Inside(folder, dir) && fspath.Inside(dir, abs) }
		return fspath.Inside(folder, abs) && !slices.ContainsFunc(w.cfg.Spared, spares)
	})
}

// named is locate for a name that the tracker gave, which holds no links.
func (w *Workspace) named(name string, dir bool) resolvedPath {
	return w.locate(strings.TrimSuffix(w.cfg.Root, "/")+"/"+name, dir)
}

// PathAction returns the read or write of path, resolved, for the policy to judge.
func (w *Workspace) PathAction(kind policy.Kind, path string) (policy.Action, error) {
	p, err := w.resolve(path, false)
	return p.action(kind), err
}

// ChangeAction returns the write of a name that is known to lead through no link.
func (w *Workspace) ChangeAction(name string) policy.Action {
	return w.named(name, false).action(policy.Write)
}

// CommandAction returns the command line, run in dir, for the policy to judge.
func (w *Workspace) CommandAction(line, dir string) policy.Action {
	action := policy.Action{Kind: policy.Terminal, Command: line, Dir: dir, Workspace: w.cfg.Root, Home: w.home}
	usesTmp := false
	action.Resolve(func(abs string) policy.Path {
		p, err := w.resolve(abs, false)
		if err != nil {
			return policy.Path{Name: abs, Zone: policy.Outside}
		}
		usesTmp = usesTmp || p.viaTmp
		return p.Path
	})
	if usesTmp && w.cfg.Policy.Decide(action).Unsandboxed { // so its /tmp is the host's
		for abs := range action.Files {
			if p, err := w.resolve(abs, false); err == nil && p.viaTmp {
				action.Files[abs] = policy.Path{Name: filepath.Clean(abs), Zone: policy.Outside}
			}
		}
	}
	return action
}

// fileSystem is the part of os.Root that the workspace uses.
type fileSystem interface {
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
	Lstat(name string) (fs.FileInfo, error)
	MkdirAll(name string, perm fs.FileMode) error
	Rename(from, to string) error
	RemoveAll(name string) error
}

// hostFS reaches the paths outside the workspace that the policy allows.
type hostFS struct{}

func (hostFS) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag, perm)
}
func (hostFS) Lstat(name string) (fs.FileInfo, error)       { return os.Lstat(name) }
func (hostFS) MkdirAll(name string, perm fs.FileMode) error { return os.MkdirAll(name, perm) }
func (hostFS) Rename(from, to string) error                 { return os.Rename(from, to) }
func (hostFS) RemoveAll(name string) error                  { return os.RemoveAll(name) }

// files returns the way to p.Name. In the workspace that is an os.Root, so
// that a link swapped in after the decision can't lead out.
func (w *Workspace) files(p resolvedPath) fileSystem {
	if p.inside() {
		return w.root
	}
	return hostFS{}
}

// describeError words an error for the model: the name that it knows, and no system call.
func describeError(p resolvedPath, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", p.Name, pathErr.Err)
	}
	return err
}

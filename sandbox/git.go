package sandbox

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"agentrun/internal/fspath"
	"agentrun/internal/gitdir"
	"agentrun/sandbox/internal/repo"
)

// Commands work on copies of the workspace's git folders, so that they can stash and commit
// while the user's stay as they are. A backend that can mount shows each copy at its original's
// path. The others put a git of ours on the PATH, which leads the real one to the copy.

// gitCopiesVariable tells our git where the copies are.
const gitCopiesVariable = "AGENTRUN_GIT_COPIES"

// modelGit is the git state that the model's commands share.
type modelGit struct {
	mu       sync.Mutex
	made     bool
	copies   []*repo.Copy
	excluded map[string]bool // the paths that git has been told to leave alone
}

// reset makes the next command start from the user's state again.
func (g *modelGit) reset() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.made, g.copies, g.excluded = false, nil, nil
}

// Stashed reports whether the model's commands have left changes in git's stash, which ends with the Sandbox.
func (s *Sandbox) Stashed() bool {
	s.git.mu.Lock()
	defer s.git.mu.Unlock()
	return slices.ContainsFunc(s.git.copies, (*repo.Copy).Stashed)
}

// giveGitState points the job at the model's copies, or at new ones that last for this command.
func (s *Sandbox) giveGitState(cmd Command, j *job) error {
	copies, err := s.gitCopiesFor(cmd, j)
	if err != nil {
		return err
	}
	if s.canMount {
		return s.mountGitCopies(copies, j)
	}
	places := map[string]string{}
	for _, c := range copies {
		places[c.Original] = c.Dir
		j.view.writable = append(j.view.writable, c.Dir)
	}
	encoded, err := json.Marshal(places)
	j.env[gitCopiesVariable] = string(encoded)
	return err
}

func (s *Sandbox) gitCopiesFor(cmd Command, j *job) ([]*repo.Copy, error) {
	if cmd.FromModel {
		s.git.mu.Lock()
		defer s.git.mu.Unlock()
		if s.git.made {
			return s.git.copies, nil
		}
	}
	dir, err := os.MkdirTemp(s.root, "git-")
	if err != nil {
		return nil, err
	}
	copies, err := s.copyGitFolders(dir, j.view)
	if cmd.FromModel && err == nil {
		s.git.made, s.git.copies = true, copies
	} else {
		j.after(func() error { _ = fspath.RemoveTree(dir); return nil }) // Close tries again
	}
	return copies, err
}

func (s *Sandbox) copyGitFolders(into string, v view) ([]*repo.Copy, error) {
	var copies []*repo.Copy
	var outermost []string
	for _, git := range existing(s.gits()...) { // a folder sorts before its content
		if !gitdir.IsGitFolder(git) || fspath.InsideAny(outermost, git) {
			continue
		}
		outermost = append(outermost, git)
		// A copy would show what is hidden in the original, and cover what is writable there.
		holds := func(path string) bool { return fspath.Inside(git, path) }
		if fspath.InsideAny(v.hidden, git) || slices.ContainsFunc(slices.Concat(v.hidden, v.writable), holds) {
			continue
		}
		c := &repo.Copy{Original: git, Dir: filepath.Join(into, strconv.Itoa(len(copies))), Lender: git}
		if s.canMount {
			c.Lender = c.Dir + "-borrowed"
		}
		if err := c.Make(s.survey().tokens.own); err != nil {
			return nil, err
		}
		copies = append(copies, c)
	}
	return copies, nil
}

// mountGitCopies covers each original with its copy, and shows elsewhere what the copy borrows.
func (s *Sandbox) mountGitCopies(copies []*repo.Copy, j *job) error {
	j.view.replaced, j.view.lent = map[string]string{}, map[string]string{}
	for _, c := range copies {
		j.view.replaced[c.Original] = c.Dir
		for _, name := range c.Borrowed {
			source, target := filepath.Join(c.Original, name), filepath.Join(c.Lender, name)
			if !fspath.HasNoLinks(source) {
				continue
			}
			if err := os.MkdirAll(target, 0o700); err != nil {
				return err
			}
			j.view.lent[target] = source
			// Relative paths in this list would lead nowhere from its new place.
			if alternates := repo.Alternates(source); len(alternates) > 0 {
				list, err := s.sharedFile([]byte(strings.Join(alternates, "\n") + "\n"))
				if err != nil {
					return err
				}
				j.view.lent[filepath.Join(target, "info", "alternates")] = list
			}
		}
	}
	return nil
}

// excludeScript marks its arguments so that git neither stashes, resets nor cleans them.
const excludeScript = `git ls-files -z -- "$@" | git update-index -z --skip-worktree --stdin
exclude=$(git rev-parse --git-path info/exclude) && mkdir -p "${exclude%/*}" &&
	printf '\n%s' "$PATTERNS" >> "$exclude"`

// excludeFromGit keeps the model's git away from the files that commands can't read or
// change. To git they look edited, and a stash would fail halfway at the first of them.
func (s *Sandbox) excludeFromGit(ctx context.Context, cmd Command) {
	top := s.survey().top
	if top == "" || cmd.Script != "" && !strings.Contains(cmd.Script, "git") {
		return
	}
	argv := []string{"/bin/sh", "-c", excludeScript, "sh"}
	var patterns strings.Builder
	literal := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, " ", `\ `, "\n", "?")
	s.git.mu.Lock()
	if s.git.excluded == nil {
		s.git.excluded = map[string]bool{}
	}
	for _, path := range slices.Concat(cmd.Hide, s.cfg.Hide, s.cfg.ReadOnly) {
		if fspath.Inside(s.cfg.Workspace, path) && !s.git.excluded[path] {
			s.git.excluded[path] = true
			argv = append(argv, s.display(path))
			patterns.WriteString(literal.Replace(strings.TrimPrefix(path, top)) + "\n")
		}
	}
	s.git.mu.Unlock()
	if patterns.Len() > 0 {
		// If this fails, git itself names the file that it can't change.
		env := []string{"GIT_LITERAL_PATHSPECS=1", "PATTERNS=" + patterns.String()}
		_, _ = s.Run(ctx, Command{Argv: argv, Env: env, Hide: cmd.Hide, FromModel: true})
	}
}

// ownedByAnother reports whether git would refuse a repository at this path as someone else's.
func ownedByAnother(path string) bool {
	var stat syscall.Stat_t
	return syscall.Stat(path, &stat) == nil && int(stat.Uid) != os.Geteuid()
}

// execGit is our git: it becomes the next git on the PATH.
func execGit(args []string) error {
	folders := filepath.SplitList(os.Getenv("PATH"))
	for i, folder := range slices.Backward(folders) {
		if target, _ := os.Readlink(filepath.Join(folder, "git")); target == executable() {
			folders = folders[i+1:]
			break
		}
	}
	dir, _ := syscall.Getwd() // if it is gone, git says so
	path, err := lookPath("git", dir, strings.Join(folders, string(filepath.ListSeparator)))
	if err != nil {
		return err
	}
	var copies map[string]string
	_ = json.Unmarshal([]byte(os.Getenv(gitCopiesVariable)), &copies) // a command may have cleared it
	env := slices.Concat(repo.Redirect(copies, dir, args), os.Environ())
	return syscall.Exec(path, append([]string{path}, args...), env)
}

package repo

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"agentrun/internal/gitdir"
	"agentrun/internal/layer"
)

// stateFolders are the parts of a git folder that everyday commands change.
var stateFolders = []string{
	"refs", "reftable", "logs", "info", "hooks", "rebase-merge", "rebase-apply", "sequencer", "rr-cache",
}

// These go before and after the user's settings. A commit needs an author and can't reach a signing
// key, and whatever git starts in the background is killed with the command.
const (
	fallbackSettings = "[user]\n\tname = agentrun\n\temail = agentrun@localhost\n"
	fixedSettings    = "\n[commit]\n\tgpgSign = false\n[tag]\n\tgpgSign = false\n" +
		"[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n[core]\n\tfsmonitor = false\n"
)

// A Copy is a git folder that commands may change in place of the user's. It has its own
// refs, index and settings. It borrows what is large, above all the objects.
type Copy struct {
	Original, Dir string
	Lender        string   // where commands find the borrowed folders: Original, or a place to mount them
	Borrowed      []string // relative to Original, and to Lender

	source *os.Root
	tokens []string
}

// Make fills c.Dir. It takes the credentials out of the token files.
func (c *Copy) Make(tokenFiles []string) (err error) {
	// Under Landlock a command can plant links in the original. None may lead the runner out of it.
	c.source, err = os.OpenRoot(c.Original)
	if err != nil {
		return err
	}
	defer func() { _ = c.source.Close() }()
	c.tokens = tokenFiles
	return c.copyFolder(".", c.copyGitPart)
}

// Stashed reports whether commands have put something in the stash, and left it there.
func (c *Copy) Stashed() bool { return layer.Lstat(filepath.Join(c.Dir, "logs/refs/stash")).Size > 0 }

// copyFolder copies a folder's files and links, and leaves each folder in it to copySubfolder.
func (c *Copy) copyFolder(dir string, copySubfolder func(name string) error) error {
	if err := os.MkdirAll(filepath.Join(c.Dir, dir), 0o700); err != nil {
		return err
	}
	entries, _ := fs.ReadDir(c.source.FS(), dir) // what the runner can't read, commands can't either
	for _, entry := range entries {
		var err error
		switch name := filepath.Join(dir, entry.Name()); {
		case strings.HasSuffix("/"+name, "/refs/stash"): // after a stash that saved nothing, a pop would take the user's
		case entry.IsDir():
			err = copySubfolder(name)
		case entry.Type() == fs.ModeSymlink:
			err = c.copyLink(name)
		case entry.Type().IsRegular() && !strings.HasSuffix(name, ".lock") && !strings.HasSuffix(name, ".sample"):
			err = c.copyFile(name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Copy) copyTree(dir string) error { return c.copyFolder(dir, c.copyTree) }

// copyGitPart handles a folder that lies directly in a git folder.
func (c *Copy) copyGitPart(dir string) error {
	switch name := filepath.Base(dir); {
	case slices.Contains(stateFolders, name):
		return c.copyTree(dir)
	case name == "modules" || name == "worktrees":
		return c.copyGitFolders(dir)
	case name == "objects":
		return c.writeAlternates(dir, c.borrow(dir))
	case name == "lfs": // git-lfs looks for lfs/objects beside each alternate
		c.borrow(dir)
		return nil
	}
	if entries, _ := fs.ReadDir(c.source.FS(), dir); len(entries) == 0 {
		return nil
	}
	return os.Symlink(c.borrow(dir), filepath.Join(c.Dir, dir))
}

// copyGitFolders handles the git folders of submodules, whose names may hold slashes, and of linked worktrees.
func (c *Copy) copyGitFolders(dir string) error {
	if gitdir.IsGitFolder(filepath.Join(c.Original, dir)) {
		return c.copyFolder(dir, c.copyGitPart)
	}
	return c.copyFolder(dir, c.copyGitFolders)
}

func (c *Copy) borrow(dir string) (lent string) {
	c.Borrowed = append(c.Borrowed, dir)
	return filepath.Join(c.Lender, dir)
}

func (c *Copy) writeAlternates(objects, alternate string) error {
	dir := filepath.Join(c.Dir, objects)
	if err := errors.Join(os.MkdirAll(dir+"/info", 0o700), os.Mkdir(dir+"/pack", 0o700)); err != nil {
		return err
	}
	return os.WriteFile(dir+"/info/alternates", []byte(alternate+"\n"), 0o600)
}

func (c *Copy) copyLink(name string) error {
	target, err := c.source.Readlink(name)
	if err != nil {
		return nil // it is gone
	}
	if !filepath.IsAbs(target) && !filepath.IsLocal(filepath.Join(filepath.Dir(name), target)) {
		target = filepath.Join(c.Original, filepath.Dir(name), target)
	}
	if filepath.Base(name) == "objects" {
		return c.writeAlternates(name, target)
	}
	return os.Symlink(target, filepath.Join(c.Dir, name))
}

func (c *Copy) copyFile(name string) error {
	in, err := c.source.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	info, err := in.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	content, err := c.adapt(name, in)
	if err != nil {
		return err
	}
	out, err := os.OpenFile(filepath.Join(c.Dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm()|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	// Git trusts the index's entries by comparing their times with the index's own.
	return errors.Join(err, out.Close(), os.Chtimes(out.Name(), time.Time{}, info.ModTime()))
}

// adapt returns what a file holds in the copy.
func (c *Copy) adapt(name string, content io.Reader) (io.Reader, error) {
	path := filepath.Join(c.Original, name)
	holdsToken := slices.Contains(c.tokens, path)
	isConfig := filepath.Base(name) == "config" && !strings.Contains("/"+name, "/refs/") &&
		gitdir.IsGitFolder(filepath.Dir(path))
	if !holdsToken && !isConfig {
		return content, nil
	}
	data, err := io.ReadAll(content)
	config := string(data)
	if holdsToken {
		config, _ = redact(config)
	}
	if isConfig {
		config = fallbackSettings + strings.TrimPrefix(config, "\uFEFF") + fixedSettings
	}
	return strings.NewReader(config), err
}

// Alternates returns the object folders that the one given borrows from, directly or not. The caller
// shows them to commands, so a line in the list must not be able to name just any folder.
func Alternates(objects string) []string {
	return gitdir.Alternates(objects, func(dir string) bool { return filepath.Base(dir) == "objects" })
}

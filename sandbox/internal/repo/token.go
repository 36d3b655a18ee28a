package repo

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"agentrun/internal/gitdir"
	"agentrun/internal/lazy"
	"agentrun/internal/xslices"
	"agentrun/sandbox/internal/guard"
)

// TokenFiles returns the configuration files of the git folders, and those that they include, that hold credentials.
// A git folder holds those of its submodules and linked worktrees, wherever they are checked out, so these count too.
func TokenFiles(gits []string) []string {
	var configs []string
	for _, git := range gits {
		configs = append(configs, configsIn(git, true)...)
	}
	return withTokens(xslices.SortedSet(configs))
}

// configsIn names the configuration files of a git folder, and of those within it. A submodule's name may hold
// slashes, so plain folders may lie between.
func configsIn(dir string, isGit bool) (configs []string) {
	if isGit {
		configs = []string{filepath.Join(dir, "config"), filepath.Join(dir, "config.worktree")}
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() && (!isGit || name == "modules" || name == "worktrees") {
			inner := filepath.Join(dir, name)
			configs = append(configs, configsIn(inner, !isGit && gitdir.IsGitFolder(inner))...)
		}
	}
	return configs
}

// UserTokenFiles is TokenFiles for the user's own configuration.
func UserTokenFiles() []string { return withTokens(gitdir.UserConfigs()) }

func withTokens(queue []string) (found []string) {
	for i := 0; i < len(queue); i++ {
		config, _ := readSmall(queue[i])
		if _, lines := redact(config); len(lines) > 0 || isWithheld(queue[i]) {
			found = append(found, queue[i])
		}
		for _, path := range values(queue[i], "path") {
			queue = xslices.AppendNew(queue, gitdir.Included(queue[i], path))
		}
	}
	return found
}

// HasJobToken reports whether the file holds a token in the form that actions/checkout leaves.
func HasJobToken(path string) bool { return len(values(path, "extraheader")) > 0 || isWithheld(path) }

// A Redaction is what was taken out of a file.
type Redaction struct {
	Path  string
	Lines []Line
}

// A Line is a line with credentials, and what stands in for it.
type Line struct{ Original, StandIn string }

// Redact returns the configuration file's content without its credentials.
func Redact(path string) ([]byte, Redaction, error) {
	config, err := readSmall(path)
	redacted, lines := redact(config)
	return []byte(redacted), Redaction{path, lines}, err
}

// The two forms of credentials in git's configuration.
var (
	extraHeader = lazy.Regexp(`(?i)extraheader\s*=.*`)
	login       = lazy.Regexp(`(?i)(https?://)[^/\s"]+@`)
)

func redact(config string) (string, []Line) {
	var out strings.Builder
	var lines []Line
	for full := range strings.Lines(config) {
		line := strings.TrimRight(full, "\r\n")
		clean := extraHeader().ReplaceAllString(line, "") // a section's header may stand before it
		clean = login().ReplaceAllString(clean, "$1")
		if clean != line {
			clean += fmt.Sprintf(" # agentrun withholds credentials here while a command runs (%d)", len(lines))
			lines = append(lines, Line{line, clean})
		}
		out.WriteString(clean + full[len(line):])
	}
	return out.String(), lines
}

// Undo puts the credentials back, and keeps whatever else has changed in the file.
func (r Redaction) Undo() error {
	config, err := readSmall(r.Path)
	if err == nil {
		for _, line := range r.Lines {
			config = strings.Replace(config, line.StandIn, line.Original, 1)
		}
		err = guard.Rewrite(r.Path, []byte(config))
	}
	if err != nil {
		return fmt.Errorf("cannot put the credentials back in %s: %w", r.Path, err)
	}
	return nil
}

// withheld is for the whole process, since sandboxes can share a repository.
var withheld = struct {
	sync.Mutex
	files map[string]*withholding
}{files: map[string]*withholding{}}

type withholding struct {
	Redaction
	users int
}

func isWithheld(path string) bool {
	withheld.Lock()
	defer withheld.Unlock()
	return withheld.files[path] != nil
}

// Withhold takes the credentials out of the file itself, until every caller has given them back.
func Withhold(path string) (r Redaction, giveBack func() error, err error) {
	withheld.Lock()
	defer withheld.Unlock()
	w := withheld.files[path]
	if w == nil {
		redacted, redaction, err := Redact(path)
		if err == nil {
			err = guard.Rewrite(path, redacted)
		}
		if err != nil {
			return Redaction{}, nil, err
		}
		w = &withholding{Redaction: redaction}
		withheld.files[path] = w
	}
	w.users++
	return w.Redaction, func() error {
		withheld.Lock()
		defer withheld.Unlock()
		w.users--
		if w.users > 0 {
			return nil
		}
		delete(withheld.files, path)
		return w.Undo()
	}, nil
}

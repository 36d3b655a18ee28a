package sandbox

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"agentrun/internal/fspath"
)

// pathOf returns the file that a word of a command or of its output may name.
func (s *Sandbox) pathOf(cmd Command, word string) string {
	for _, home := range []string{"~/", "$HOME/"} {
		if rest, ok := strings.CutPrefix(word, home); ok {
			return filepath.Join(os.Getenv("HOME"), rest)
		}
	}
	return fspath.From(s.dirOf(cmd), word)
}

// hiddenPaths returns what the policy hides from the command, and the credential stores that are hidden.
func (s *Sandbox) hiddenPaths(cmd Command) (byPolicy, stores []string) {
	return slices.DeleteFunc(existing(slices.Concat(s.cfg.Hide, cmd.Hide)...), s.cannotProtect),
		slices.DeleteFunc(hiddenStores(s.cfg.Write), s.cannotProtect)
}

// explainHidden says why the path is hidden, if it is.
func (s *Sandbox) explainHidden(path string, byPolicy, stores []string) string {
	// Of two paths that nest, the deeper decides.
	shown := slices.Concat(s.writable(), s.cfg.Readable)
	hides := func(hidden string) bool {
		isBetween := func(dir string) bool {
			return dir != hidden && fspath.Inside(hidden, dir) && fspath.Inside(dir, path)
		}
		return fspath.Inside(hidden, path) && !slices.ContainsFunc(shown, isBetween)
	}
	switch {
	case slices.ContainsFunc(byPolicy, hides) && isDotenv(path):
		return fmt.Sprintf("The policy hides %s from commands; policy.read.allow can name it, "+
			"or the task's env can set its variables.", s.display(path))
	case slices.ContainsFunc(byPolicy, hides):
		return fmt.Sprintf("The sandbox hides %s: policy.read denies it, or it is kept from the model.", s.display(path))
	case slices.ContainsFunc(stores, hides):
		return fmt.Sprintf("The sandbox hides %s; pass what a command needs with pass_env.", path)
	}
	return ""
}

func isDotenv(path string) bool { return strings.HasPrefix(filepath.Base(path)+".", ".env.") }

// explainNamed tells of a hidden file that the command or its output names. Such a file
// can look empty, and then no error points to it.
func (s *Sandbox) explainNamed(cmd Command, output string) string {
	// In the output, a bare word such as "private" is unlikely to mean the folder.
	paths := slices.DeleteFunc(splitWords(output), func(word string) bool { return !strings.ContainsAny(word, "./") })
	byPolicy, stores := s.hiddenPaths(cmd)
	// Nor does "npm run" mean a run folder of that name.
	namesOwn := func(word string) bool {
		return !strings.ContainsAny(word, "./") && slices.Contains(s.cfg.ReadOnly, s.pathOf(cmd, word))
	}
	for _, word := range append(slices.DeleteFunc(splitWords(cmd.Script), namesOwn), paths...) {
		if why := s.explainHidden(s.pathOf(cmd, word), byPolicy, stores); why != "" {
			return why
		}
	}
	return ""
}

// explainDotenv tells of a hidden .env if the output names one of its variables.
func (s *Sandbox) explainDotenv(cmd Command, output string) string {
	byPolicy, _ := s.hiddenPaths(cmd)
	words := splitWords(output)
	for _, path := range byPolicy {
		if !isDotenv(path) {
			continue
		}
		content, _, _ := fspath.ReadRegular(path, unix.O_NOFOLLOW, 1<<20)
		for line := range strings.Lines(string(content)) {
			name, _, isSetting := strings.Cut(strings.TrimPrefix(line, "export "), "=")
			name = strings.TrimSpace(name)
			isNamed := func(word string) bool { return strings.HasSuffix("."+strings.Trim(word, "$."), "."+name) }
			if isSetting && name != "" && slices.ContainsFunc(words, isNamed) {
				return s.explainHidden(path, byPolicy, nil)
			}
		}
	}
	return ""
}

// explainMissing tells of a file that the host has in a folder which commands get anew.
func (s *Sandbox) explainMissing(line string) string {
	for _, path := range splitWords(line) {
		if fspath.InsideAny(slices.Concat(s.writable(), s.cfg.Readable, s.survey().needed), path) {
			continue
		}
		if fspath.Inside("/var/tmp", path) && !exists(path) {
			return "In the sandbox /var/tmp starts empty for each command; $TMPDIR is kept between commands."
		}
		info, err := os.Stat(path)
		switch {
		case err != nil || !fspath.InsideAny([]string{systemTmp, "/var/tmp", "/run", "/var/run"}, filepath.Dir(path)):
		case info.Mode().Type() == fs.ModeSocket:
			return hostSockets
		default:
			return fmt.Sprintf("The sandbox does not show the host's %s; sandbox.write can add it.", path)
		}
	}
	return ""
}

// explainPaths tells why a file that the line names could not be read or, with refusedWrite, written.
func (s *Sandbox) explainPaths(cmd Command, line string, refusedWrite bool) string {
	byPolicy, stores := s.hiddenPaths(cmd)
	words := splitWords(line)
	for i, word := range slices.Backward(words) {
		if i == 0 && len(words) > 3 { // the program's own name
			break
		}
		path := resolve(s.pathOf(cmd, word))
		why := s.explainHidden(path, byPolicy, stores)
		if refusedWrite {
			why = cmp.Or(why, s.explainUnwritable(path))
		}
		if why != "" {
			return why
		}
	}
	return ""
}

func (s *Sandbox) explainUnwritable(path string) string {
	isIn := func(o Original) bool { return fspath.Inside(o.Dir, path) }
	switch {
	case strings.Contains(path+"/", "/.git/") && !s.Exposes(path):
		return "The sandbox keeps this .git read-only. Change the working files: they make the patch."
	case fspath.InsideAny(s.cfg.ReadOnly, path):
		return fmt.Sprintf("The sandbox keeps %s read-only, as it belongs to the run.", s.display(path))
	case !s.isWritable(path) && slices.ContainsFunc(s.cfg.Originals, isIn):
		return fmt.Sprintf("The workspace is a copy, and %s is in its original, which is out of reach.", path)
	case s.isWritable(path), path == resolve(s.shell), !userCanWrite(path), s.SharesTmp() && isScratch(path):
		return ""
	case isScratch(path):
		return fmt.Sprintf("Under %s, /tmp is read-only; use $TMPDIR, which is kept between commands.", s.Backend())
	}
	return fmt.Sprintf("The sandbox lets commands write only the workspace and $TMPDIR; sandbox.write can add %s.", path)
}

// isScratch reports whether path lies in /tmp, and is no part of anything that the host has there.
func isScratch(path string) bool {
	rest, ok := strings.CutPrefix(path, systemTmp+"/")
	name, _, _ := strings.Cut(rest, "/")
	return ok && !exists(filepath.Join(systemTmp, name))
}

// userCanWrite reports whether the path could be written outside the sandbox.
func userCanWrite(path string) bool {
	for !exists(path) && path != "/" {
		path = filepath.Dir(path)
	}
	return unix.Access(path, unix.W_OK) == nil
}

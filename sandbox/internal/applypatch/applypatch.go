// Package applypatch is the program apply_patch, with which OpenAI's models are trained
// to edit files. It runs as any command does, so the sandbox and the policy hold for it.
package applypatch

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const maxSize = 64 << 20 // of a patch, and of a file

var errTooLarge = fmt.Errorf("it is over %d MiB", maxSize>>20)

// Main applies the patch in the one argument, or else on stdin. It changes nothing unless every hunk fits.
func Main(args []string, stdin io.Reader, stdout io.Writer) error {
	if len(args) > 1 {
		return errors.New("give the patch on stdin, or as one argument")
	}
	if len(args) == 1 {
		stdin = strings.NewReader(args[0])
	}
	patch, err := io.ReadAll(io.LimitReader(stdin, maxSize+1))
	if err != nil {
		return err
	} else if len(patch) > maxSize {
		return errTooLarge
	}
	sections, err := parse(string(patch))
	if err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	var p plan
	var summary strings.Builder
	for _, s := range sections {
		line, err := p.add(s)
		if err != nil {
			return fmt.Errorf("nothing was changed: %s: %w", s.path, err)
		}
		summary.WriteString(line + "\n")
	}
	if err := p.carryOut(); err != nil {
		return err
	}
	_, err = io.WriteString(stdout, "Applied the patch:\n"+summary.String())
	return err
}

// A file is a path, and what it holds.
type file struct {
	path    string
	exists  bool
	content string
	mode    fs.FileMode
}

func load(path string) (file, error) {
	f := file{path: path, mode: 0o666}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return f, nil
	case err != nil:
		return f, err
	case !info.Mode().IsRegular():
		return f, errors.New("it is not a file")
	case info.Size() > maxSize:
		return f, errTooLarge
	}
	content, err := os.ReadFile(path)
	return file{path, true, string(content), info.Mode().Perm()}, err
}

func (f file) store() error {
	if !f.exists {
		return os.Remove(f.path)
	}
	if err := os.MkdirAll(filepath.Dir(f.path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(f.path, []byte(f.content), f.mode)
}

// A plan holds each file that the patch names, as it is and as it will be.
type plan struct {
	before []file
	after  []*file
}

func (p *plan) open(path string) (*file, error) {
	path = filepath.Clean(path)
	if i := slices.IndexFunc(p.before, func(f file) bool { return f.path == path }); i >= 0 {
		return p.after[i], nil
	}
	f, err := load(path)
	p.before, p.after = append(p.before, f), append(p.after, &f)
	return &f, err
}

// add plans one section, and returns its line of the summary.
func (p *plan) add(s section) (string, error) {
	f, err := p.open(s.path)
	switch {
	case err != nil:
		return "", err
	case s.marker == addFile:
		status := "A "
		if f.exists {
			status = "M "
		}
		f.exists = true
		f.content, err = replace(f.content, s.hunks)
		return status + s.path, err
	case !f.exists:
		return "", errors.New("there is no such file")
	case s.marker == deleteFile:
		f.exists, f.content = false, ""
		return "D " + s.path, nil
	case len(s.hunks) == 0:
		return "", errors.New("the patch has no hunk for it")
	}
	f.content, err = update(f.content, s.hunks)
	if err != nil || s.newPath == "" || filepath.Clean(s.newPath) == f.path {
		return "M " + s.path, err
	}
	moved, err := p.open(s.newPath)
	if err != nil {
		return "", err
	} else if moved.exists {
		return "", fmt.Errorf("%s already exists", s.newPath)
	}
	moved.exists, moved.content, moved.mode = true, f.content, f.mode
	f.exists, f.content = false, ""
	return "R " + s.path + " -> " + s.newPath, nil
}

// carryOut writes the files. If one can't be written, it puts that one and the earlier ones back.
func (p *plan) carryOut() error {
	var undo []file
	for i, f := range p.after {
		if *f == p.before[i] || !f.exists && !p.before[i].exists {
			continue
		}
		if err := f.store(); err != nil {
			if now, _ := load(f.path); now != p.before[i] {
				undo = append(undo, p.before[i])
			}
			for _, old := range slices.Backward(undo) { // on a full disk, each makes room for the one before it
				err = errors.Join(err, old.store())
			}
			return err
		}
		undo = append(undo, p.before[i])
	}
	return nil
}

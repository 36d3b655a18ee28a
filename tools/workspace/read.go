package workspace

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"agentrun/internal/reason"
	"agentrun/policy"
)

// maxWhole is the largest file that is read into memory, to search or to edit.
const maxWhole = 64 << 20

// readFlags never follow a link, since paths arrive resolved, and never wait for a pipe's writer.
const readFlags = os.O_RDONLY | syscall.O_NOFOLLOW | syscall.O_NONBLOCK

// File is a regular file that the policy lets the model read.
type File struct {
	*os.File
	Path string // relative to the workspace, or absolute outside it
}

// Open opens a file for reading.
func (w *Workspace) Open(ctx context.Context, path string) (*File, error) {
	p, err := w.resolve(path, false)
	if err != nil {
		return nil, err
	}
	if err := w.permitRead(ctx, p); err != nil {
		return nil, err
	}
	file, _, err := w.openRegular(p)
	return file, err
}

// decideRead judges a read, by the path and by the file's other names.
func (w *Workspace) decideRead(ctx context.Context, p resolvedPath) policy.Decision {
	decision := w.cfg.Policy.Decide(p.action(policy.Read))
	if info, err := w.files(p).Lstat(p.Name); err == nil && decision.Allowed && w.linksToHidden(ctx, p, info) {
		return hardLinkDenial(p)
	}
	return decision
}

func (w *Workspace) permitRead(ctx context.Context, p resolvedPath) error {
	return record(ctx, p.action(policy.Read), w.decideRead(ctx, p))
}

// openRegular opens a path that has been judged, unless it is anything but a regular file.
func (w *Workspace) openRegular(p resolvedPath) (*File, fs.FileInfo, error) {
	file, err := w.files(p).OpenFile(p.Name, readFlags, 0)
	if err != nil {
		return nil, nil, describeError(p, err)
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = fmt.Errorf("%s: %w", p.Name, syscall.EISDIR)
	case !info.Mode().IsRegular():
		err = fmt.Errorf("%s is not a regular file", p.Name)
	default:
		return &File{File: file, Path: p.Name}, info, nil
	}
	_ = file.Close()
	return nil, nil, err
}

// readWhole reads a path that has been judged.
func (w *Workspace) readWhole(p resolvedPath) ([]byte, fs.FileInfo, error) {
	file, info, err := w.openRegular(p)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	if info.Size() > maxWhole {
		return nil, nil, fmt.Errorf("%s is larger than %d MiB", p.Name, maxWhole>>20)
	}
	content := make([]byte, info.Size())
	_, err = io.ReadFull(file, content)
	return content, info, err
}

// Entry is one name in a folder.
type Entry struct {
	Name               string
	Dir, Link, Ignored bool
	Size               int64
}

// List returns a folder's entries by name, less those that the policy hides.
func (w *Workspace) List(ctx context.Context, path string) ([]Entry, error) {
	p, err := w.resolve(path, false)
	if err != nil {
		return nil, err
	}
	// Under rules such as allow: [src/*.go] a folder is never allowed by name,
	// yet the way to the allowed files must be visible.
	var files []string
	if w.cfg.Policy.RestrictsReads() {
		files, err = w.Files(ctx)
		if err != nil {
			return nil, err
		}
	}
	leads := func(dir resolvedPath) bool { return dir.Dir && len(namesBelow(dir.Name, files)) > 0 }
	if !leads(p) {
		if _, err := w.Permit(ctx, p.action(policy.Read)); err != nil {
			return nil, err
		}
	}
	dir, err := w.files(p).OpenFile(p.Name, readFlags|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, describeError(p, err)
	}
	defer dir.Close()
	found, err := dir.ReadDir(-1)
	if err != nil {
		return nil, describeError(p, err)
	}

	var entries []Entry
	for _, item := range found {
		child := w.locate(filepath.Join(p.abs, item.Name()), item.IsDir())
		if item.Name() == ".git" || !w.Allows(child.action(policy.Read)) && !leads(child) {
			continue
		}
		entry := Entry{Name: item.Name(), Dir: item.IsDir(), Link: item.Type()&fs.ModeSymlink != 0}
		entry.Ignored = child.inside() && w.cfg.Tracker.Ignored(child.Name, entry.Dir)
		if info, err := os.Lstat(child.abs); err == nil && info.Mode().IsRegular() {
			entry.Size = info.Size()
		}
		entries = append(entries, entry)
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, nil
}

// namesBelow returns those of the sorted names that lie in dir.
func namesBelow(dir string, names []string) []string {
	if dir == "." {
		return names
	}
	from, _ := slices.BinarySearch(names, dir+"/")
	to, _ := slices.BinarySearch(names, dir+string('/'+1))
	return names[from:to]
}

// Files returns the files that git doesn't ignore and the model may read, sorted.
// The caller must not change the slice.
func (w *Workspace) Files(ctx context.Context) ([]string, error) {
	files, err := w.cfg.Tracker.Files(ctx)
	if err != nil {
		return nil, environmentError(ctx, reason.ScanFailed, err)
	}
	denied := w.unreadableAmong(files)
	if len(denied) == 0 {
		return files, nil
	}
	return slices.DeleteFunc(slices.Clone(files), func(name string) bool { return listed(denied, name) }), nil
}

// unreadable judges one of the tracker's files. It runs over whole trees, so
// it asks the policy only where that can deny.
func (w *Workspace) unreadable(name string) bool {
	if !w.cfg.Policy.RestrictsReads() && !mayBeGuarded(name) && len(w.cfg.Concealed) == 0 {
		return false
	}
	return !w.Allows(w.named(name, false).action(policy.Read))
}

func mayBeGuarded(name string) bool {
	base := name[strings.LastIndexByte(name, '/')+1:]
	return len(base) >= len(".env") && strings.EqualFold(base[:len(".env")], ".env")
}

// ReadListed reads one of Files into buf. It refuses links.
func (w *Workspace) ReadListed(name string, buf []byte) ([]byte, error) {
	// The scan met no link above the file, so os.Root's walk would only cost time.
	path := w.cfg.Root + "/" + name
	fd, err := syscall.Open(path, readFlags|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	defer syscall.Close(fd)
	var stat syscall.Stat_t
	if err := syscall.Fstat(fd, &stat); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if stat.Mode&syscall.S_IFMT != syscall.S_IFREG {
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	if stat.Size > maxWhole {
		return nil, fmt.Errorf("%s is over %d MiB: %w", name, maxWhole>>20, syscall.EFBIG)
	}
	if stat.Nlink > 1 {
		p := w.named(name, false)
		if info, err := os.Lstat(path); err != nil || w.linksToHidden(context.Background(), p, info) {
			return nil, &Denied{hardLinkDenial(p)}
		}
	}
	buf = slices.Grow(buf[:0], int(stat.Size))[:stat.Size]
	for done := 0; done < len(buf); {
		n, err := syscall.Read(fd, buf[done:])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		} else if n == 0 {
			return buf[:done], nil
		}
		done += n
	}
	return buf, nil
}

// Readable returns the name to show for path, if the model may read it. It logs nothing.
func (w *Workspace) Readable(path string) (name string, ok bool) {
	p, err := w.resolve(path, false)
	if err != nil || !w.decideRead(context.Background(), p).Allowed {
		return "", false
	}
	return p.Name, true
}

// Ignored reports whether changes to path stay out of the patch.
func (w *Workspace) Ignored(path string) bool {
	p, err := w.resolve(path, false)
	return err == nil && p.inside() && w.cfg.Tracker.Ignored(p.Name, p.Dir)
}

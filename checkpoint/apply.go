package checkpoint

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"agentrun/internal/gitdir"
	"agentrun/internal/layer"
	"agentrun/internal/xslices"
)

// Apply writes the plan: all of it or, on an error, nothing.
func (p *Plan) Apply() (err error) {
	d, err := openDisk(p.dir)
	if err != nil {
		return err
	}
	a := p.newApplier(d)
	defer func() { err = errors.Join(err, a.close()) }()
	// All content is on the disk before any path changes, so that a full disk stops it early.
	if err := a.stageAll(); err != nil {
		return err
	}
	if err := p.recheck(d); err != nil {
		return err
	}
	return a.install()
}

// applier is an Apply that is under way. Its maps go from a path to a temporary file.
type applier struct {
	*Plan
	disk    *disk
	staged  map[string]string // new content that is not in place yet
	backups map[string]string // old content, until all is in place
}

func (p *Plan) newApplier(d *disk) *applier {
	return &applier{p, d, map[string]string{}, map[string]string{}}
}

func (a *applier) close() error {
	a.remove(a.staged) // only left after an error, which is the one to report
	return errors.Join(a.disk.finish(), a.disk.Close())
}

func (a *applier) remove(temps map[string]string) {
	for name, temp := range temps {
		_ = a.disk.Remove(temp) // if it stays, no scan reports it
		delete(temps, name)
	}
}

func (a *applier) stageAll() error {
	for name, v := range a.after {
		temp, err := a.stage(a.disk, a.disk, name, v)
		if err != nil {
			return errors.Join(a.recheck(a.disk), fmt.Errorf("write %s: %w", name, err))
		}
		a.staged[name] = temp
	}
	return nil
}

// stage writes a version under a temporary name. It is made from the files of one folder, and may go to another.
func (p *Plan) stage(from, to *disk, name string, v *version) (temp string, err error) {
	if v.isLink() {
		return to.stage(name, v.mode, []byte(v.target))
	}
	return to.stageFile(name, v.mode, v.from != "", func(file *os.File) error {
		buffer := bufio.NewWriter(file)
		var out io.Writer = buffer
		if v.addsCR {
			out = gitdir.WithCRLF(buffer)
		}
		return cmp.Or(p.write(out, from, v), buffer.Flush())
	})
}

// recheck makes sure that nothing has changed since the patch was read.
func (p *Plan) recheck(d *disk) error {
	for name, was := range p.before {
		if now, err := d.state(name); err != nil {
			return err
		} else if now != was {
			return refuse(ErrConflict, name, "has changed since the patch was read")
		}
	}
	for name := range p.after {
		if _, checked := p.before[name]; !checked {
			if err := p.checkRoom(d, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *applier) install() error {
	if err := a.swap(); err != nil {
		return errors.Join(err, a.revert())
	}
	a.remove(a.backups)
	for name := range a.before {
		a.disk.prune(name, func(string) bool { return false })
	}
	return nil
}

// swap removes what goes and installs what is staged.
func (a *applier) swap() error {
	for name := range a.before {
		if err := a.backUp(name); err != nil {
			return fmt.Errorf("replace %s: %w", name, err)
		}
		if a.after[name] == nil {
			if err := a.disk.clear(name); err != nil {
				return err
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(a.after)) {
		if err := a.disk.install(a.staged[name], name, false); err != nil {
			return fmt.Errorf("write %s: %w", name, err)
		}
		delete(a.staged, name)
	}
	return nil
}

// backUp gives a file a second name, outside any folder that becomes a file.
func (a *applier) backUp(name string) error {
	beside := name
	for parent := range parents(name) {
		if a.after[parent] != nil {
			beside = parent
			break
		}
	}
	temp, err := a.disk.stageWith(beside, func(temp string) error {
		if a.disk.Link(name, temp) == nil {
			return nil
		}
		return a.disk.Rename(name, temp) // the file system has no hard links
	})
	if err == nil {
		a.backups[name] = temp
	}
	return err
}

// revert leaves a backup where it is if it can't be put back.
func (a *applier) revert() (failed error) {
	for name := range a.after {
		_, waiting := a.staged[name]
		if _, existed := a.before[name]; !waiting && !existed {
			failed = errors.Join(failed, a.disk.clear(name))
		}
	}
	a.remove(a.staged)
	for name := range a.after {
		if _, existed := a.before[name]; !existed {
			a.disk.prune(name, func(string) bool { return false })
		}
	}
	for name, backup := range a.backups {
		if err := a.disk.install(backup, name, false); err != nil {
			failed = errors.Join(failed, fmt.Errorf("put back %s, which is now %s: %w", name, backup, err))
			delete(a.backups, name)
		}
	}
	a.remove(a.backups) // renaming one name of a file to another leaves both
	return failed
}

// Edits returns what the plan makes of each path, sorted, and leaves the workspace alone. It puts
// the new content in the folder scratch, which must last as long as the edits are used.
func (p *Plan) Edits(scratch string) ([]layer.Edit, error) {
	d, err := openDisk(p.dir)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return nil, err
	}
	to, err := openDisk(scratch)
	if err != nil {
		return nil, err
	}
	defer to.Close()
	var edits []layer.Edit
	for _, name := range xslices.SortedSet(slices.AppendSeq(slices.Collect(maps.Keys(p.before)), maps.Keys(p.after))) {
		v := p.after[name]
		if v == nil {
			edits = append(edits, layer.Edit{Path: name, Prune: true})
			continue
		}
		temp, err := p.stage(d, to, path.Base(name), v)
		if err != nil {
			return nil, fmt.Errorf("write %s: %w", name, err)
		}
		edit := layer.FileEdit(name, filepath.Join(scratch, temp))
		edit.ModTime = 0
		edits = append(edits, edit)
	}
	return edits, nil
}

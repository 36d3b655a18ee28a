package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Apply writes the plan: all of it or, on an error, nothing.
func (p *Plan) Apply() (err error) {
	d, err := openDisk(p.dir)
	if err != nil {
		return err
	}
	defer d.Close()
	defer func() { err = errors.Join(err, d.finish()) }()
	if err := p.recheck(d); err != nil {
		return err
	}
	return p.write(d)
}

// write has all content on the disk before any path changes, so that a full disk stops it early.
func (p *Plan) write(d *disk) (err error) {
	staged := map[string]string{}
	defer func() {
		for _, temp := range staged {
			_ = d.Remove(temp) // only left after an error, which is the one to report
		}
	}()
	for name, v := range p.after {
		if staged[name], err = d.stage(name, v.mode, v.exact, v.data); err != nil {
			return fmt.Errorf("write %s: %w", name, err)
		}
	}
	if err := p.swap(d, staged); err != nil {
		return errors.Join(err, p.revert(d, staged))
	}
	for name := range p.before {
		d.prune(name, func(string) bool { return false })
	}
	return nil
}

// recheck makes sure that nothing has changed since the patch was read.
func (p *Plan) recheck(d *disk) error {
	for name, v := range p.before {
		e, err := d.stat(name)
		if err != nil {
			return err
		}
		if e.Mode == v.mode && e.Size == int64(len(v.data)) {
			if data, err := d.read(name, e.State); err == nil && bytes.Equal(data, v.data) {
				continue
			}
		}
		return refuse(ErrConflict, name, "has changed since the patch was read")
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

// swap removes what goes and installs what is staged, deleting each from staged once it is in place.
func (p *Plan) swap(d *disk, staged map[string]string) error {
	for name := range p.before {
		if _, replaced := p.after[name]; !replaced {
			if err := d.clear(name); err != nil {
				return err
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.after)) {
		if err := d.install(staged[name], name, false); err != nil {
			return fmt.Errorf("write %s: %w", name, err)
		}
		delete(staged, name)
	}
	return nil
}

func (p *Plan) revert(d *disk, staged map[string]string) (failed error) {
	for name := range p.after {
		if temp, waiting := staged[name]; waiting {
			_ = d.Remove(temp) // makes room
		} else if _, existed := p.before[name]; !existed {
			failed = errors.Join(failed, d.clear(name))
			d.prune(name, func(string) bool { return false })
		}
	}
	for name, v := range p.before {
		if _, untouched := staged[name]; untouched {
			continue
		}
		temp, err := d.stage(name, v.mode, true, v.data)
		if err == nil {
			err = d.install(temp, name, false)
		}
		failed = errors.Join(failed, err)
	}
	return failed
}

package checkpoint

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"agentrun/internal/layer"
)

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
	a := p.newApplier(d)
	var edits []layer.Edit
	for i, name := range sortedSet(slices.AppendSeq(slices.Collect(maps.Keys(p.before)), maps.Keys(p.after))) {
		v := p.after[name]
		if v == nil {
			edits = append(edits, layer.Edit{Path: name, Prune: true})
			continue
		}
		file := filepath.Join(scratch, strconv.Itoa(i))
		if err := a.writeTo(file, v); err != nil {
			return nil, fmt.Errorf("write %s: %w", name, err)
		}
		edit := layer.FileEdit(name, file)
		edit.ModTime = 0
		edits = append(edits, edit)
	}
	return edits, nil
}

func (a *applier) writeTo(path string, v *version) error {
	if v.isLink() {
		return os.Symlink(v.target, path)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, os.FileMode(v.mode&0o777))
	if err != nil {
		return err
	}
	return errors.Join(a.fill(file, v), file.Close())
}

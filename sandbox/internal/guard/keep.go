package guard

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"agentrun/internal/layer"
)

// keeper saves what a restore is about to remove or overwrite, since a person may have written it meanwhile.
type keeper struct {
	parent, base string
	dir          string // made when it is first needed
	err          error
}

// keep saves what is at path, by moving it away if it is a folder. A failure is noted, but doesn't stop the restore.
func (k *keeper) keep(path string) {
	if k.parent == "" {
		return
	}
	if err := k.save(path); err != nil && !absent(err) { // a lock of git's may go at any moment
		k.err = errors.Join(k.err, fmt.Errorf("no copy was kept of what %s held: %w", path, err))
	}
}

func (k *keeper) save(path string) (err error) {
	if k.dir == "" {
		if err := os.MkdirAll(k.parent, 0o700); err != nil {
			return err
		}
		k.dir, err = os.MkdirTemp(k.parent, "protected-")
		if err != nil {
			return err
		}
	}
	name, inside := strings.CutPrefix(path, k.base+"/")
	if !inside {
		name = filepath.Join("_outside", path)
	}
	return saveTree(path, filepath.Join(k.dir, name))
}

func saveTree(path, dest string) error {
	info, err := os.Lstat(path)
	if absent(err) {
		return nil
	} else if err = errors.Join(err, os.MkdirAll(filepath.Dir(dest), 0o700)); err != nil {
		return err
	}
	switch info.Mode().Type() {
	case fs.ModeDir:
		_ = os.Chmod(path, 0o700) // it is about to go
		if os.Rename(path, dest) == nil {
			return nil
		}
		entries, err := os.ReadDir(path)
		for _, entry := range entries {
			err = errors.Join(err, saveTree(filepath.Join(path, entry.Name()), filepath.Join(dest, entry.Name())))
		}
		return err
	case fs.ModeSymlink:
		target, err := os.Readlink(path)
		return errors.Join(err, os.WriteFile(dest, []byte(target), 0o600))
	case 0:
		if os.Link(path, dest) == nil { // this also catches a write that is under way
			return nil
		}
		if info.Mode()&0o400 == 0 {
			_ = os.Chmod(path, info.Mode()|0o400) // copying reports it
		}
		return layer.Copy(path, dest, nil)
	}
	return nil
}

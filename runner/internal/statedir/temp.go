package statedir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"agentrun/internal/fspath"
)

const tempPrefix = "agentrun-"

// Temp names a new folder among the system's temporary files, and notes it
// first, so that CleanUp finds it even after a kill.
func Temp(id string) (string, error) { return tempDirIn(os.TempDir(), id) }

func tempDirIn(parent, id string) (string, error) {
	name := tempPrefix + strings.ToLower(rand.Text()[:10])
	dir, err := filepath.Abs(filepath.Join(parent, name))
	if err = errors.Join(err, os.MkdirAll(Work(id), 0o700)); err != nil {
		return "", err
	}
	return dir, os.Symlink(dir, filepath.Join(Work(id), name))
}

// EvalTempRoot holds the temp folders of this user's evaluated runs, so that one rule hides them from each other.
func EvalTempRoot() string {
	temp, _ := fspath.Real(os.TempDir())
	return filepath.Join(temp, fmt.Sprintf("agentrun-eval-%d", os.Getuid()))
}

// EvalTemp is Temp within EvalTempRoot.
func EvalTemp(id string) (string, error) {
	if err := makeOwn(EvalTempRoot()); err != nil {
		return "", err
	}
	return tempDirIn(EvalTempRoot(), id)
}

// makeOwn makes a folder in a place that users share. If one is there already, it must be this user's.
func makeOwn(dir string) error {
	_ = os.Mkdir(dir, 0o700)
	info, err := os.Lstat(dir)
	if err == nil && (!info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid()) {
		return fmt.Errorf("%s is not a folder of this user's: set TMPDIR to another place", dir)
	}
	return err
}

package runlog

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"agentrun/internal/fspath"
)

// EvalTempRoot holds the temp folders of this user's evaluated runs, so that one rule hides them from each other.
func EvalTempRoot() string {
	temp, _ := fspath.Real(os.TempDir())
	return filepath.Join(temp, fmt.Sprintf("agentrun-eval-%d", os.Getuid()))
}

// EvalTempDir is TempDir within EvalTempRoot.
func EvalTempDir(id string) (string, error) {
	root := EvalTempRoot()
	_ = os.Mkdir(root, 0o700) // it may be there already
	info, err := os.Lstat(root)
	if err != nil {
		return "", err
	}
	if !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return "", fmt.Errorf("%s is not a folder of this user's: set TMPDIR to another place", root)
	}
	return tempDirIn(root, id)
}

package checkpoint

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// identity tells a folder from another, even one made later under the same name and inode.
func identity(dir string) uint64 {
	var st unix.Stat_t
	_ = unix.Stat(dir, &st) // the scan reports a missing workspace
	return st.Ino ^ uint64(st.Btim.Nano())
}

// cloneFile fails, since macOS can clone only to a name that is not there yet.
func cloneFile(_, _ *os.File) error { return errors.ErrUnsupported }

func renameNoReplace(fromDir int, from string, toDir int, to string) error {
	return unix.RenameatxNp(fromDir, from, toDir, to, unix.RENAME_EXCL)
}

func renameExchange(fromDir int, from string, toDir int, to string) error {
	return unix.RenameatxNp(fromDir, from, toDir, to, unix.RENAME_SWAP)
}

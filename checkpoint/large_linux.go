package checkpoint

import (
	"os"

	"golang.org/x/sys/unix"
)

// cloneFile makes an empty file share the blocks of another, where the file system can.
func cloneFile(file *os.File, source int) error { return unix.IoctlFileClone(int(file.Fd()), source) }

package checkout

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// folderID differs for a folder that was made anew at the same path, even if it got the same inode.
func folderID(dir string) string {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, dir, 0, unix.STATX_INO|unix.STATX_BTIME, &stat) != nil {
		return dir // to take it for the same folder is the safe mistake: setup is not run
	}
	return fmt.Sprintf("%d-%d.%d", stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
}

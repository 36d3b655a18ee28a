package checkout

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// folderID differs for a folder that was made anew at the same path, even if it got the same inode.
func folderID(dir string) string {
	var stat unix.Stat_t
	if unix.Stat(dir, &stat) != nil {
		return dir // to take it for the same folder is the safe mistake: setup is not run
	}
	return fmt.Sprintf("%d-%d.%d", stat.Ino, stat.Btim.Sec, stat.Btim.Nsec)
}

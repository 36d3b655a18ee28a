package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// underOverlay makes cmd, which starts bubblewrap, first mount an overlay on the workspace in a
// mount namespace of its own. Bubblewrap can do that itself only from version 0.11 on.
func underOverlay(cmd *exec.Cmd, workspace, upper string) error {
	// A work folder can't be used again after a volatile mount.
	work, err := os.MkdirTemp(filepath.Dir(upper), "work-")
	if err != nil {
		return err
	}
	ids := ""
	cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWNS
	if os.Geteuid() != 0 {
		ids = fmt.Sprint(os.Geteuid(), " ", os.Getegid())
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.AmbientCaps = []uintptr{
			unix.CAP_SYS_ADMIN, unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH, unix.CAP_FOWNER, unix.CAP_CHOWN,
		}
	}
	helper := []string{executable(), helperFlag, helperOverlay, ids, workspace, upper, work, cmd.Path}
	cmd.Args = append(helper, cmd.Args...)
	cmd.Path = selfPath()
	return nil
}

// overlayThenExec is the helper's side of underOverlay.
func overlayThenExec(args []string) error {
	ids, workspace, upper, work, program, argv := args[0], args[1], args[2], args[3], args[4], args[5:]
	runtime.LockOSThread() // capabilities are a thread's
	if ids != "" {
		if err := mapOwnIDs(ids); err != nil {
			return err
		}
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("keep the overlay to this command: %w", err)
	}
	// Without volatile, the end of each command would wait for the whole disk to be synced.
	options := []string{"userxattr", "index=off", "volatile"}
	// The options have no way to quote a comma or a colon, so they name descriptors.
	for option, dir := range map[string]string{"lowerdir": workspace, "upperdir": upper, "workdir": work} {
		fd, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return &os.PathError{Op: "open", Path: dir, Err: err}
		}
		options = append(options, fmt.Sprintf("%s=/proc/self/fd/%d", option, fd))
	}
	if err := unix.Mount("overlay", workspace, "overlay", 0, strings.Join(options, ",")); err != nil {
		return fmt.Errorf("mount an overlay on %s: %w", workspace, err)
	}
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return err
	}
	return syscall.Exec(program, argv, nil)
}

// mapOwnIDs maps the user into the new namespace. The runner can't do that for its child: it has closed its own
// /proc entry, and a child's stays closed too until it starts a program.
func mapOwnIDs(ids string) error {
	var uid, gid int
	if _, err := fmt.Sscan(ids, &uid, &gid); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile("/proc/self/setgroups", []byte("deny"), 0),
		os.WriteFile("/proc/self/uid_map", fmt.Appendf(nil, "%d %[1]d 1", uid), 0),
		os.WriteFile("/proc/self/gid_map", fmt.Appendf(nil, "%d %[1]d 1", gid), 0))
}

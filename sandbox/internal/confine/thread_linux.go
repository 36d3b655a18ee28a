package confine

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Do calls spawn on a thread that is confined by the Landlock ruleset and the
// limits, and that ends afterwards. What spawn starts inherits the confinement,
// while the rest of this process stays outside it, out of the child's reach.
func Do(ruleset int, limits Limits, spawn func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// The main thread never ends, so it must not be confined. While it is held here, the next try gets another.
			defer runtime.UnlockOSThread()
			done <- Do(ruleset, limits, spawn)
		} else if err := restrictThread(ruleset, limits); err != nil {
			done <- fmt.Errorf("the sandbox could not be set up: %w", err)
		} else {
			done <- spawn()
		}
	}()
	return <-done
}

func restrictThread(ruleset int, limits Limits) error {
	// This also keeps root from getting its capabilities back on exec.
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("no_new_privs: %w", err)
	}
	if err := dropCapabilities(limits.AnyOwner); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(ruleset), 0, 0); errno != 0 {
		return fmt.Errorf("landlock: %w", errno)
	}
	filter := limits.filter()
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER,
		uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return fmt.Errorf("seccomp: %w", errno)
	}
	return nil
}

func dropCapabilities(anyOwner bool) error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held, kept [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	if anyOwner {
		kept[0].Permitted = held[0].Permitted & (1 << unix.CAP_DAC_OVERRIDE)
		kept[0].Effective = kept[0].Permitted
	}
	return unix.Capset(&header, &kept[0])
}

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"agentrun/internal/fspath"
	"agentrun/sandbox/internal/confine"
)

// landlock needs no privileges. Its rules only ever add rights, so it can't
// keep anything inside a writable folder from a command.
type landlock struct {
	abi int // the probe lowers it to the kernel's, if set
}

func (*landlock) name() string { return nameLandlock }

func (l *landlock) probe(context.Context, *Sandbox) *Error {
	abi, err := confine.ABI()
	if l.abi == 0 || abi < l.abi {
		l.abi = abi
	}
	if err == nil {
		err = l.tryOnThread()
	}
	if err != nil {
		const hint = "use Linux 5.13 or later, with landlock in the lsm= boot option"
		return &Error{codeNoSandbox, fmt.Sprintf("Landlock is not available (%v)", err), hint}
	}
	return nil
}

// tryOnThread confines a throwaway thread, which is cheaper than starting the helper.
func (l *landlock) tryOnThread() error {
	rules, err := confine.NewRuleset(l.abi, false)
	if err != nil {
		return err
	}
	defer func() { _ = rules.Close() }()
	return confine.Do(int(rules.Fd()), confine.Limits{}, func() error {
		fd, err := syscall.Open("/", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		if err == nil {
			return errors.Join(errors.New("its rules have no effect"), syscall.Close(fd))
		}
		if !errors.Is(err, syscall.EACCES) {
			return err
		}
		return nil
	})
}

func (l *landlock) abilities() abilities {
	gaps := []string{
		".git is not read-only: " +
			"its config, hooks, HEAD, refs and index are put back after each command, its objects are not",
		"commands can change the modes and times of the user's files outside the workspace",
	}
	if l.abi < confine.ABIScopes {
		gaps = append(gaps, "commands can signal the user's other processes, the runner too (fixed in Linux 6.12)")
	}
	if l.abi < confine.ABITruncate {
		gaps = append(gaps, "commands can truncate the user's files outside the workspace (fixed in Linux 6.2)")
	}
	return abilities{confines: true, ownSockets: l.abi >= confine.ABIUnixSockets, neverEnforced: gaps}
}

func (l *landlock) start(j *job) (tree, error) {
	if l.abi < confine.ABIPorts {
		j.ports = nil
	}
	rules, err := confine.NewRuleset(l.abi, len(j.ports) > 0)
	if err != nil {
		return nil, &setupError{err.Error()}
	}
	defer func() { _ = rules.Close() }()
	if err := grant(rules, j); err != nil {
		return nil, &setupError{err.Error()}
	}
	return startSupervised(j, rules.File, confine.Limits{
		TCP:      j.proxy != nil,
		Internet: j.open,
		// An older Landlock can't tell a command's own sockets from Docker's, so it gets none.
		Unix:      l.abilities().ownSockets,
		AnyOwner:  isRootInOthersFolder(j.view.workspace),
		OwnLimits: true,
	})
}

func grant(rules *confine.Ruleset, j *job) error {
	// /dev holds disks, which root owns, and the user's terminals.
	hidden := append([]string{"/dev"}, j.view.hidden...)
	devices := []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/shm"}
	errs := []error{rules.Allow("/", confine.List)}
	for _, path := range append([]string{"/"}, j.view.readable...) {
		errs = append(errs, grantAround(rules, path, hidden))
	}
	for _, path := range slices.Concat(j.view.writable, devices) {
		errs = append(errs, rules.Allow(path, confine.Write))
	}
	for _, port := range j.ports {
		errs = append(errs, rules.AllowPort(port))
	}
	return errors.Join(errs...)
}

// grantAround makes path readable, except for what is hidden under it, by granting the siblings.
func grantAround(rules *confine.Ruleset, path string, hidden []string) error {
	var below []string
	for _, h := range hidden {
		if h == path {
			return nil
		} else if fspath.Inside(path, h) {
			below = append(below, h)
		}
	}
	if len(below) == 0 {
		return rules.Allow(path, confine.Read)
	}
	for _, name := range fspath.Names(path) { // what can't be listed stays unreadable
		if err := grantAround(rules, filepath.Join(path, name), below); err != nil {
			return err
		}
	}
	return nil
}

// isRootInOthersFolder reports whether root works in another user's folder, as in a
// container job. Without any capability it couldn't write there.
func isRootInOthersFolder(workspace string) bool {
	return os.Geteuid() == 0 && ownedByAnother(workspace)
}

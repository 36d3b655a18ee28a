package confine

import (
	"errors"
	"fmt"
	"os"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// The first Landlock ABI that has each feature.
const (
	ABIRefer       = 2
	ABITruncate    = 3
	ABIPorts       = 4
	abiDevices     = 5
	ABIScopes      = 6
	ABIUnixSockets = 9
)

// ABI returns the kernel's version of Landlock.
func ABI() (int, error) { return ll.LandlockGetABIVersion() }

// Access is a set of rights to a file, or to all that is under a folder.
type Access uint64

// Writing leaves out making devices, and connecting to the sockets of processes outside.
const (
	List  Access = ll.AccessFSReadDir
	Read  Access = List | ll.AccessFSReadFile | ll.AccessFSExecute
	Write Access = (ll.AccessFSResolveUnix - 1) &^ (ll.AccessFSMakeChar | ll.AccessFSMakeBlock)

	onFiles Access = Read&^List | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSIoctlDev
)

// A Ruleset denies whatever it is not told to allow.
type Ruleset struct {
	*os.File
	handled Access
}

// NewRuleset uses all that the ABI offers. With ports, it also restricts TCP connections.
func NewRuleset(abi int, ports bool) (*Ruleset, error) {
	attr := ll.RulesetAttr{HandledAccessFS: ll.AccessFSRefer - 1}
	for since, right := range map[int]uint64{
		ABIRefer: ll.AccessFSRefer, ABITruncate: ll.AccessFSTruncate,
		abiDevices: ll.AccessFSIoctlDev, ABIUnixSockets: ll.AccessFSResolveUnix,
	} {
		if abi >= since {
			attr.HandledAccessFS |= right
		}
	}
	if ports {
		attr.HandledAccessNet = ll.AccessNetConnectTCP
	}
	if abi >= ABIScopes {
		attr.Scoped = ll.ScopeAbstractUnixSocket | ll.ScopeSignal
	}
	fd, err := ll.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return nil, fmt.Errorf("landlock: %w", err)
	}
	return &Ruleset{os.NewFile(uintptr(fd), "ruleset"), Access(attr.HandledAccessFS)}, nil
}

// Allow grants access to path. It skips a link, whose target is judged by
// itself, and a path that can't be opened.
func (r *Ruleset) Allow(path string, access Access) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.EMFILE) {
		return err
	} else if err != nil {
		return nil
	}
	defer func() { _ = unix.Close(fd) }()
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		return nil
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		access &= onFiles
	}
	rule := ll.PathBeneathAttr{AllowedAccess: uint64(access & r.handled), ParentFd: fd}
	// EBADFD is for the kernel's own files, such as a mounted namespace.
	if err := ll.LandlockAddPathBeneathRule(int(r.Fd()), &rule, 0); err != nil && !errors.Is(err, unix.EBADFD) {
		return fmt.Errorf("landlock: %s: %w", path, err)
	}
	return nil
}

// AllowPort grants TCP connections to the port, on any host.
func (r *Ruleset) AllowPort(port uint16) error {
	rule := ll.NetPortAttr{AllowedAccess: ll.AccessNetConnectTCP, Port: uint64(port)}
	return ll.LandlockAddNetPortRule(int(r.Fd()), &rule, 0)
}

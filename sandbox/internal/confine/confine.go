// Package confine restricts a process with what Linux offers without
// privileges: Landlock, seccomp and giving up capabilities.
package confine

// Limits is what the seccomp filter and the capabilities leave to a process.
type Limits struct {
	TCP       bool // may make TCP sockets
	Internet  bool // may make any IP socket
	Unix      bool // may make Unix sockets, beyond connected pairs
	AnyOwner  bool // root keeps its right to use other users' files
	OwnLimits bool // may change no resource limits but its own
}

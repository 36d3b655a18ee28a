package confine

import (
	"encoding/binary"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
)

// code is a piece of a classic BPF program.
type code = []unix.SockFilter

// Offsets in struct seccomp_data. An argument's is that of its low half, which
// is all that the kernel reads of an int.
const (
	atNumber = 0
	atArch   = 4
	atArg0   = 16
	atArg1   = 24
	atArg2   = 32
)

func load(offset uint32) code {
	return code{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}
func allow() code { return code{{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}} }
func fail(errno unix.Errno) code {
	return code{{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}}
}

// when runs the body, which must return, if the loaded word equals value.
func when(value uint32, body ...code) code {
	joined := slices.Concat(body...)
	return append(code{{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jf: uint8(len(joined))}}, joined...)
}

// Program returns the seccomp filter in the form that bubblewrap reads.
func (l Limits) Program() []byte {
	program, _ := binary.Append(nil, binary.NativeEndian, l.filter()) // fails only for types of no fixed size
	return program
}

func (l Limits) filter() code {
	var native uint32 // on another architecture every call fails, and so does the probe
	switch runtime.GOARCH {
	case "amd64":
		native = unix.AUDIT_ARCH_X86_64
	case "arm64":
		native = unix.AUDIT_ARCH_AARCH64
	}
	// The 32-bit and x32 calls have other numbers, and would pass the rules below.
	const x32 = 1 << 30
	filter := slices.Concat(
		load(atArch), code{{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: native, Jt: 1}}, fail(unix.ENOSYS),
		load(atNumber), code{{Code: unix.BPF_JMP | unix.BPF_JGE | unix.BPF_K, K: x32, Jf: 1}}, fail(unix.ENOSYS),
		when(unix.SYS_SOCKET, l.sockets()),
	)
	// io_uring makes sockets unseen by seccomp, and keyrings hold credentials.
	for _, call := range []uint32{unix.SYS_IO_URING_SETUP, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY} {
		filter = append(filter, when(call, fail(unix.ENOSYS))...)
	}
	if !l.Unix { // a pair of datagram sockets can still send to any path
		filter = append(filter, when(unix.SYS_SOCKETPAIR, loadType(),
			when(unix.SOCK_STREAM, allow()), when(unix.SOCK_SEQPACKET, allow()), fail(unix.EACCES))...)
	}
	if l.OwnLimits {
		filter = append(filter, when(unix.SYS_PRLIMIT64, load(atArg0), when(0, allow()), fail(unix.EPERM))...)
	}
	return append(filter, allow()...)
}

// loadType loads a socket's type without its flags.
func loadType() code {
	return append(load(atArg1), unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: 0xf})
}

// sockets refuses every family that it doesn't know: vsock, for one, passes through network namespaces.
func (l Limits) sockets() code {
	ip, local := fail(unix.EACCES), fail(unix.EACCES)
	if l.Internet {
		ip = allow()
	} else if l.TCP { // but not MPTCP or SCTP, which Landlock's ports don't bind
		ip = slices.Concat(loadType(),
			when(unix.SOCK_STREAM, load(atArg2),
				when(0, allow()), when(unix.IPPROTO_TCP, allow()), fail(unix.EPROTONOSUPPORT)),
			fail(unix.EACCES))
	}
	if l.Unix {
		local = allow()
	}
	return slices.Concat(load(atArg0),
		when(unix.AF_UNIX, local), when(unix.AF_INET, ip), when(unix.AF_INET6, ip),
		when(unix.AF_NETLINK, load(atArg2),
			when(unix.NETLINK_ROUTE, allow()), when(unix.NETLINK_SOCK_DIAG, allow()), fail(unix.EPROTONOSUPPORT)),
		fail(unix.EAFNOSUPPORT))
}

package sandbox

import (
	"errors"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// receiveListeners serves the job's proxy on the listeners that come through
// the returned socket. Once that is closed everywhere, wait says if all came.
func receiveListeners(j *job) (helperEnd *os.File, wait func() error, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	done := make(chan error, 1)
	go func() {
		defer func() { _ = unix.Close(pair[0]) }()
		outcome := errors.New("its helper could not open the ports of sandbox.network")
		for {
			kind, l, err := receiveListener(pair[0])
			switch {
			case errors.Is(err, unix.EINTR):
			case errors.Is(err, io.EOF):
				done <- outcome
				return
			case err != nil:
				done <- err
				return
			case kind == sendsForward:
				j.proxy.Forward(l)
			default:
				j.proxy.Serve(l)
				outcome = nil
			}
		}
	}()
	return os.NewFile(uintptr(pair[1]), "listeners"), func() error { return <-done }, nil
}

func receiveListener(socket int) (kind byte, l net.Listener, err error) {
	data, control := make([]byte, 1), make([]byte, unix.CmsgSpace(4))
	n, controlLen, _, _, err := unix.Recvmsg(socket, data, control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return 0, nil, err
	} else if n == 0 {
		return 0, nil, io.EOF
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlLen])
	if err != nil || len(messages) == 0 {
		return 0, nil, errors.New("its helper could not start the program")
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return 0, nil, err
	}
	f := os.NewFile(uintptr(fds[0]), "listener")
	defer closeFiles(f)
	l, err = net.FileListener(f)
	return data[0], l, err
}

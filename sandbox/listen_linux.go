package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// In its own network namespace a command can't reach the runner. So a helper
// opens the listeners in there, hands them out over the socket listenFD, and
// becomes the command. The runner then accepts on them directly.
const listenFD = 3

// ownAddresses lists where the helper is to listen: on the ports that are forwarded, and last for the proxy.
func (j *job) ownAddresses() (list string) {
	for _, port := range j.hosts.LocalPorts() {
		list += fmt.Sprintf("127.0.0.1:%d [::1]:%[1]d ", port)
	}
	return list + j.ownProxyAddress()
}

// listenThenExec is the helper's side. A message without a listener says that it could not become the command.
func listenThenExec(addresses string, argv []string) error {
	syscall.CloseOnExec(listenFD)
	for address := range strings.FieldsSeq(addresses) {
		if err := sendListener(address); err != nil && !strings.HasPrefix(address, "[") { // there may be no IPv6
			return err
		}
	}
	err := syscall.Exec(argv[0], argv, os.Environ())
	_, _ = syscall.Write(listenFD, []byte{0})
	return fmt.Errorf("cannot start %s: %w", argv[0], err)
}

func sendListener(address string) error {
	l, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer l.Close()
	file, err := l.(*net.TCPListener).File()
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.Sendmsg(listenFD, []byte{0}, unix.UnixRights(int(file.Fd())), nil, 0)
}

// receiveListeners serves the job's proxy on the listeners that come through
// the returned socket. Once that is closed everywhere, wait says if all came.
func receiveListeners(j *job) (helperEnd *os.File, wait func() error, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	done := make(chan error, 1)
	go func() {
		defer unix.Close(pair[0])
		outcome := errors.New("its helper could not open the ports of sandbox.network")
		for {
			switch l, err := receiveListener(pair[0]); {
			case errors.Is(err, unix.EINTR):
			case errors.Is(err, io.EOF):
				done <- outcome
				return
			case err != nil:
				done <- err
				return
			case l.Addr().String() == j.ownProxyAddress():
				j.proxy.Serve(l)
				outcome = nil
			default:
				j.proxy.Forward(l)
			}
		}
	}()
	return os.NewFile(uintptr(pair[1]), "listeners"), func() error { return <-done }, nil
}

func receiveListener(socket int) (net.Listener, error) {
	control := make([]byte, unix.CmsgSpace(4))
	n, controlLen, _, _, err := unix.Recvmsg(socket, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return nil, err
	} else if n == 0 {
		return nil, io.EOF
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlLen])
	if err != nil || len(messages) == 0 {
		return nil, errors.New("its helper could not start the program")
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fds[0]), "listener")
	defer f.Close()
	return net.FileListener(f)
}

package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
)

// In its own network namespace a command can't reach the runner. So a helper
// opens the listeners in there, hands them out over the socket listenFD, and
// becomes the command. The runner then accepts on them directly.
const listenFD = 3

// Each message is one byte, and but for the last carries a listener.
const (
	sendsForward = 'f'
	sendsProxy   = 'p'
)

func listenThenExec(proxyAddress, portList, path string, argv []string) error {
	var ports []uint16
	if err := json.Unmarshal([]byte(portList), &ports); err != nil {
		return err
	}
	syscall.CloseOnExec(listenFD)
	for _, port := range ports {
		if err := sendListener(sendsForward, fmt.Sprint("127.0.0.1:", port)); err != nil {
			return err
		}
		_ = sendListener(sendsForward, fmt.Sprint("[::1]:", port)) // there may be no IPv6
	}
	if err := sendListener(sendsProxy, proxyAddress); err != nil {
		return err
	}
	err := syscall.Exec(path, argv, os.Environ())
	_, _ = syscall.Write(listenFD, []byte{0})
	return fmt.Errorf("cannot start %s: %w", path, err)
}

func sendListener(kind byte, address string) error {
	l, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	raw, err := l.(*net.TCPListener).SyscallConn()
	if err != nil {
		return err
	}
	var sendErr error
	err = raw.Control(func(fd uintptr) {
		sendErr = syscall.Sendmsg(listenFD, []byte{kind}, syscall.UnixRights(int(fd)), nil, 0)
	})
	return errors.Join(err, sendErr, l.Close())
}

func closeFiles(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"syscall"
	"time"
)

// streams connects a command to its reader and writers. Unlike os/exec it never
// waits for the reader, nor for a pipe that some other process still holds.
type streams struct {
	child   [3]*os.File
	lent    []*os.File // ours to close once the child has them
	input   *os.File
	outputs []*os.File
	writers []io.Writer // one for each of the outputs
	copied  chan error
}

func (s *streams) open(cmd Command) error {
	var errs [3]error
	s.child[0], errs[0] = s.feed(cmd.Stdin)
	s.child[1], errs[1] = s.collect(cmd.Stdout)
	s.child[2] = s.child[1]
	if !same(cmd.Stdout, cmd.Stderr) {
		s.child[2], errs[2] = s.collect(cmd.Stderr)
	}
	return cmp.Or(errs[:]...)
}

func same(a, b io.Writer) bool {
	return a == nil && b == nil || reflect.ValueOf(a).Comparable() && a == b
}

func (s *streams) null() (*os.File, error) {
	f, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	s.lent = append(s.lent, f)
	return f, err
}

func (s *streams) feed(from io.Reader) (*os.File, error) {
	switch from := from.(type) {
	case nil:
		return s.null()
	case *os.File:
		return from, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.lent, s.input = append(s.lent, r), w
	go func() {
		_, _ = io.Copy(w, from) // a command need not read its input
		_ = w.Close()
	}()
	return r, nil
}

func (s *streams) collect(to io.Writer) (*os.File, error) {
	switch to := to.(type) {
	case nil:
		return s.null()
	case *os.File:
		return to, nil
	}
	return s.pipe(to)
}

// pipe returns a file whose content goes to the writer, from startCopying on.
func (s *streams) pipe(to io.Writer) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.lent, s.outputs, s.writers = append(s.lent, w), append(s.outputs, r), append(s.writers, to)
	return w, nil
}

// hasOnePipe reports whether both of the command's outputs go to the same pipe of ours.
func (s *streams) hasOnePipe() bool { return len(s.outputs) == 1 && s.child[1] == s.child[2] }

// adoptOutput replaces the one pipe with that of a process which was started in advance.
func (s *streams) adoptOutput(other *streams) {
	_ = s.outputs[0].Close()
	s.outputs = other.outputs
}

func (s *streams) startCopying() {
	s.copied = make(chan error, len(s.outputs))
	for i, pipe := range s.outputs {
		go func() {
			err := copyOutput(s.writers[i], pipe)
			_ = pipe.Close() // a command that still writes gets SIGPIPE
			s.copied <- err
		}()
	}
}

// copyOutput copies until the pipe's end or, past its deadline, until it is empty.
func copyOutput(to io.Writer, pipe *os.File) error {
	_, err := io.Copy(to, struct{ io.Reader }{pipe})
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	raw, err := pipe.SyscallConn()
	if err != nil {
		return err
	}
	const largestPipe = 1 << 20
	buf := make([]byte, 16<<10)
	for left, n := largestPipe, 0; left > 0 && err == nil; left -= n {
		if raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buf) }) != nil || n <= 0 {
			break
		}
		_, err = to.Write(buf[:n])
	}
	return err
}

func (s *streams) closeChild() { closeFiles(s.lent...) }

// drain delivers what the finished command wrote. Once ctx has ended it gives
// a blocked writer only a moment.
func (s *streams) drain(ctx context.Context) error {
	for _, pipe := range s.outputs {
		_ = pipe.SetReadDeadline(time.Now()) // fails if the copy is already over
	}
	var first error
	for range s.outputs {
		var err error
		select {
		case err = <-s.copied:
		case <-ctx.Done():
			select {
			case err = <-s.copied:
			case <-time.After(200 * time.Millisecond):
				return ctx.Err()
			}
		}
		if err != nil && first == nil {
			first = fmt.Errorf("cannot keep the command's output: %w", err)
		}
	}
	return first
}

func (s *streams) close() { closeFiles(append(s.outputs, s.input)...) }

// closeFiles passes over files that are nil, or closed already.
func closeFiles(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

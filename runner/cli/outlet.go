package cli

import (
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"agentrun/runner"
)

const (
	// stallPatience is how long a reader may take no output once limits.time has passed.
	stallPatience = 2 * time.Second
	// outletChunk is small, so that a slow reader can be told from one that has stopped.
	outletChunk = 4 << 10
)

var errStalled = errors.New("its reader has stopped")

// outlet is stdout or stderr during a run. It waits for its reader until the run's time is up, and then only
// for one that still reads. After that it drops everything, so that what was delivered has no hole.
type outlet struct {
	file   io.Writer
	timeUp <-chan struct{}

	mu      sync.Mutex
	stalled bool
}

// newOutlet returns a regular file as it is, since that has no reader to wait for.
func newOutlet(file *os.File, timeUp <-chan struct{}) io.Writer {
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		return file
	}
	return &outlet{file: file, timeUp: timeUp}
}

// outlets returns stdout and stderr, and has a run with these options tell them when its time is up.
func outlets(opts *runner.Options) (stdout, stderr io.Writer) {
	timeUp := make(chan struct{})
	signal := sync.OnceFunc(func() { close(timeUp) })
	opts.Deadline = func(deadline time.Time) { time.AfterFunc(time.Until(deadline), signal) }
	return newOutlet(os.Stdout, timeUp), newOutlet(os.Stderr, timeUp)
}

func (o *outlet) Write(p []byte) (written int, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for chunk := range slices.Chunk(p, outletChunk) {
		if err := o.send(slices.Clone(chunk)); err != nil {
			return written, err
		}
		written += len(chunk)
	}
	return written, nil
}

func (o *outlet) send(chunk []byte) error {
	if o.stalled {
		return errStalled
	}
	done := make(chan error, 1)
	go func() {
		_, err := o.file.Write(chunk)
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-o.timeUp:
	}
	select {
	case err := <-done:
		return err
	case <-time.After(stallPatience):
		o.stalled = true
		return errStalled
	}
}

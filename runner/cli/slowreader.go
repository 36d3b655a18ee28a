package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"agentrun/internal/xtime"
	"agentrun/runner"
)

const (
	// stallTimeout is how long a reader may take no output once limits.time has passed.
	stallTimeout = 2 * time.Second
	// chunkSize is small, so that a slow reader can be told from one that has stopped.
	chunkSize = 4 << 10
)

var errStalled = errors.New("its reader has stopped")

// deadlineWriter is stdout or stderr during a run. It waits for its reader until the run's time is up, and then only
// for one that still reads. After that it drops everything, so that what was delivered has no hole.
type deadlineWriter struct {
	file   io.Writer
	timeUp <-chan struct{}

	mu      sync.Mutex
	stalled bool
}

// newDeadlineWriter returns a regular file as it is, since that has no reader to wait for.
func newDeadlineWriter(file *os.File, timeUp <-chan struct{}) io.Writer {
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		return file
	}
	return &deadlineWriter{file: file, timeUp: timeUp}
}

// deadlineWriters returns stdout and stderr, and has a run with these options tell them when its time is up.
func deadlineWriters(opts *runner.Options) (stdout, stderr io.Writer) {
	timeUp := make(chan struct{})
	signal := sync.OnceFunc(func() { close(timeUp) })
	opts.Deadline = func(deadline time.Time) { time.AfterFunc(time.Until(deadline), signal) }
	return newDeadlineWriter(os.Stdout, timeUp), newDeadlineWriter(os.Stderr, timeUp)
}

func (o *deadlineWriter) Write(p []byte) (written int, _ error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for chunk := range slices.Chunk(p, chunkSize) {
		chunk = slices.Clone(chunk) // a write that stalls outlives this call
		var err error
		if o.stalled || !await(o.timeUp, stallTimeout, func() { _, err = o.file.Write(chunk) }) {
			o.stalled = true
			return written, errStalled
		}
		if err != nil {
			return written, err
		}
		written += len(chunk)
	}
	return written, nil
}

// waitUnlessCancelled waits for work, but once ctx has ended only for a moment.
func waitUnlessCancelled(ctx context.Context, work func()) { await(ctx.Done(), time.Second, work) }

// await waits for work, but once hurry is closed only for the grace. It reports whether the work has ended.
func await(hurry <-chan struct{}, grace time.Duration, work func()) bool {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	select {
	case <-done:
		return true
	case <-hurry:
	}
	return xtime.ClosesWithin(done, grace)
}

// linePrinter keeps a slow reader of stdout from holding up the run, or its cancellation.
type linePrinter struct {
	cancelled <-chan struct{}
	queue     chan []byte
	done      chan struct{}
	err       error // of the last write
}

func printLines(ctx context.Context, stdout io.Writer) *linePrinter {
	p := &linePrinter{cancelled: ctx.Done(), queue: make(chan []byte, 1024), done: make(chan struct{})}
	go func() {
		defer close(p.done)
		for line := range p.queue {
			_, p.err = stdout.Write(line) // the log has it, whoever is listening
		}
	}()
	return p
}

func (p *linePrinter) print(line []byte) {
	line = bytes.Clone(line)
	select {
	case p.queue <- line:
	default: // only a full queue lets cancellation drop a line
		select {
		case p.queue <- line:
		case <-p.cancelled:
		}
	}
}

func (p *linePrinter) close() error {
	close(p.queue)
	<-p.done
	return p.err
}

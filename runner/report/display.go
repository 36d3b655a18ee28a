package report

import (
	"cmp"
	"io"
	"sync"
	"time"
)

const (
	frameTime  = 100 * time.Millisecond
	heartbeat  = 30 * time.Second
	maxBacklog = 4 << 20 // bytes kept for a reader that has stalled
	eraseLine  = "\r\x1b[K"
	spinner    = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
)

// A display writes the lines of a run's or a batch's progress. A goroutine of its own does the writing,
// so a slow terminal or a full pipe never holds up the work.
type display struct {
	// status words the line that stays at the bottom of a terminal. Elsewhere spin is empty,
	// and the line is a heartbeat that follows a silence.
	status func(spin string) []span
	// missed tells of the updates that a stalled reader didn't get.
	missed func(n int) string

	w      io.Writer
	live   bool
	began  time.Time
	wake   chan struct{} // closed by finish
	writer sync.WaitGroup

	mu       sync.Mutex // also guards what status reads
	screen   screen
	dropped  int
	finished bool
}

func newDisplay(w io.Writer, opts ProgressOptions) *display {
	d := &display{w: w, live: opts.Live, began: time.Now(), wake: make(chan struct{}, 1)}
	d.screen.color = opts.Color
	if opts.Live {
		d.screen.width = cmp.Or(max(opts.Width, 0), 80)
	}
	return d
}

func (d *display) start() { d.writer.Go(d.write) }

// update calls change with the lock held, and has the lines that it adds to the screen written.
func (d *display) update(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.finished {
		return
	}
	backlog := d.screen.Len()
	change()
	switch {
	case d.screen.Len() == backlog:
	case backlog > maxBacklog:
		d.screen.Truncate(backlog)
		d.dropped++
	default:
		select {
		case d.wake <- struct{}{}:
		default:
		}
	}
}

func (d *display) write() {
	pause := heartbeat
	if d.live {
		pause = frameTime
	}
	for {
		silent := false
		select {
		case _, open := <-d.wake:
			if !open {
				return
			}
		case <-time.After(pause):
			silent = true
		}
		_, _ = io.WriteString(d.w, d.frame(silent)) // progress that nobody can read is no failure
	}
}

// frame takes the lines that are waiting, and adds the status line or, after a silence, a heartbeat.
func (d *display) frame(silent bool) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.live {
		if silent {
			d.screen.whole(d.status("")...)
		}
		return d.take()
	}
	frames := []rune(spinner)
	spin := string(frames[int(time.Since(d.began)/frameTime)%len(frames)])
	// Wrapping is off for the status line, or a window made narrower would fill with copies of it.
	return d.take() + "\x1b[?7l" + d.screen.render(d.statusRoom(), d.status(spin)) + "\x1b[?7h"
}

// statusRoom leaves out the last column, which would wrap.
func (d *display) statusRoom() int { return max(1, d.screen.width-1) }

// take empties the screen. On a terminal its lines replace the status line.
func (d *display) take() string {
	if d.dropped > 0 {
		d.screen.line(faint.of(d.missed(d.dropped)))
		d.dropped = 0
	}
	defer d.screen.Reset()
	if d.live {
		return eraseLine + d.screen.String()
	}
	return d.screen.String()
}

// finish writes what is left and the lines that last adds, and returns once all is written.
func (d *display) finish(last func()) {
	d.mu.Lock()
	again := d.finished
	d.finished = true
	d.mu.Unlock()
	if again {
		return
	}
	close(d.wake)
	d.writer.Wait()
	text := d.take()
	last()
	_, _ = io.WriteString(d.w, text+d.screen.String())
}

package runner

import (
	"context"
	"fmt"
	"sync"

	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/runner/runlog"
)

// journal puts the events of all threads in one order, and hands each to the
// log, the tally and the viewers.
type journal struct {
	log       *runlog.Log
	observe   func(event.Event, []byte)
	stopCause func(event.Event) error
	stop      func(cause error)

	mu    sync.Mutex
	tally runlog.Tally
}

// recorder returns the run's sink. An event that can't be logged, or that the task doesn't allow, stops the run.
func (j *journal) recorder(ctx context.Context) event.Sink {
	return func(e event.Event) {
		debugEvent(ctx, e)
		if _, err := j.append(e); err != nil {
			j.stop(reason.LogFailed.Wrap(fmt.Errorf("write the log: %w", err)))
		}
		if err := j.stopCause(e); err != nil {
			j.stop(err)
		}
	}
}

// append returns the event as logged.
func (j *journal) append(e event.Event) (_ event.Event, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	var line []byte
	if _, isDelta := e.Data.(*event.Delta); !isDelta {
		e, line, err = j.log.Append(e)
		j.tally.Add(e)
	}
	if j.observe != nil {
		j.observe(e, line)
	}
	return e, err
}

// relay shows an event of an attempt, which has its own log, as one of a thread with that label.
func (j *journal) relay(label string, e event.Event) {
	switch e.Data.(type) {
	case *event.RunStarted, *event.RunResumed, *event.Copy, *event.Baseline, *event.Result:
		return
	}
	if e.Thread != "" {
		label += "/" + e.Thread
	}
	e.Thread = label
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.observe != nil {
		j.observe(e, nil)
	}
}

// snapshot returns the tally as it stands.
func (j *journal) snapshot() runlog.Tally {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.tally
}

package runlog

import (
	"slices"
	"strings"
	"time"

	"agentrun/internal/event"
)

// maxDenials keeps result.json readable when a command touches a whole
// forbidden tree. The log has them all.
const maxDenials = 1000

// Tally folds events into the result so far. Its zero value is ready.
type Tally struct {
	Result event.Result
	// FailedChecks are those of the latest round, with their output.
	FailedChecks []event.Check

	round  int
	denied map[event.Denial]bool
	since  time.Time // when the present part of the run began
	before int64     // the duration of its earlier parts
}

// Add takes the next event.
func (t *Tally) Add(e event.Event) {
	r := &t.Result
	r.Usage = r.Usage.Plus(e.Spent())
	switch data := e.Data.(type) {
	case *event.RunStarted:
		*r = event.Result{
			Version: event.Version, RunID: data.RunID, Task: data.Name, TaskSHA256: data.TaskSHA256, Model: data.Model,
			Changes: []event.Change{}, Checks: []event.CheckResult{}, Denials: []event.Denial{},
			Sandbox: event.Sandbox{NotEnforced: []string{}},
		}
		t.since = e.Time
	case *event.RunResumed:
		r.Status, r.ExitCode, r.ReasonCode, r.Reason, r.Hint = "", 0, "", "", ""
		r.Model, r.TaskSHA256, r.Verified = data.Model, data.TaskSHA256, false
		t.since, t.before = e.Time, r.DurationMS
	case *event.Baseline:
		r.BaseCommit, r.Sandbox = data.BaseCommit, data.Sandbox
	case *event.AssistantMessage:
		if e.Thread == "" {
			r.Message, r.Model = data.Text, data.Model
		}
		r.Steps++
	case *event.Output:
		r.Output = data.Value
	case *event.UserMessage:
		if e.Thread == "" && data.Kind != event.Notice {
			r.Message, r.Output = "", nil // they spoke of work that now goes on
		}
	case *event.Permission:
		if !data.Allowed {
			t.deny(event.Denial{Tool: e.Tool, Subject: data.Subject, Rule: data.Rule})
		}
	case *event.Command:
		if e.Tool == event.PhaseSkipIf {
			r.SkipIf = failureTail(*data)
		}
	case *event.Warning:
		if data.ContextGap {
			t.addGap(data.Message)
		}
	case *event.Compaction:
		if r.Steps == 0 {
			t.addGap("the first message was too long for the model's window, and was shortened before the model saw it")
		}
	case *event.Check:
		t.check(data)
	case *event.Attempt:
		t.attempt(*data)
	case *event.AttemptChosen:
		t.choose(data)
	case *event.Proof:
		r.Proof = data
	case *event.Rollback:
		return // it comes after the run, perhaps by days
	case *event.Result:
		*r = *data
		if string(r.Output) == "null" {
			r.Output = nil
		}
		return
	}
	if r.Status == "" {
		r.DurationMS = t.DurationAt(e.Time)
	}
}

func (t *Tally) addGap(gap string) {
	if !slices.Contains(t.Result.ContextGaps, gap) { // a resumed run may gather its context again
		t.Result.ContextGaps = append(t.Result.ContextGaps, gap)
	}
}

// failureTail returns a command that failed, with only the end of its output, or else nil.
func failureTail(command event.Command) *event.Command {
	const kept = 2000
	if command.ExitCode == 0 {
		return nil
	}
	command.Output = strings.ToValidUTF8(command.Output[max(0, len(command.Output)-kept):], "")
	return &command
}

// DurationAt is how long the run has worked by then, without the pauses between its parts.
func (t *Tally) DurationAt(now time.Time) int64 { return t.before + now.Sub(t.since).Milliseconds() }

// Round is the number of the latest round of checks, or 0.
func (t *Tally) Round() int { return t.round }

func (t *Tally) deny(denial event.Denial) {
	if t.denied[denial] || len(t.denied) == maxDenials {
		return
	}
	if t.denied == nil {
		t.denied = map[event.Denial]bool{}
	}
	t.denied[denial] = true
	t.Result.Denials = append(t.Result.Denials, denial)
}

func (t *Tally) check(check *event.Check) {
	if check.Round != t.round {
		t.round, t.Result.Checks, t.FailedChecks = check.Round, nil, nil
		t.Result.Proof = nil // it spoke of the round before
	}
	t.Result.Checks = append(t.Result.Checks, event.CheckResult{
		Name: check.Name, Passed: check.Passed, ExitCode: check.ExitCode, Hidden: check.Hidden,
	})
	if !check.Passed {
		t.FailedChecks = append(t.FailedChecks, *check)
	}
}

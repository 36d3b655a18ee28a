package runlog

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"

	"agentrun/internal/event"
	"agentrun/internal/fspath"
)

// AttemptDir is the run folder of an attempt of the run in dir.
func AttemptDir(dir string, number int) string {
	return filepath.Join(dir, "attempts", strconv.Itoa(number))
}

// addAttemptsIn counts the attempts of a run that has not ended. Its own log tells of one only once that has stopped.
func (t *Tally) addAttemptsIn(dir string) {
	for _, name := range fspath.Names(filepath.Dir(AttemptDir(dir, 1))) {
		number, _ := strconv.Atoi(name)
		own := AttemptDir(dir, number)
		tally, err := tallyOf(own)
		if err != nil {
			continue
		}
		result := tally.Result
		t.attempt(event.Attempt{
			Number: number, Model: result.Model, Status: cmp.Or(result.Status, unfinished(own)), ReasonCode: result.ReasonCode,
			Steps: result.Steps, Usage: result.Usage,
		})
	}
}

// attempt keeps the run's totals the sum of its attempts'.
func (t *Tally) attempt(a event.Attempt) {
	r := &t.Result
	r.Attempts = slices.DeleteFunc(slices.Clone(r.Attempts), func(other event.Attempt) bool {
		return other.Number == a.Number
	})
	r.Attempts = append(r.Attempts, a)
	slices.SortFunc(r.Attempts, func(a, b event.Attempt) int { return a.Number - b.Number })
	r.Steps, r.Usage = 0, event.Usage{}
	for _, a := range r.Attempts {
		r.Steps, r.Usage = r.Steps+a.Steps, r.Usage.Plus(a.Usage)
	}
}

func (t *Tally) choose(chosen *event.AttemptChosen) {
	r := &t.Result
	r.Attempts = slices.Clone(r.Attempts)
	for i := range r.Attempts {
		a := &r.Attempts[i]
		a.Chosen = a.Number == chosen.Number
		if a.Chosen {
			r.Model = a.Model
		}
	}
	r.Message, r.Output = chosen.Message, chosen.Output
	t.round, r.Checks, t.FailedChecks = 0, []event.CheckResult{}, nil // they were of another patch
	for _, denial := range chosen.Denials {
		t.deny(denial)
	}
}

// Package score turns the results of an evaluation's runs into a comparison. It does no I/O.
package score

import (
	"slices"
	"strings"

	"agentrun/internal/event"
	"agentrun/internal/reason"
)

// CheckPrefix starts the name of each hidden check that the suite adds to a task.
const CheckPrefix = "suite: "

// IDSeparator stands between the item, the variant and the repeat in a run's id.
const IDSeparator = "@"

// Outcome is what a run says about its variant.
type Outcome string

// The first three outcomes are scores. The others say nothing about the variant.
const (
	Solved     Outcome = "solved"
	FalsePass  Outcome = "false_pass" // the task alone would have exited 0, and the suite's tests fail
	Unsolved   Outcome = "unsolved"
	Error      Outcome = "error" // an outage, or a broken environment
	Unfinished Outcome = "unfinished"
)

// Scored reports whether the outcome counts for or against the variant.
func (o Outcome) Scored() bool { return o == Solved || o == FalsePass || o == Unsolved }

// Of judges one run.
func Of(result event.Result) Outcome {
	taskFails := func(c event.CheckResult) bool { return !c.Passed && !strings.HasPrefix(c.Name, CheckPrefix) }
	wasDown := func(a event.Attempt) bool { return a.Status == event.ProviderError }
	switch status := result.Status; {
	case status == event.Succeeded:
		return Solved
	case result.ReasonCode == reason.HiddenChecksFailed.Code:
		if slices.ContainsFunc(result.Checks, taskFails) {
			return Unsolved
		}
		return FalsePass
	case result.ReasonCode == reason.MaxBatchCost.Code, status == event.Cancelled:
		return Unfinished
	case status == event.ProviderError, status == event.EnvironmentError, result.ReasonCode == reason.NotStarted.Code:
		return Error
	case !slices.Contains([]event.Status{event.Failed, event.Denied, event.Limit, event.Refused}, status):
		return Unfinished
	case slices.ContainsFunc(result.Attempts, wasDown): // that attempt might have solved it
		return Error
	}
	return Unsolved
}

// Run is one variant's try at one item.
type Run struct {
	ID      string  `json:"id"` // its folder's name
	Item    string  `json:"item"`
	Variant string  `json:"variant"`
	Outcome Outcome `json:"outcome"`

	Dir    string       `json:"-"`
	Result event.Result `json:"-"`
}

// Table is a whole evaluation, as eval.json has it.
type Table struct {
	Version     int          `json:"version"`
	Items       []string     `json:"items"`
	Variants    []Variant    `json:"variants"`
	Comparisons []Comparison `json:"comparisons"`
	Runs        []Run        `json:"runs"`
}

// Variant sums up the runs of one task with one model. All but Errors and Unfinished are of the scored runs.
type Variant struct {
	Name        string `json:"name"`
	Items       int    `json:"items"`
	Runs        int    `json:"runs"`
	Solved      int    `json:"solved"`
	FalsePasses int    `json:"false_passes"`
	Errors      int    `json:"errors"`
	Unfinished  int    `json:"unfinished"`

	// Share is the mean, over the items, of the share of an item's runs that solved it. It is nil without a score.
	Share    *float64   `json:"share"`
	Interval [2]float64 `json:"interval"`

	CostUSD          *float64 `json:"cost_usd"` // nil if some price is unknown
	CostPerSolvedUSD *float64 `json:"cost_per_solved_usd"`
	Tokens           int      `json:"tokens"`
	Steps            int      `json:"steps"`
	DurationMS       int64    `json:"duration_ms"`
	Denials          int      `json:"denials"`

	byItem map[string]fraction
}

type fraction struct{ solved, runs int }

// Comparison sets two variants side by side, on the items that both have a score for.
type Comparison struct {
	A      string  `json:"a"`
	B      string  `json:"b"`
	Wins   int     `json:"wins"` // the items that A solved more often than B
	Losses int     `json:"losses"`
	Ties   int     `json:"ties"`
	P      float64 `json:"p"` // of the two-sided sign test
}

// Tabulate scores the runs. Items and variants keep the order in which they first occur.
func Tabulate(runs []Run) Table {
	t := Table{Version: 1, Items: []string{}, Variants: []Variant{}, Comparisons: []Comparison{}, Runs: slices.Clone(runs)}
	listed := map[string]bool{}
	for i := range t.Runs {
		run := &t.Runs[i]
		run.Outcome = Of(run.Result)
		if !listed[run.Item] {
			listed[run.Item], t.Items = true, append(t.Items, run.Item)
		}
		at := slices.IndexFunc(t.Variants, func(v Variant) bool { return v.Name == run.Variant })
		if at < 0 {
			at = len(t.Variants)
			t.Variants = append(t.Variants, Variant{Name: run.Variant, CostUSD: new(0.0), byItem: map[string]fraction{}})
		}
		t.Variants[at].add(*run)
	}
	for i := range t.Variants {
		t.Variants[i].conclude(t.Items)
		for _, other := range t.Variants[i+1:] {
			t.Comparisons = append(t.Comparisons, compare(t.Variants[i], other))
		}
	}
	return t
}

func (v *Variant) add(run Run) {
	item := v.byItem[run.Item]
	switch run.Outcome {
	case Error:
		v.Errors++
		return
	case Unfinished:
		v.Unfinished++
		return
	case Solved:
		v.Solved++
		item.solved++
	case FalsePass:
		v.FalsePasses++
	case Unsolved:
	}
	v.Runs++
	item.runs++
	v.byItem[run.Item] = item

	result := run.Result
	v.Tokens += result.Usage.Tokens()
	v.Steps += result.Steps
	v.DurationMS += result.DurationMS
	v.Denials += len(result.Denials)
	switch cost := result.Usage.CostUSD; {
	case cost != nil && v.CostUSD != nil:
		*v.CostUSD += *cost
	case result.Usage.Tokens() > 0 || strings.HasPrefix(result.Model, "agent/"): // an agent needn't report any
		v.CostUSD = nil
	}
}

func (v *Variant) conclude(items []string) {
	v.Items = len(v.byItem)
	sum := 0.0
	for _, id := range items { // in order, so that the rounding is always the same
		if item := v.byItem[id]; item.runs > 0 {
			sum += float64(item.solved) / float64(item.runs)
		}
	}
	v.Interval = [2]float64{0, 1}
	if v.Items > 0 {
		v.Share = new(sum / float64(v.Items))
		// Repeats of an item are not independent, so the sample is the items. An item's share varies at most as
		// much as one run's outcome does, which makes the interval err on the wide side.
		v.Interval = wilson(*v.Share, v.Items)
	}
	if v.CostUSD != nil && v.Solved > 0 {
		v.CostPerSolvedUSD = new(*v.CostUSD / float64(v.Solved))
	}
}

func compare(a, b Variant) Comparison {
	c := Comparison{A: a.Name, B: b.Name}
	for id, x := range a.byItem {
		y, paired := b.byItem[id]
		switch lead := x.solved*y.runs - y.solved*x.runs; {
		case !paired:
		case lead > 0:
			c.Wins++
		case lead < 0:
			c.Losses++
		default:
			c.Ties++
		}
	}
	c.P = signTest(c.Wins, c.Losses)
	return c
}

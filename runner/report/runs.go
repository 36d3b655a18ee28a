package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"agentrun/internal/event"
	"agentrun/runner/runlog"
)

// maxCell keeps a run folder from elsewhere from stretching a table.
const maxCell = 300

// ListedRun is a line of agentrun runs.
type ListedRun struct {
	Dir       string    `json:"dir"`
	Workspace string    `json:"workspace"`
	Started   time.Time `json:"started"`
	Item      string    `json:"item,omitempty"` // its id in a batch
	event.Result
}

// RunTable writes a row for each run.
func RunTable(w io.Writer, runs []ListedRun) error {
	rows := [][]string{{"RUN", "STARTED", "STATUS", "FILES", "TASK", "WORKSPACE", "COST", "REASON", "ITEM", "DIGEST"}}
	for _, run := range runs {
		rows = append(rows, []string{
			run.RunID, run.Started.Local().Format("2006-01-02 15:04"), string(run.Status), fmt.Sprint(len(run.Changes)),
			run.Task, run.Workspace, cost(run.Usage), run.ReasonCode, run.Item, fmt.Sprintf("%.8s", run.TaskSHA256),
		})
	}
	return writeTable(w, rows)
}

// taskSummary is how one task's runs have gone.
type taskSummary struct {
	Task        string         `json:"task"`
	Runs        int            `json:"runs"`
	Succeeded   int            `json:"succeeded"`
	Skipped     int            `json:"skipped"`
	Running     int            `json:"running"`
	Failed      int            `json:"failed"`       // all the others
	SuccessRate *float64       `json:"success_rate"` // of those that succeeded or failed; nil if there are none
	Failures    []failureCount `json:"failures"`     // commonest first
	CostUSD     float64        `json:"cost_usd"`     // of the runs whose cost is known
	Unpriced    int            `json:"unpriced"`     // the other runs
	Digests     int            `json:"digests"`      // how many different resolved tasks ran
}

// failureCount is how often runs ended for one reason.
type failureCount struct {
	Reason string `json:"reason_code"`
	Runs   int    `json:"runs"`
}

// summarizeRuns sums the runs up by task, in the order of the tasks' names.
func summarizeRuns(runs []ListedRun) []taskSummary {
	byTask := map[string][]ListedRun{}
	for _, run := range runs {
		byTask[run.Task] = append(byTask[run.Task], run)
	}
	var summaries []taskSummary
	for _, name := range slices.Sorted(maps.Keys(byTask)) {
		summaries = append(summaries, summarizeTask(name, byTask[name]))
	}
	return summaries
}

func summarizeTask(name string, runs []ListedRun) taskSummary {
	s := taskSummary{Task: name, Runs: len(runs), Failures: []failureCount{}}
	reasons, digests := map[string]int{}, map[string]bool{}
	for _, run := range runs {
		switch run.Status {
		case event.Succeeded:
			s.Succeeded++
		case event.Skipped:
			s.Skipped++
		case runlog.Running:
			s.Running++
		default:
			s.Failed++
			reasons[cmp.Or(run.ReasonCode, string(run.Status))]++
		}
		if run.Usage.CostUSD != nil {
			s.CostUSD += *run.Usage.CostUSD
		} else if run.Usage.Tokens() > 0 {
			s.Unpriced++
		}
		if run.TaskSHA256 != "" {
			digests[run.TaskSHA256] = true
		}
	}
	s.Digests = len(digests)
	if tried := s.Succeeded + s.Failed; tried > 0 {
		s.SuccessRate = new(float64(s.Succeeded) / float64(tried))
	}
	for _, reason := range commonestFirst(reasons) {
		s.Failures = append(s.Failures, failureCount{reason, reasons[reason]})
	}
	return s
}

// SummaryJSON writes a line of JSON for each task.
func SummaryJSON(w io.Writer, runs []ListedRun) error {
	for _, s := range summarizeRuns(runs) {
		line, err := json.Marshal(s)
		if err != nil {
			return err
		}
		fmt.Fprintf(w, "%s\n", JSONLine(line))
	}
	return nil
}

// SummaryTable writes a row for each task.
func SummaryTable(w io.Writer, runs []ListedRun) error {
	const commonest = 3
	rows := [][]string{{"TASK", "RUNS", "SUCCEEDED", "FAILED", "SKIPPED", "SUCCESS", "COST", "COMMONEST FAILURES"}}
	for _, s := range summarizeRuns(runs) {
		rate, spent := "", dollars(&s.CostUSD)
		if s.SuccessRate != nil {
			rate = fmt.Sprintf("%d%%", 100*s.Succeeded/(s.Succeeded+s.Failed)) // rounded down, so that 100% means all
		}
		if s.Unpriced > 0 {
			spent += fmt.Sprintf(" + %d unpriced", s.Unpriced)
		}
		var failures []string
		for _, failure := range s.Failures[:min(commonest, len(s.Failures))] {
			failures = append(failures, fmt.Sprintf("%s (%d)", failure.Reason, failure.Runs))
		}
		rows = append(rows, []string{
			s.Task, fmt.Sprint(s.Runs), fmt.Sprint(s.Succeeded), fmt.Sprint(s.Failed), fmt.Sprint(s.Skipped),
			rate, spent, strings.Join(failures, ", "),
		})
	}
	return writeTable(w, rows)
}

// writeTable writes nothing if there is only the heading.
func writeTable(w io.Writer, rows [][]string) error {
	if len(rows) == 1 {
		return nil
	}
	for _, cells := range rows {
		for i, cell := range cells {
			cells[i] = cmp.Or(oneLine(cell, maxCell), "–")
		}
	}
	var s screen
	s.table(rows)
	_, err := s.WriteTo(w)
	return err
}

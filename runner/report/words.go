package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"agentrun/internal/event"
	"agentrun/internal/excerpt"
	"agentrun/internal/spelling"
	"agentrun/internal/xslices"
	"agentrun/runner/runlog"
)

// A tone is how good a piece of news is. Its value is its class in the pages.
type tone string

const (
	good    tone = "good"
	bad     tone = "bad"
	caution tone = "caution"
	neutral tone = "neutral"
)

func (t tone) mark() string {
	return map[tone]string{good: "✓", bad: "✗", caution: "!", neutral: "·"}[t]
}

func passTone(passed bool) tone {
	if passed {
		return good
	}
	return bad
}

func statusTone(status event.Status) tone {
	switch status {
	case event.Succeeded:
		return good
	case event.Skipped, runlog.Running:
		return neutral
	case event.Limit, event.Cancelled, event.Interrupted:
		return caution
	}
	return bad
}

func statusTitle(status event.Status) string {
	switch status {
	case "":
		return "Not started"
	case event.Limit:
		return "Stopped at a limit"
	}
	return capitalized(strings.ReplaceAll(string(status), "_", " "))
}

func capitalized(s string) string {
	first, size := utf8.DecodeRuneInString(s)
	return strings.ToUpper(string(first)) + s[size:]
}

func capitals(titles []string) []string { return xslices.Map(titles, strings.ToUpper) }

// isUnfinished reports whether the run has yet to end, so that its changes aren't summed up.
func isUnfinished(res event.Result) bool {
	return res.Status == event.Interrupted || res.Status == runlog.Running
}

// verdict says in a few words what changed, and whether anything checked it.
func verdict(res event.Result) string {
	if isUnfinished(res) {
		return "no result yet"
	}
	files := "no changes"
	if len(res.Changes) > 0 {
		files = spelling.Count(len(res.Changes), "file") + " changed"
	}
	failed := len(failedOf(res))
	switch {
	case failed > 0 && failed == len(res.Checks):
		return files + ", " + spelling.Count(failed, "check") + " failed"
	case failed > 0:
		return fmt.Sprintf("%s, %d of %s failed", files, failed, spelling.Count(len(res.Checks), "check"))
	case res.Verified:
		return files + ", " + spelling.Count(len(res.Checks), "check") + " passed"
	case len(res.Changes) > 0:
		return files + ", not verified"
	}
	return files
}

func failedOf(res event.Result) []event.CheckResult {
	return slices.DeleteFunc(slices.Clone(res.Checks), func(check event.CheckResult) bool { return check.Passed })
}

// effort is the steps, time, tokens and cost of a run, on one line.
func effort(res event.Result) string {
	if res.Model == "" && res.Steps == 0 { // agentrun check
		return millis(res.DurationMS)
	}
	spent := describeUsage(res.Usage)
	if strings.HasPrefix(res.Model, "agent/") && res.Usage == (event.Usage{}) { // it has reported none
		spent = "tokens and cost unknown"
	}
	return joined(spelling.Count(res.Steps, "step"), millis(res.DurationMS), spent)
}

// joined puts dots between the parts that aren't empty.
func joined(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " · ")
}

func changedPath(c event.Change) string {
	if c.From != "" {
		return c.From + " → " + c.Path
	}
	return c.Path
}

// lineCounts sums up changes as "+3 −1".
func lineCounts(changes ...event.Change) string {
	added, deleted, binary := 0, 0, false
	for _, c := range changes {
		added, deleted, binary = added+c.Added, deleted+c.Deleted, binary || c.Binary
	}
	if binary && added+deleted == 0 {
		return "binary"
	}
	return fmt.Sprintf("+%d −%d", added, deleted)
}

// oneLine flattens untrusted text, and keeps about limit bytes of it.
func oneLine(s string, limit int) string {
	flat := strings.Join(strings.Fields(printable(head(s, 8*limit))), " ")
	return head(flat, limit)
}

func head(s string, limit int) string { return excerpt.Head(s, limit) }

// tail returns the last n lines of a command's output, where failures are told.
func tail(output string, n int) string {
	lines := strings.Split(printable(lastBytes(strings.TrimRight(output, " \t\r\n"), 64<<10)), "\n")
	if len(lines) > n {
		lines = append([]string{"…"}, lines[len(lines)-n:]...)
	}
	for i, line := range lines {
		lines[i] = head(line, 300)
	}
	return strings.Join(lines, "\n")
}

func lastBytes(s string, n int) string { return s[max(0, len(s)-n):] }

func prefixed(prefix, s string) string {
	if s == "" {
		return ""
	}
	return prefix + s
}

func exit(code int) string {
	if code == 0 {
		return ""
	}
	return "exit " + strconv.Itoa(code)
}

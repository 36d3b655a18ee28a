package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"agentrun/internal/event"
	"agentrun/internal/excerpt"
	"agentrun/internal/reason"
	"agentrun/internal/spelling"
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
	first, size := utf8.DecodeRuneInString(string(status))
	return strings.ToUpper(string(first)) + strings.ReplaceAll(string(status[size:]), "_", " ")
}

// unsettled reports whether the run has yet to end, so that its changes aren't summed up.
func unsettled(res event.Result) bool {
	return res.Status == event.Interrupted || res.Status == runlog.Running
}

// verdict says in a few words what changed, and whether anything checked it.
func verdict(res event.Result) string {
	if unsettled(res) {
		return "no result yet"
	}
	files := "no changes"
	if len(res.Changes) > 0 {
		files = spelling.Count(len(res.Changes), "file") + " changed"
	}
	failed := 0
	for _, check := range res.Checks {
		if !check.Passed {
			failed++
		}
	}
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

// effort is the steps, time, tokens and cost of a run, on one line.
func effort(res event.Result) string {
	if res.Model == "" && res.Steps == 0 { // agentrun check
		return millis(res.DurationMS)
	}
	spent := spending(res.Usage)
	if strings.HasPrefix(res.Model, "agent/") && res.Usage == (event.Usage{}) { // it has reported none
		spent = "tokens and cost unknown"
	}
	return joined(spelling.Count(res.Steps, "step"), millis(res.DurationMS), spent)
}

func spending(u event.Usage) string {
	if u.Tokens() == 0 && u.CostUSD == nil {
		return "no tokens counted"
	}
	in := about(u) + amount(u.InputTokens) + " tokens in"
	if u.CachedInputTokens > 0 {
		in += " (" + amount(u.CachedInputTokens) + " cached)"
	}
	price := cost(u)
	if u.CostUSD == nil {
		price = "cost unknown"
	}
	if u.Estimated {
		price += " (usage estimated)"
	}
	return joined(in+", "+about(u)+amount(u.OutputTokens)+" out", price)
}

func about(u event.Usage) string {
	if u.Estimated {
		return "~"
	}
	return ""
}

func tokens(u event.Usage) string { return about(u) + amount(u.Tokens()) }

func cost(u event.Usage) string {
	switch {
	case u.CostUSD == nil && u.Tokens() == 0:
		return "–"
	case u.CostUSD == nil:
		return "unknown"
	case *u.CostUSD == 0:
		return "$0"
	case *u.CostUSD < 0.0001:
		return "<$0.0001"
	case *u.CostUSD < 0.1:
		return fmt.Sprintf("%s$%.4f", about(u), *u.CostUSD)
	}
	return fmt.Sprintf("%s$%.2f", about(u), *u.CostUSD)
}

func amount(n int) string {
	switch {
	case n < 1000:
		return strconv.Itoa(n)
	case n < 999_950:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	}
	return fmt.Sprintf("%.2fM", float64(n)/1e6)
}

func millis(ms int64) string {
	switch {
	case ms < 1000:
		return fmt.Sprintf("%dms", ms)
	case ms < 9950:
		return fmt.Sprintf("%.1fs", float64(ms)/1000)
	}
	return clock((time.Duration(ms) * time.Millisecond).Round(time.Second))
}

func clock(d time.Duration) string {
	s := int(d.Seconds())
	switch {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	}
	return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
}

// joined puts dots between the parts that aren't empty.
func joined(parts ...string) string {
	var line string
	for _, part := range parts {
		if line != "" && part != "" {
			line += " · "
		}
		line += part
	}
	return line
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
func tail(output string, n int) []string {
	output = strings.TrimRight(output, " \t\r\n")
	output = output[max(0, len(output)-64<<10):]
	if output == "" {
		return nil
	}
	lines := strings.Split(printable(output), "\n")
	if len(lines) > n {
		lines = append([]string{"…"}, lines[len(lines)-n:]...)
	}
	for i, line := range lines {
		lines[i] = head(line, 300)
	}
	return lines
}

// nextCommand is what to type to take an unfinished run further, or "".
func nextCommand(res event.Result, runDir string) string {
	if runDir == "" || res.Model == "" && res.Steps == 0 && res.Status == event.Failed || strings.Contains(res.Hint, "agentrun resume") {
		return ""
	}
	shared := res.Status == event.Cancelled || unsettled(res) || slices.Contains([]string{reason.MaxTokens.Code, reason.MaxCost.Code, reason.MaxTime.Code}, res.ReasonCode)
	if len(res.Attempts) > 0 && !shared { // every attempt is over
		return ""
	}
	resume := "agentrun resume " + shellWord(runDir)
	// With the limit as it was, the run would only stop again.
	switch res.ReasonCode {
	case reason.MaxSteps.Code:
		return fmt.Sprintf("%s --max-steps %d", resume, 2*res.Steps)
	case reason.MaxTokens.Code:
		return resume + " --max-tokens N"
	case reason.MaxCost.Code:
		return resume + " --max-cost-usd N"
	case reason.MaxTime.Code:
		return resume + " --max-time DURATION"
	case reason.Stuck.Code, reason.MaxChangedFiles.Code, reason.MaxChangedLines.Code:
		return resume + ` --message "…"`
	case reason.ContextExhausted.Code, reason.MaxBatchCost.Code:
		return ""
	}
	switch res.Status {
	case event.Limit, event.ProviderError, event.Cancelled, event.Interrupted:
		return resume
	case event.Failed:
		return resume + ` --message "…"`
	}
	return ""
}

func shellWord(s string) string {
	const bare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./+:@%,"
	if strings.HasPrefix(s, "-") {
		s = "./" + s
	}
	if strings.Trim(s, bare) == "" {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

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

// took leaves out times too short to matter.
func took(ms int64) string {
	if ms < 100 {
		return ""
	}
	return millis(ms)
}

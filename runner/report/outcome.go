package report

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/internal/spelling"
	"agentrun/runner/internal/diffrow"
)

const (
	listedFiles = 20
	diffLines   = 60
)

// Failure says why a run failed, and where to look. It is all that --quiet prints.
func Failure(w io.Writer, res event.Result, runDir string, github bool) {
	var s screen
	s.outcome(res, runDir, github)
	fmt.Fprint(w, s.String())
}

// outcome offers no next command under GitHub Actions, where nobody can type one.
func (s *screen) outcome(res event.Result, runDir string, github bool) {
	t := statusTone(res.Status)
	title := t.mark() + " " + statusTitle(res.Status)
	s.paragraph(normal.of(joined(verdict(res), exit(res.ExitCode))), (bold + ";" + t.style()).of(title), normal.of("  "))
	s.fact("proof", describeProof(res))
	s.fact("reason", head(res.Reason, 4000))
	s.fact("hint", head(res.Hint, 2000))
	for i, check := range res.Checks {
		if !check.Passed && i < listedFiles {
			s.fact("failed", joined(oneLine(check.Name, subjectLimit), exit(check.ExitCode)))
		}
	}
	notes := reviewNotes(res)
	for _, note := range notes[:min(len(notes), listedFiles)] {
		s.fact("review", oneLine(note, 600))
	}
	if n := len(res.Denials); n > 0 {
		last := res.Denials[n-1]
		text := fmt.Sprintf("%s (%s)", oneLine(last.Subject, subjectLimit), oneLine(last.Rule, subjectLimit))
		if n > 1 {
			text += fmt.Sprintf(", and %d more", n-1)
		}
		s.fact("denied", text)
	}
	s.fact("used", effort(res))
	if runDir != "" {
		s.whole(label("run"), normal.of(runDir))
	}
	if next := nextCommand(res, runDir); next != "" && !github {
		s.whole(label("next"), cyan.of(next))
	}
}

func label(name string) span { return faint.of("  " + pad(name, 8)) }

func (s *screen) fact(name, text string) {
	if text != "" {
		s.paragraph(normal.of(text), label(name))
	}
}

// changes lists the changed files, and those that the patch lacks, up to a limit for each.
func (s *screen) changes(res event.Result, limit int) {
	shown := res.Changes[:min(len(res.Changes), limit)]
	room := 0
	for _, c := range shown {
		room = max(room, min(columns(changedPath(c)), 50))
	}
	for _, c := range shown {
		s.whole(faint.of("  "+pad(c.Status, 9)), normal.of(pad(changedPath(c), room)), faint.of("  "+lineCounts(c)))
	}
	s.more(len(res.Changes)-len(shown), "file")
	for _, u := range res.Unpatched[:min(len(res.Unpatched), limit)] {
		s.paragraph(yellow.of("not in the patch: "+u.Path+": "+u.Reason), yellow.of("  ! "))
	}
	s.more(len(res.Unpatched)-limit, "unpatched file")
}

func (s *screen) more(n int, noun string) {
	if n > 0 {
		s.line(faint.of("  … and " + spelling.Count(n, "more "+noun)))
	}
}

var diffStyles = map[diffrow.Kind]style{
	diffrow.File: bold, diffrow.Hunk: cyan, diffrow.Note: faint, diffrow.Added: green, diffrow.Deleted: red,
}

// diff shows the start of a patch.
func (s *screen) diff(patch []byte) {
	shown := 0
	for row := range diffrow.All(patch) {
		shown++
		if shown > diffLines {
			s.line(faint.of(fmt.Sprintf("  … cut: diff.patch has all %d lines", bytes.Count(patch, []byte("\n")))))
			return
		}
		if row.Kind == diffrow.File {
			s.line()
		}
		s.line(normal.of("  "), diffStyles[row.Kind].of(head(strings.TrimSuffix(row.Text, "\r"), 300)))
	}
}

// nextCommand is what to type to take an unfinished run further, or "".
func nextCommand(res event.Result, runDir string) string {
	failedCheckCommand := res.Model == "" && res.Steps == 0 && res.Status == event.Failed // it has no model to resume
	if runDir == "" || failedCheckCommand || strings.Contains(res.Hint, "agentrun resume") {
		return ""
	}
	// These endings stop all of a run's attempts, and leave them to be resumed.
	shared := res.Status == event.Cancelled || isUnfinished(res) ||
		slices.Contains([]string{reason.MaxTokens.Code, reason.MaxCost.Code, reason.MaxTime.Code}, res.ReasonCode)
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

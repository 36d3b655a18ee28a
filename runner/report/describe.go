package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/internal/spelling"
)

// The wording of events that the transcript and the page share.

const subjectLimit = 200

// subject says in a few words what a call is about.
func subject(tool, arguments string) string {
	var in struct {
		Path, Glob, Regex, Include, Source, Destination string
		Command, URL, Query, Symbol, Name, Label        string
		Reason                                          string
		StartLine                                       int `json:"start_line"`
	}
	// A model's arguments may be anything. What doesn't decode is shown as written.
	_ = json.Unmarshal([]byte(arguments), &in)
	text := cmp.Or(in.Command, in.URL, in.Query, in.Glob, in.Regex, in.Symbol, in.Path, in.Label, in.Name, in.Reason)
	switch {
	case tool == "submit_result" || arguments == "{}":
		return ""
	case in.Source != "" && in.Destination != "":
		text = in.Source + " → " + in.Destination
	case in.Regex != "" && in.Include != "":
		text += " in " + in.Include
	case in.Symbol != "" && in.Path != "":
		text += " in " + in.Path
	case in.Path != "" && in.StartLine > 1:
		text = fmt.Sprintf("%s:%d", in.Path, in.StartLine)
	}
	return oneLine(cmp.Or(text, arguments), subjectLimit)
}

func resumption(r *event.RunResumed) string {
	return joined(r.Model, prefixed("forked from ", r.ForkedFrom))
}

// refusal names the reason why a round failed, and the tests that were lost in it.
func refusal(proof *event.Proof) string {
	return proof.Refused + prefixed(": ", head(spelling.List(proof.Tests.Lost), 1000))
}

// remark words the events that take a sentence and nothing more.
func remark(e event.Event) (tone, string) {
	switch data := e.Data.(type) {
	case *event.Warning:
		return caution, "warning: " + head(data.Message, 2000)
	case *event.Attempt:
		return statusTone(data.Status),
			fmt.Sprintf("attempt %d, %s: %s", data.Number, oneLine(data.Model, subjectLimit), attemptLine(*data))
	case *event.AttemptChosen:
		return neutral, fmt.Sprintf("taking the patch of attempt %d", data.Number)
	case *event.Proof:
		if data.Refused != "" && data.Refused != reason.ChecksFailed.Code { // which the lines before it show
			return bad, "the proof fails: " + refusal(data)
		}
	case *event.Retry:
		return caution, fmt.Sprintf("retry %d in %s: %s",
			data.Attempt, millis(data.DelayMS), oneLine(cmp.Or(data.Error, data.Class), 300))
	case *event.RequestFailed:
		return caution, "the request to " + data.Model + " failed: " + oneLine(cmp.Or(data.Error, data.Class), 300)
	case *event.Fallback:
		return caution, fmt.Sprintf("falling back from %s to %s: %s", data.From, data.To, oneLine(data.Reason, 300))
	case *event.Compaction:
		how := spelling.Count(data.Replaced, "message") + " summarized"
		if data.Replaced == 0 {
			how = "tool output cut down"
		}
		return neutral, fmt.Sprintf("compacted a history of %s tokens: %s", abbreviate(data.TokensBefore), how)
	case *event.Rollback:
		to := "checkpoint " + data.To
		if data.To == "" || data.To == "0" {
			to = "the baseline"
		}
		return caution, "rolled back to " + to + prefixed("; left alone: ", head(strings.Join(data.Conflicts, ", "), 1000))
	case *event.ThreadStarted:
		return neutral, joined(prefixed("project rules: ", strings.Join(data.Rules, ", ")),
			prefixed("skills: ", head(strings.Join(data.Skills, ", "), 300)))
	case *event.UserMessage:
		switch data.Kind {
		case event.Steer:
			return neutral, "steered: " + oneLine(data.Text, 300)
		case event.Repair:
			return neutral, "sent back to the model for repair"
		case event.Reminder:
			return neutral, "sent back to the model: " + oneLine(data.Text, 300)
		}
	}
	return neutral, ""
}

// commandOutcome knows that a failure is no bad news from skip_if, or from most of the comparisons.
func commandOutcome(phase string, c *event.Command) (t tone, detail string) {
	words, compares := comparisons[phase]
	switch {
	case phase == event.PhaseSkipIf:
		words.passed, words.failed = "nothing to do", "there is work to do"
	case !compares:
		return passTone(c.ExitCode == 0), joined(exit(c.ExitCode), took(c.DurationMS))
	}
	t, detail = neutral, words.passed
	if c.ExitCode != 0 {
		detail = words.failed
	}
	if phase == event.PhaseOldTests || phase == event.PhaseAgain {
		t = passTone(c.ExitCode == 0)
	}
	return t, joined(detail, took(c.DurationMS))
}

// denial words a refusal, leaving out a subject that was just said.
func denial(p *event.Permission, said string) string {
	what := "denied"
	if p.Reverted {
		what = "put back"
	}
	if text := oneLine(p.Subject, subjectLimit); text != said {
		what = text + " " + what
	}
	return what + " by " + oneLine(p.Rule, subjectLimit)
}

// describeChanges sums up a call's changes, leaving out a path that was just said.
func describeChanges(changes []event.Change, said string) string {
	switch {
	case len(changes) == 0:
		return ""
	case len(changes) > 1:
		return spelling.Count(len(changes), "file") + " " + lineCounts(changes...)
	case changedPath(changes[0]) == said:
		return lineCounts(changes...)
	}
	return oneLine(changedPath(changes[0]), 60) + " " + lineCounts(changes...)
}

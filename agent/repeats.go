package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"agentrun/agent/model"
	"agentrun/internal/event"
	"agentrun/internal/lazy"
	"agentrun/internal/reason"
	"agentrun/internal/xslices"
	"agentrun/tools"
)

const (
	nudgeAt     = 3  // after the same call has had the same result so many times, the model is told
	stuckAt     = 5  // and after so many, the run ends
	rememberFor = 16 // calls, so that a short cycle counts as repeating too
	allFailedAt = 6  // steps in a row in which every call failed, however they differed
)

const (
	failureNotice = "The same call has now failed %d times. Running it again as it is won't help: " +
		"read its output, then change the code or use another command."
	allFailedNotice  = "Your last calls have all failed. Step back, and read what they said."
	checksPassNotice = "The task's checks were just run on your work, and they pass. If the task is done, finish now."
)

// fingerprint stands for a call together with its result.
type fingerprint [sha256.Size]byte

func fingerprintOf(parts ...string) fingerprint {
	return sha256.Sum256([]byte(strings.Join(parts, "\x00")))
}

// repeats counts the steps since the model last learned or did something new.
type repeats struct {
	recent []fingerprint
	counts map[fingerprint]int

	failures map[fingerprint]failure // by the call alone
	changes  int                     // how many new calls that can change files have succeeded
	failing  int                     // steps in a row in which every call failed
}

// failure is the last of a call's failures in a row.
type failure struct {
	count   int
	output  fingerprint // without what differs from run to run
	changes int         // what repeats.changes was at the time
}

// noise is what differs between two runs of a test that fails in the same way: times, addresses and temporary names.
var noise = lazy.Regexp(`\d[\d.,]* ?(?:[nµum]?s|secs?|seconds?)\b|\d+:\d\d:\d\d[.,\d]*|0x[0-9a-fA-F]+|/tmp/\S+|` +
	`(?i:duration_ms|seed|pid|goroutine|time elapsed)\W{0,3}[\d.]+`)

// addFailures takes one step's calls, and returns the most times that one of them has now failed to no purpose.
// A failure counts on if it reads the same as the last, or if nothing that could mend it was done in between.
func (r *repeats) addFailures(b *callGroup) int {
	if r.failures == nil {
		r.failures = map[fingerprint]failure{}
	}
	r.failing++
	most, seen := 0, map[fingerprint]bool{}
	for _, c := range b.done {
		key := fingerprintOf(c.Name, c.Arguments)
		if !c.result.IsError {
			r.failing = 0
			delete(r.failures, key)
			if b.box.access(c.ToolCall) == tools.Changes && !slices.Contains(r.recent, c.fingerprint()) {
				r.changes++
			}
			continue
		}
		if seen[key] {
			continue
		}
		seen[key] = true
		last := r.failures[key]
		next := failure{count: 1, output: fingerprintOf(noise().ReplaceAllString(c.output(), "")), changes: r.changes}
		if next.output == last.output || next.changes == last.changes {
			next.count += last.count
		}
		r.failures[key] = next
		most = max(most, next.count)
	}
	return most
}

// add takes one step's calls, and returns how often the most repeated one has now come.
func (r *repeats) add(step []fingerprint) int {
	if slices.ContainsFunc(step, func(s fingerprint) bool { return !slices.Contains(r.recent, s) }) {
		r.counts = map[fingerprint]int{}
	}
	most := 0
	for i, s := range step {
		if slices.Index(step, s) == i {
			r.counts[s]++
			most = max(most, r.counts[s])
		}
	}
	r.recent = xslices.AppendNew(r.recent, step...)
	r.recent = slices.Delete(r.recent, 0, max(0, len(r.recent)-max(rememberFor, len(step))))
	return most
}

func (t *thread) checkRepeats(ctx context.Context, calls *callGroup) error {
	failures := t.repeats.addFailures(calls) // first, while this step's calls are not yet recent
	count := t.repeats.add(xslices.Map(calls.done, (*call).fingerprint))
	switch {
	case t.history.state == finished || t.history.state == gaveUp:
		// What the model does after a repair message or a follow-up is a new attempt.
		t.repeats = repeats{}
	case count >= stuckAt:
		return reason.Stuck.End("the model made the same call %d times, with the same result", count).
			WithHint("agentrun show tells which; resume with --message to point it another way")
	case count == nudgeAt:
		return t.nudge(ctx, repeatNotice)
	case failures > 0 && failures%nudgeAt == 0:
		// This never ends the run: a command may fail many times, and still get further each time.
		return t.nudge(ctx, fmt.Sprintf(failureNotice, failures))
	case t.repeats.failing == allFailedAt && t.canCheck():
		return t.nudge(ctx, allFailedNotice)
	}
	return nil
}

// canCheck is false for a subagent: the checks judge the whole task, and others may be at work beside it.
func (t *thread) canCheck() bool { return t.agent.cfg.Checks != nil && t.label == "" }

// nudge tells the model that it is going in circles, and what the checks say, which it may never have seen.
func (t *thread) nudge(ctx context.Context, notice string) error {
	message := event.UserMessage{Kind: event.Notice, Text: notice}
	if t.canCheck() {
		failures, err := t.agent.cfg.Checks(ctx)
		if err != nil {
			return err
		}
		message.Text += "\n\n" + cmp.Or(failures, checksPassNotice)
	}
	t.say(ctx, message)
	return nil
}

// checkProgress takes a reply that hit the output limit. An answer may come in any number of pieces, but a call can't.
func (t *thread) checkProgress(reply model.Reply) error {
	t.emptyReplies++
	onlyText := len(reply.Calls) == 0 && strings.TrimSpace(reply.Text) != ""
	if onlyText && t.repeats.add([]fingerprint{fingerprintOf(reply.Text)}) == 1 {
		t.emptyReplies = 0
	}
	if t.emptyReplies >= stuckAt {
		return reason.Stuck.End("%d replies in a row hit the output limit before they got anywhere", t.emptyReplies).
			WithHint("raise the model's max_output_tokens, or lower its reasoning")
	}
	return nil
}

// checkSilence takes a reply that held only reasoning.
func (t *thread) checkSilence() error {
	t.emptyReplies++
	if t.emptyReplies >= stuckAt {
		return reason.Stuck.End("%d replies in a row held no answer and no tool call", t.emptyReplies).
			WithHint("lower the model's reasoning, or check that its server parses this model's tool calls")
	}
	return nil
}

package agent

import (
	"context"
	"crypto/sha256"
	"slices"
	"strings"

	"agentrun/agent/model"
	"agentrun/internal/event"
)

const (
	nudgeAt     = 3  // times the same call has had the same result
	stuckAt     = 5  // likewise
	rememberFor = 16 // calls, so that a short cycle counts as repeating too
)

// signature stands for a call together with its result.
type signature [sha256.Size]byte

func sign(parts ...string) signature { return sha256.Sum256([]byte(strings.Join(parts, "\x00"))) }

// repeats counts the steps since the model last learned or did something new.
type repeats struct {
	recent []signature
	counts map[signature]int
}

// add takes one step's calls, and returns how often the most repeated one has now come.
func (r *repeats) add(step []signature) int {
	if slices.ContainsFunc(step, func(s signature) bool { return !slices.Contains(r.recent, s) }) {
		r.counts = map[signature]int{}
	}
	most := 0
	for i, s := range step {
		if slices.Index(step, s) == i {
			r.counts[s]++
			most = max(most, r.counts[s])
		}
		if !slices.Contains(r.recent, s) {
			r.recent = append(r.recent, s)
		}
	}
	r.recent = slices.Delete(r.recent, 0, max(0, len(r.recent)-max(rememberFor, len(step))))
	return most
}

func (t *thread) checkRepeats(ctx context.Context, step []signature) error {
	switch count := t.repeats.add(step); {
	case t.history.state == finished || t.history.state == gaveUp:
		// What the model does after a repair message or a follow-up is a new attempt.
		t.repeats = repeats{}
	case count >= stuckAt:
		return event.End(event.Limit, stuckCode, "the model made the same call %d times, with the same result", count).
			WithHint("agentrun show tells which; resume with --message to point it another way")
	case count == nudgeAt:
		t.notify(ctx, repeatNotice)
	}
	return nil
}

// checkProgress takes a reply that hit the output limit. An answer may come in any number of pieces, but a call can't.
func (t *thread) checkProgress(reply model.Reply) error {
	if len(reply.Calls) == 0 && strings.TrimSpace(reply.Text) != "" && t.repeats.add([]signature{sign(reply.Text)}) == 1 {
		t.fruitless = 0
	} else if t.fruitless++; t.fruitless >= stuckAt {
		return event.End(event.Limit, stuckCode, "%d replies in a row hit the output limit before they got anywhere", t.fruitless).
			WithHint("raise the model's max_output_tokens, or lower its reasoning")
	}
	return nil
}

// checkSilence takes a reply that held only reasoning.
func (t *thread) checkSilence() error {
	if t.fruitless++; t.fruitless >= stuckAt {
		return event.End(event.Limit, stuckCode, "%d replies in a row held no answer and no tool call", t.fruitless).
			WithHint("lower the model's reasoning, or check that its server parses this model's tool calls")
	}
	return nil
}

const stuckCode = "stuck"

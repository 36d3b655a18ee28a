package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentrun/agent/model"
	"agentrun/internal/event"
	"agentrun/internal/reason"
)

const (
	maxOverflows     = 6 // requests in a row that may be too long
	maxSummaryTokens = 4000
	minClipBytes     = 400
)

// window returns the model's context window, or 0 while it is unknown.
func (a *Agent) window(m *model.Model) int {
	if learned, ok := a.windows.Load(m); ok {
		return learned.(int)
	}
	return m.ContextWindow
}

func (t *thread) compactIfNeeded(ctx context.Context) error {
	window := t.agent.window(t.agent.models.current())
	if window == 0 || float64(t.history.tokens()) <= t.agent.cfg.Threshold*float64(window) {
		return nil
	}
	if !t.agent.budget.hasStep() { // the run ends here, so a summary would be money wasted
		return nil
	}
	// If nothing can be freed the request may still fit: the provider has the last word.
	_, err := t.compact(ctx, window)
	return err
}

// compactAfterOverflow learns from a request that was too long, and shortens the next.
func (t *thread) compactAfterOverflow(ctx context.Context, m *model.Model, tooLong *model.Error) error {
	// The window is counted in our own estimate, which has just proved too low or absent.
	window := t.history.tokens() * 9 / 10
	for _, known := range []int{tooLong.Window, t.agent.window(m)} {
		if known > 0 {
			window = min(window, known)
		}
	}
	t.agent.windows.Store(m, window)

	t.overflow++
	if t.overflow <= maxOverflows {
		if freed, err := t.compact(ctx, window); freed || err != nil {
			return err
		}
	}
	return reason.ContextExhausted.End("the request doesn't fit the context window of %s, "+
		"and compaction frees nothing: %s", m.ID, tooLong.Message).
		WithHint("shorten the prompt, the instructions or the list of tools, or use a model with a larger window")
}

// compact shortens the history, and reports whether it could.
func (t *thread) compact(ctx context.Context, window int) (freed bool, err error) {
	h := &t.history
	plan := h.planCompaction(int(t.agent.cfg.Threshold * float64(window)))
	if plan.frees <= 0 {
		return false, nil
	}
	compaction := &event.Compaction{Replaced: plan.replace, ClipBytes: plan.clipBytes, TokensBefore: h.tokens()}
	if plan.replace > 0 {
		if err := t.summarize(ctx, h.messages[:plan.replace], plan.summaryTokens, compaction); err != nil {
			return false, err
		}
	}
	t.record(ctx, compaction)
	return true, nil
}

// plan says what a compaction does, in estimated tokens.
type plan struct {
	replace       int // how many of the first messages the summary stands in for
	summaryTokens int
	clipBytes     int
	frees         int
}

// planCompaction keeps as many whole steps as leave half of the free room for
// new work. Only when the last step alone is too large is its output cut.
func (h *history) planCompaction(limit int) plan {
	fixed := h.fixedTokens() + tokensIn(len(strings.Join(h.verbatim, "")))
	// Where the provider counts more than we estimate, aim lower by as much.
	estimated := h.fixedTokens() + estimate(h.messages...)
	limit = limit * estimated / max(h.tokens(), estimated)
	room := max(limit-fixed, 0)
	p := plan{summaryTokens: min(maxSummaryTokens, max(room/5, 100))}

	// A step begins with a reply, so a cut before one never parts a call from its result.
	last, kept := len(h.messages), 0
	p.replace = last
	for i := range slices.Backward(h.messages) {
		kept += estimate(h.messages[i]) - tokensIn(len(h.verbatim[i]))
		if h.messages[i].Role != model.Assistant && i > 0 {
			continue
		}
		if p.replace == last || kept <= room/2-p.summaryTokens {
			p.replace = i
		}
	}
	size := func(clipBytes int) (tokens int) {
		for i := p.replace; i < last; i++ {
			tokens += estimate(clipped(h.messages[i], h.verbatim[i], clipBytes)) - tokensIn(len(h.verbatim[i]))
		}
		return tokens
	}
	for clip := bytesIn(room); size(p.clipBytes) > room-p.summaryTokens; clip = clip * 3 / 4 {
		p.clipBytes = clip
		if clip < minClipBytes { // the model's own words are too long
			p.replace, p.clipBytes = last, 0
			break
		}
	}

	old := estimate(h.messages[:p.replace]...) - tokensIn(len(strings.Join(h.verbatim[:p.replace], "")))
	p.frees = size(0) - size(p.clipBytes)
	if old > p.summaryTokens+tokensIn(len(summaryPreface))+messageTokens*p.replace {
		p.frees += old - p.summaryTokens
	} else {
		p.replace = 0 // a summary would be no shorter
	}
	return p
}

// clipped cuts a message that is not the model's own to limit bytes, beyond a person's words.
func clipped(m model.Message, verbatim string, limit int) model.Message {
	if limit > 0 && m.Role != model.Assistant {
		m.Text = verbatim + clip(m.Text[len(verbatim):], limit)
		if len(m.Images) > 0 && bytesIn(imageTokens*len(m.Images)) > limit {
			m.Text, m.Images = m.Text+"\n[an image was dropped to fit the context window]", nil
		}
	}
	return m
}

// clip keeps the head and the tail of text, in at most limit bytes.
func clip(text string, limit int) string {
	const gap = "\n[… cut to fit the context window …]\n"
	if len(text) <= limit {
		return text
	}
	half := max(limit-len(gap), 0) / 2
	return strings.ToValidUTF8(text[:half], "") + gap + strings.ToValidUTF8(text[len(text)-half:], "")
}

// summarize fills in the compaction's summary of the messages.
func (t *thread) summarize(
	ctx context.Context, messages []model.Message, summaryTokens int, compaction *event.Compaction,
) error {
	models := &t.agent.models
	if own := t.agent.cfg.Summarizer; own != nil {
		models = &modelChain{models: []*model.Model{own, models.current()}}
	}
	system := summaryPrompt(summaryTokens)
	room := estimate(messages...) * 2
	if window := t.agent.window(models.current()); window > 0 {
		room = min(room, window*4/5-summaryTokens-tokensIn(len(system)))
	}
	for range maxOverflows {
		text, pruned := transcript(messages, bytesIn(room))
		req := model.Request{
			System: system, Messages: []model.Message{{Role: model.User, Text: text + summaryReminder}},
			CacheKey: t.agent.cfg.RunID, Thread: t.label, Step: t.history.steps + 1, Compaction: true,
		}
		tokens := tokensIn(len(system) + len(text))
		reply, m, err := t.ask(ctx, models, req, tokens, func() func(model.Chunk) { return func(model.Chunk) {} })
		if _, tooLong := errors.AsType[*model.Error](err); tooLong {
			room = min(room, tokens) / 2
			continue
		} else if err != nil {
			return err
		}
		compaction.Pruned, compaction.Model, compaction.Usage = pruned, m.ID, reply.Usage
		compaction.Summary = clip(t.clean(strings.TrimSpace(reply.Text)), bytesIn(summaryTokens))
		break
	}
	if compaction.Summary == "" { // the calls alone still tell what was done
		compaction.Summary, compaction.Pruned = transcript(messages, bytesIn(summaryTokens))
	}
	return nil
}

// transcript renders messages as text of at most limit bytes. It drops the
// oldest tool output first, and returns how many outputs it dropped.
func transcript(messages []model.Message, limit int) (text string, pruned int) {
	parts := make([]string, len(messages))
	size := 0
	for i, m := range messages {
		parts[i] = fmt.Sprintf("[%s]\n%s\n", m.Role, m.Text)
		for _, call := range m.Calls {
			parts[i] += fmt.Sprintf("calls %s %s\n", call.Name, clip(call.Arguments, 2000))
		}
		size += len(parts[i])
	}
	for i, m := range messages {
		const dropped = "[tool]\n(output dropped)\n"
		if size > limit && m.Role == model.Tool && len(parts[i]) > len(dropped) {
			size -= len(parts[i]) - len(dropped)
			parts[i] = dropped
			pruned++
		}
	}
	return clip(strings.Join(parts, ""), max(limit, minClipBytes)), pruned
}

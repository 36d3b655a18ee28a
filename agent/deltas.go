package agent

import (
	"context"
	"strings"

	"agentrun/agent/model"
	"agentrun/internal/event"
	"agentrun/internal/secret"
)

// deltaStream passes a reply on to viewers while it streams. They join its pieces, so it is masked as a whole.
type deltaStream struct{ text, reasoning *secret.Pieces }

func newDeltaStream(mask *secret.Masker) deltaStream {
	return deltaStream{mask.Pieces(), mask.Pieces()}
}

func (w deltaStream) show(ctx context.Context, chunk model.Chunk) {
	reasoning := w.reasoning.Next(chunk.Reasoning)
	if chunk.Text != "" { // the thought is over, and its end must not come after the answer
		reasoning += w.reasoning.Rest()
	}
	emitDelta(ctx, w.text.Next(chunk.Text), reasoning)
}

// end shows what was held back because it looked like the start of a secret.
func (w deltaStream) end(ctx context.Context) { emitDelta(ctx, w.text.Rest(), w.reasoning.Rest()) }

func emitDelta(ctx context.Context, text, reasoning string) {
	if text != "" || reasoning != "" {
		event.Emit(ctx, &event.Delta{
			Text: strings.ToValidUTF8(text, "\uFFFD"), Reasoning: strings.ToValidUTF8(reasoning, "\uFFFD"),
		})
	}
}

package agent

import (
	"context"
	"io"
	"strings"

	"agentrun/agent/model"
	"agentrun/internal/event"
	"agentrun/internal/secret"
)

// deltaStream passes a reply on to viewers while it streams. They join its pieces, so it is masked as a whole.
// Its writers never fail.
type deltaStream struct{ text, reasoning io.WriteCloser }

func newDeltaStream(ctx context.Context, mask *secret.Masker) deltaStream {
	return deltaStream{
		text:      mask.Writer(pieceWriter(func(piece string) { event.Emit(ctx, &event.Delta{Text: piece}) })),
		reasoning: mask.Writer(pieceWriter(func(piece string) { event.Emit(ctx, &event.Delta{Reasoning: piece}) })),
	}
}

func (d deltaStream) show(chunk model.Chunk) {
	_, _ = io.WriteString(d.reasoning, chunk.Reasoning)
	if chunk.Text != "" {
		_ = d.reasoning.Close() // the thought is over, and its end must not come after the answer
		_, _ = io.WriteString(d.text, chunk.Text)
	}
}

// end shows what was held back because it looked like the start of a secret.
func (d deltaStream) end() { _, _ = d.reasoning.Close(), d.text.Close() }

type pieceWriter func(piece string)

func (emit pieceWriter) Write(data []byte) (int, error) {
	if len(data) > 0 {
		emit(strings.ToValidUTF8(string(data), "\uFFFD"))
	}
	return len(data), nil
}

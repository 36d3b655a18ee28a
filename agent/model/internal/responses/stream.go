package responses

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/sashabaranov/go-openai"

	"agentrun/agent/model"
	"agentrun/agent/model/internal/wire"
	"agentrun/internal/event"
)

// messageBreak parts two messages of one reply in its text.
const messageBreak = "\n\n"

// streamEvent keeps items raw, because go-openai's types drop encrypted_content.
type streamEvent struct {
	Type     openai.ResponseStreamEventType `json:"type"`
	Delta    string                         `json:"delta"`
	Item     json.RawMessage                `json:"item"`
	Error    json.RawMessage                `json:"error"`
	Response response                       `json:"response"`
}

type response struct {
	Status     string                           `json:"status"`
	Output     []json.RawMessage                `json:"output"`
	Error      json.RawMessage                  `json:"error"`
	Incomplete openai.ResponseIncompleteDetails `json:"incomplete_details"`
	Usage      openai.ResponseUsage             `json:"usage"`
}

type outputItem struct {
	Type, ID, Status, Phase, Name string

	CallID           string `json:"call_id"`
	Arguments        wire.Loose
	Encrypted        string `json:"encrypted_content"`
	Content, Summary []struct{ Text, Refusal string }
}

type decoder struct {
	reply   *wire.Builder
	layout  wire.Layout
	limit   int // on output tokens, or 0
	items   int
	refused bool

	spoke        bool // an earlier message had text
	textBytes    int  // of the message under way
	sawReasoning bool // the reasoning item under way came as deltas
	keepIDs      bool // an id is only valid beside the reasoning that it followed
}

// Decoder implements wire.Format.
func (f *Format) Decoder(reply *wire.Builder) wire.Decoder {
	return &decoder{reply: reply, limit: f.OutputLimit("max_output_tokens")}
}

func (d *decoder) Opaque() any { return d.layout.Opaque() }

func (d *decoder) Event(data []byte) error {
	var e streamEvent
	if err := wire.Unmarshal(data, &e); err != nil {
		return err
	}
	if e.Type == openai.ResponseStreamEventError || wire.Present(e.Error) {
		return wire.StreamFailure(data)
	}
	switch e.Type {
	case openai.ResponseStreamEventRefusalDelta:
		d.refused = true
		d.text(e.Delta)
	case openai.ResponseStreamEventOutputTextDelta:
		d.text(e.Delta)
	case openai.ResponseStreamEventReasoningSummaryTextDelta, openai.ResponseStreamEventReasoningTextDelta:
		d.sawReasoning = true
		d.reply.Reasoning(e.Delta)
	case openai.ResponseStreamEventReasoningSummaryPartAdded:
		d.reply.ReasoningBreak()
	case openai.ResponseStreamEventFunctionArgumentsDelta:
		d.reply.Draft(len(e.Delta))
	case openai.ResponseStreamEventOutputItemAdded:
		d.reply.Count(len(e.Item))
	case openai.ResponseStreamEventOutputItemDone:
		d.item(e.Item)
	case openai.ResponseStreamEventCompleted, openai.ResponseStreamEventIncomplete, openai.ResponseStreamEventFailed:
		return d.finish(e)
	}
	return nil
}

func (d *decoder) text(s string) {
	if s != "" && d.spoke && d.textBytes == 0 {
		s = messageBreak + s
	}
	d.textBytes += len(s)
	d.reply.Text(s)
}

func (d *decoder) item(raw json.RawMessage) {
	var it outputItem
	if wire.Unmarshal(raw, &it) != nil {
		return
	}
	d.items++
	d.reply.Count(len(it.ID) + len(it.Phase) + 1)
	slot := wire.Slot{Phase: it.Phase}
	if d.keepIDs {
		slot.ID = it.ID
	}
	switch it.Type {
	case "reasoning":
		d.reasoning(it, raw)
		return
	case "message":
		streamed := d.textBytes > 0
		for _, part := range it.Content {
			d.refused = d.refused || part.Refusal != ""
			if !streamed {
				d.text(part.Text + part.Refusal)
			}
		}
		slot.TextBytes, d.spoke, d.textBytes = d.textBytes, d.spoke || d.textBytes > 0, 0
	case "function_call":
		slot.IsCall = true
		d.reply.AddArguments(d.reply.StartCall(it.CallID, it.Name), string(it.Arguments))
		if it.Status != "incomplete" {
			d.reply.AnnounceCalls()
		}
	default:
		return
	}
	d.layout.Slots = append(d.layout.Slots, slot)
}

func (d *decoder) reasoning(it outputItem, raw json.RawMessage) {
	if !d.sawReasoning {
		for _, part := range append(it.Summary, it.Content...) {
			d.reply.ReasoningBreak()
			d.reply.Reasoning(part.Text)
		}
	}
	d.sawReasoning = false
	// Without its content the item is only a reference, to something that wasn't stored.
	d.keepIDs = it.Encrypted != "" || len(it.Content) > 0
	if d.keepIDs {
		d.reply.Count(len(raw))
		d.layout.Slots = append(d.layout.Slots, wire.Slot{Raw: raw})
	}
}

func (d *decoder) finish(e streamEvent) error {
	r := e.Response
	cache := cmp.Or(r.Usage.InputTokensDetails, &openai.ResponseInputTokensDetails{})
	d.reply.Usage = event.Usage{
		InputTokens: max(0, r.Usage.InputTokens), OutputTokens: max(0, r.Usage.OutputTokens),
		CachedInputTokens: max(0, cache.CachedTokens), CacheWriteTokens: max(0, cache.CacheWriteTokens),
	}
	if wire.Present(r.Error) {
		return wire.StreamFailure(r.Error)
	}
	incomplete := e.Type == openai.ResponseStreamEventIncomplete || r.Status == "incomplete"
	if d.limit > 0 && r.Usage.OutputTokens == d.limit { // llama-server calls a cut reply completed
		incomplete = true
	}
	if d.items == 0 { // some servers send the items only here
		for _, raw := range r.Output {
			d.item(raw)
		}
	}
	switch reason := r.Incomplete.Reason; {
	case d.refused, reason == "content_filter":
		d.reply.Stop = model.StopRefusal
	case e.Type == openai.ResponseStreamEventFailed, r.Status == "failed", r.Status == "cancelled":
		return fmt.Errorf("the reply ended with status %q", cmp.Or(r.Status, "failed"))
	case !incomplete:
		d.reply.Stop = model.StopEnd
	case reason == "max_output_tokens", reason == "max_tokens", reason == "":
		d.reply.Stop = model.StopLength
	default:
		return fmt.Errorf("the reply is incomplete: %s", reason)
	}
	d.reply.Closed = true
	return nil
}

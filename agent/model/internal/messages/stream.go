package messages

import (
	"encoding/json"
	"errors"

	"agentrun/agent/model"
	"agentrun/agent/model/internal/wire"
	"agentrun/internal/event"
)

type streamEvent struct {
	Type    string          `json:"type"`
	Index   int             `json:"index"`
	Block   json.RawMessage `json:"content_block"`
	Error   json.RawMessage `json:"error"`
	Usage   usage           `json:"usage"`
	Message struct {
		Usage usage `json:"usage"`
	} `json:"message"`
	Delta delta `json:"delta"`
}

type delta struct {
	Text        string `json:"text"`
	Thinking    string `json:"thinking"`
	Signature   string `json:"signature"`
	JSON        string `json:"partial_json"`
	StopReason  string `json:"stop_reason"`
	StopDetails struct {
		Explanation string `json:"explanation"`
	} `json:"stop_details"`
}

type usage struct {
	Fresh      int `json:"input_tokens"`
	CacheRead  int `json:"cache_read_input_tokens"`
	CacheWrite int `json:"cache_creation_input_tokens"`
	Output     int `json:"output_tokens"`
	Writes     struct {
		Hour int `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`
}

// streamedBlock is a content block that is still arriving.
type streamedBlock struct {
	kind                string
	start               json.RawMessage
	textBytes           int
	thinking, signature []byte
	input               []byte // of a tool that the server runs itself
	call                *wire.Call
	startInput          json.RawMessage
}

type decoder struct {
	reply   *wire.Builder
	blocks  []*streamedBlock
	byIndex map[int]*streamedBlock
	usage   usage
	paused  bool
}

// Decoder implements wire.Format.
func (*Format) Decoder(reply *wire.Builder) wire.Decoder {
	return &decoder{reply: reply, byIndex: map[int]*streamedBlock{}}
}

func (d *decoder) Event(data []byte) error {
	var e streamEvent
	if err := wire.Unmarshal(data, &e); err != nil {
		return err
	}
	if e.Type == "error" || wire.Present(e.Error) {
		return wire.StreamFailure(data)
	}
	switch e.Type {
	case "message_start":
		d.count(e.Message.Usage)
	case "content_block_start":
		return d.start(e)
	case "content_block_delta":
		block := d.byIndex[e.Index]
		if block == nil {
			return errors.New("the stream adds to a block that is not open")
		}
		d.extend(block, e.Delta)
	case "content_block_stop":
		d.stop(e.Index)
	case "message_delta":
		d.count(e.Usage)
		return d.finish(e.Delta)
	case "message_stop":
		d.reply.Closed = true
	}
	return nil
}

// count takes cumulative counts, of which an event may leave some out.
func (d *decoder) count(u usage) {
	total := &d.usage
	if u.Fresh > 0 {
		total.Fresh = u.Fresh
	}
	total.CacheRead, total.CacheWrite = max(total.CacheRead, u.CacheRead), max(total.CacheWrite, u.CacheWrite)
	total.Output, total.Writes.Hour = max(total.Output, u.Output), max(total.Writes.Hour, u.Writes.Hour)
	d.reply.Usage = event.Usage{
		InputTokens:       total.Fresh + total.CacheRead + total.CacheWrite,
		CachedInputTokens: total.CacheRead, CacheWriteTokens: total.CacheWrite, OutputTokens: total.Output,
		HourCacheWriteTokens: min(total.Writes.Hour, total.CacheWrite),
	}
}

func (d *decoder) start(e streamEvent) error {
	var head struct {
		delta
		Type, ID, Name string
		Input          json.RawMessage
	}
	if err := wire.Unmarshal(e.Block, &head); err != nil {
		return err
	}
	block := &streamedBlock{kind: head.Type, start: e.Block, startInput: head.Input}
	if head.Type == "tool_use" {
		block.call = d.reply.StartCall(head.ID, head.Name)
	}
	d.blocks, d.byIndex[e.Index] = append(d.blocks, block), block
	d.reply.Count(len(e.Block))
	if head.Type == "thinking" {
		d.reply.ReasoningBreak()
	}
	d.extend(block, head.delta)
	return nil
}

func (d *decoder) extend(block *streamedBlock, in delta) {
	switch block.kind {
	case "text":
		block.textBytes += len(in.Text)
		d.reply.Text(in.Text)
	case "thinking":
		block.thinking, block.signature = append(block.thinking, in.Thinking...), append(block.signature, in.Signature...)
		d.reply.Count(len(in.Signature))
		d.reply.Reasoning(in.Thinking)
	case "tool_use":
		d.reply.AddArguments(block.call, in.JSON)
	default:
		block.input = append(block.input, in.JSON...)
		d.reply.Count(len(in.JSON))
	}
}

func (d *decoder) stop(index int) {
	block := d.byIndex[index]
	delete(d.byIndex, index)
	if block == nil || block.call == nil {
		return
	}
	// Some gateways put the whole input in the opening. An empty one may yet prove to be cut off.
	if len(block.call.Arguments) == 0 && wire.Present(block.startInput) && string(block.startInput) != "{}" {
		d.reply.AddArguments(block.call, string(block.startInput))
	}
	d.reply.AnnounceCalls()
}

func (d *decoder) finish(in delta) error {
	switch in.StopReason {
	case "":
	case "model_context_window_exceeded":
		return wire.WindowFilled()
	case "max_tokens":
		d.reply.Stop = model.StopLength
	case "refusal":
		d.reply.Explain(in.StopDetails.Explanation)
		d.reply.Stop = model.StopRefusal
	case "pause_turn":
		d.paused = true
		d.reply.Stop = model.StopPause
	default:
		d.reply.Stop = model.StopEnd
	}
	return nil
}

func (d *decoder) Opaque() any {
	layout := wire.Layout{Paused: d.paused}
	for _, block := range d.blocks {
		slot := wire.Slot{TextBytes: block.textBytes, IsCall: block.call != nil}
		if block.kind != "text" && block.call == nil {
			slot.Raw = block.raw()
			if slot.Raw == nil {
				continue
			}
		}
		layout.Slots = append(layout.Slots, slot)
	}
	return layout.Opaque()
}

// raw returns a block of the provider's own as it must go back, or nil if it can't.
func (b *streamedBlock) raw() json.RawMessage {
	var fields map[string]json.RawMessage
	if json.Unmarshal(b.start, &fields) != nil || b.kind == "" {
		return nil
	}
	switch {
	case b.kind == "thinking" && len(b.signature) == 0: // cut off by the output limit
		return nil
	case b.kind == "thinking":
		fields["thinking"], fields["signature"] = wire.Marshal(string(b.thinking)), wire.Marshal(string(b.signature))
	case len(b.input) > 0:
		fields["input"] = b.input
	}
	raw, _ := json.Marshal(fields) // nil if the input was cut off
	return raw
}

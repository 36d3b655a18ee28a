package wire

import (
	"encoding/json"
	"slices"

	"agentrun/agent/model"
	"agentrun/internal/event"
)

// Layout is the opaque data of a format whose replies are lists of blocks. It
// holds the provider's own blocks, and only the places of text and calls:
// those stay in the message, where secrets are masked.
type Layout struct {
	Slots  []Slot `json:"slots"`
	Paused bool   `json:"paused,omitempty"`
}

// Slot is one block of a reply: Raw, a call, or else text.
type Slot struct {
	Raw       json.RawMessage `json:"raw,omitempty"`
	IsCall    bool            `json:"call,omitempty"`
	TextBytes int             `json:"text,omitempty"`
	ID        string          `json:"id,omitempty"`    // Responses
	Phase     string          `json:"phase,omitempty"` // Responses
}

func (s Slot) isText() bool { return s.Raw == nil && !s.IsCall }

// Opaque returns the layout, or nil if the message alone says as much.
func (l Layout) Opaque() any {
	if l.Paused || slices.ContainsFunc(l.Slots, func(s Slot) bool { return s.Raw != nil || s.Phase != "" }) {
		return l
	}
	return nil
}

// Piece is a Slot with its content.
type Piece struct {
	Slot
	Text   string
	Call   event.ToolCall
	Orphan bool // Raw: the text or call that it led to is not in the message
}

// Pieces puts an assistant's message back in the order of its reply. The
// message may have been masked, or lost its calls. No piece is blank, and only a paused reply ends in a Raw one.
func Pieces(m model.Message) (pieces []Piece) {
	layout := ReadOpaque[Layout](m)
	text, calls := m.Text, m.Calls
	settled := 0 // whether the pieces before this index are orphans is decided
	for _, slot := range fitText(layout.Slots, len(text)) {
		piece, filled := Piece{Slot: slot}, false
		switch {
		case slot.Raw != nil:
			piece.Orphan = true
			pieces = append(pieces, piece)
			continue
		case !slot.IsCall:
			piece.Text, text = text[:slot.TextBytes], text[slot.TextBytes:]
			filled = !Blank(piece.Text)
		case len(calls) > 0:
			piece.Call, calls, filled = calls[0], calls[1:], true
		}
		if filled {
			for i := settled; i < len(pieces); i++ {
				pieces[i].Orphan = false
			}
			pieces = append(pieces, piece)
		}
		settled = len(pieces)
	}
	for _, call := range calls {
		pieces = append(pieces, Piece{Slot: Slot{IsCall: true}, Call: call})
	}
	if len(pieces) == 0 || pieces[len(pieces)-1].Raw != nil && !layout.Paused {
		pieces = append(pieces, Piece{Text: NoReply})
	}
	return pieces
}

// fitText makes the text slots add up to size. If they didn't, the first takes it all.
func fitText(slots []Slot, size int) []Slot {
	left := size
	for _, slot := range slots {
		if slot.isText() && left >= 0 {
			left -= slot.TextBytes
			if slot.TextBytes < 0 {
				left = -1
			}
		}
	}
	if left == 0 {
		return slots
	}
	first := slices.IndexFunc(slots, Slot.isText)
	if first < 0 {
		first = slices.IndexFunc(slots, func(s Slot) bool { return s.IsCall })
		if first < 0 {
			first = len(slots)
		}
		slots = slices.Insert(slots, first, Slot{})
	}
	for i := range slots {
		slots[i].TextBytes = 0
	}
	slots[first].TextBytes = size
	return slots
}

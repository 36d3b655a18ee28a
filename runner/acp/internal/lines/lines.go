// Package lines reads the protocol's framing: one JSON-RPC message a line.
//
// The library drops a line that it can't read, and hangs up on a long line or a
// fast peer. Both directions need better answers, so they look at each line first.
package lines

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"iter"
)

// Max is the longest message. It stays under the library's own limit.
const Max = 9 << 20

// The faults of one line. Reading goes on after them.
var (
	ErrTooLong = errors.New("a message is longer than 9 MiB")
	ErrInvalid = errors.New("a line is not a JSON-RPC message")
)

// Message is a line, and as much of it as routing needs.
type Message struct {
	Line   []byte           `json:"-"` // with its newline; valid until the next is read
	ID     *json.RawMessage `json:"id"`
	Method string           `json:"method"`
	Params json.RawMessage  `json:"params"`
}

// IsRequest reports whether the message wants an answer.
func (m Message) IsRequest() bool { return m.ID != nil && m.Method != "" }

// IsResponse reports whether the message is an answer.
func (m Message) IsResponse() bool { return m.ID != nil && m.Method == "" }

// Read yields the messages in r until it ends or fails. A line that is too long
// is reported as soon as that is known, with its start, and then skipped.
func Read(r io.Reader) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		reader := bufio.NewReaderSize(r, 64<<10)
		var line []byte
		for skipping := false; ; {
			part, err := reader.ReadSlice('\n')
			more := errors.Is(err, bufio.ErrBufferFull)
			if !skipping {
				line = append(line, part...)
			}
			if len(line) > Max {
				if !yield(Message{Line: line, ID: leadingID(line)}, ErrTooLong) {
					return
				}
				line, skipping = line[:0], true
			}
			if more {
				continue
			}
			text := bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
			if len(text) > 0 && !yield(parse(text)) || err != nil {
				return
			}
			line, skipping = line[:0], false
		}
	}
}

func parse(text []byte) (Message, error) {
	// The members that only the library reads must have its types, or it would drop the line.
	var m struct {
		Message
		Version string `json:"jsonrpc"`
		Error   *struct {
			Code    int    `json:"code"`
			Message string `json:"message"`
		} `json:"error"`
	}
	err := json.Unmarshal(text, &m)
	text = append(text, '\n')
	m.Line = text
	if err != nil || m.ID == nil && m.Method == "" {
		return Message{Line: m.Line}, ErrInvalid
	}
	return m.Message, nil
}

// leadingID finds the id of a message that is cut short, if it comes before the cut.
func leadingID(start []byte) *json.RawMessage {
	decoder := json.NewDecoder(bytes.NewReader(start))
	if _, err := decoder.Token(); err != nil {
		return nil
	}
	for {
		var value json.RawMessage
		key, err := decoder.Token()
		if err != nil || decoder.Decode(&value) != nil {
			return nil
		}
		if key == "id" {
			return &value
		}
	}
}

package bedrock

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/aws/smithy-go/eventstream"

	"agentrun/agent/model/internal/wire"
)

// readFrames unwraps the Messages API's events from AWS's binary event stream.
func readFrames(stream *bufio.Reader) wire.Events {
	decoder := eventstream.NewDecoder()
	return func() ([]byte, error) {
		for {
			length, err := stream.Peek(4)
			if err != nil {
				return nil, err
			}
			if binary.BigEndian.Uint32(length) > wire.MaxEventBytes {
				return nil, wire.ErrEventTooLarge
			}
			frame, err := decoder.Decode(stream, nil)
			if err != nil {
				return nil, fmt.Errorf("the stream holds a damaged frame: %w", err)
			}
			if header(frame, ":message-type") != "event" {
				return nil, exception(frame)
			}
			if header(frame, ":event-type") != "chunk" {
				continue
			}
			var chunk struct{ Bytes []byte }
			if json.Unmarshal(frame.Payload, &chunk) != nil {
				return nil, errors.New("the stream holds a frame that is not a chunk of a reply")
			}
			return chunk.Bytes, nil
		}
	}
}

func header(frame eventstream.Message, name string) string {
	if value := frame.Headers.Get(name); value != nil {
		return value.String()
	}
	return ""
}

// exception gives an error inside the stream the status that it would have had before it.
func exception(frame eventstream.Message) error {
	failure := struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	}{Message: header(frame, ":error-message")}
	_ = json.Unmarshal(frame.Payload, &failure) // its kind says enough
	kind := header(frame, ":exception-type") + header(frame, ":error-code")
	statuses := map[string]int{
		"throttlingException": http.StatusTooManyRequests, "validationException": http.StatusBadRequest,
	}
	failure.Code = cmp.Or(statuses[kind], http.StatusInternalServerError)
	failure.Message = kind + ": " + failure.Message
	data, _ := json.Marshal(failure)
	return wire.StreamFailure(data)
}

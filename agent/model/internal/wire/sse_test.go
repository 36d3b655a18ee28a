package wire

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func readAll(r io.Reader) (events []string, err error) {
	for next := ReadEvents(r); ; {
		data, err := next()
		if err != nil {
			return events, err
		}
		events = append(events, string(data))
	}
}

var streams = map[string][]string{
	"event: a\ndata: {}\n\n: ping\n\nid: 1\ndata:[DONE]\n\n": {"{}", "[DONE]"},
	"\ufeffdata: {}\r\n\r\ndata: x\r\rdata: y\n\n":           {"{}", "x", "y"},
	"data: {\"a\":\r\ndata: 1}\r\n\r\n":                      {`{"a": 1}`},
	"data:\n\ndata: \n\n":                                    nil,
	"data: {\"a\":1}\ndata: {\"a\":2}\ndata: [DONE]":         {`{"a":1}`, `{"a":2}`, "[DONE]"},
	"data: {}\n\ndata: {\"cut":                               {"{}"},
	"error: {\"code\":500}\n\n":                              {`{"error": {"code":500}}`},
}

func TestReadEvents(t *testing.T) {
	for stream, want := range streams {
		if got, err := readAll(strings.NewReader(stream)); !errors.Is(err, io.EOF) || !slices.Equal(got, want) {
			t.Errorf("%q gave %q, %v", stream, got, err)
		}
	}
}

func TestEventSizeLimit(t *testing.T) {
	megabyte := strings.Repeat("x", 1<<20)
	for _, stream := range []string{"data: " + strings.Repeat(megabyte, 17), strings.Repeat("data: "+megabyte+"\n", 17)} {
		if _, err := readAll(strings.NewReader(stream)); !errors.Is(err, ErrEventTooLarge) {
			t.Errorf("got %v", err)
		}
	}
}

// The events don't depend on how the network splits the bytes.
func FuzzReadEvents(f *testing.F) {
	for stream := range streams {
		f.Add(stream)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		whole, _ := readAll(strings.NewReader(stream))
		split, _ := readAll(iotest.OneByteReader(strings.NewReader(stream)))
		if !slices.Equal(whole, split) || strings.ContainsAny(strings.Join(whole, ""), "\r\n") {
			t.Errorf("whole: %q\nsplit: %q", whole, split)
		}
	})
}

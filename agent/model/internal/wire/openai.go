package wire

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/sashabaranov/go-openai"
)

// OpenAI returns a go-openai client that makes this exchange, and the context to call it with.
// amend adds to the request's body what the library's types have no place for.
//
// The exchange is the client's transport, because the library's errors lose Retry-After,
// it has no idle timeout, and its reader trips over keep-alives.
func (x *Exchange) OpenAI(amend func(body []byte) []byte) (context.Context, *openai.Client) {
	config := openai.DefaultConfig("")
	config.BaseURL, config.HTTPClient = "", openAITransport{x, amend}
	return x.ctx, openai.NewClientWithConfig(config)
}

type openAITransport struct {
	x     *Exchange
	amend func([]byte) []byte
}

func (t openAITransport) Do(req *http.Request) (*http.Response, error) {
	body := make([]byte, req.ContentLength)
	if _, err := io.ReadFull(req.Body, body); err != nil {
		return nil, err
	}
	next, err := t.x.Post(req.URL.Path, t.amend(body))
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(&tidyStream{next: next})}, nil
}

// Done is the object of the event that stands for a stream's [DONE].
const Done = "stream.done"

// tidyStream is a server's stream as the library can read it: one "data:" line for each event, and nothing else.
type tidyStream struct {
	next Events
	line bytes.Buffer
}

func (t *tidyStream) Read(p []byte) (int, error) {
	if t.line.Len() == 0 {
		data, err := t.next()
		if err != nil {
			return 0, err
		}
		if string(data) == "[DONE]" { // the library would report it as it does a stream that was cut
			t.line.WriteString(`data:{"object":"` + Done + `"}` + "\n")
		}
		t.line.WriteString("data:")
		// The library would keep an event that starts with exactly {"error": to itself.
		if rest, ok := bytes.CutPrefix(data, []byte("{")); ok {
			t.line.WriteString("{ ")
			data = rest
		}
		t.line.Write(data)
		t.line.WriteByte('\n')
	}
	return t.line.Read(p)
}

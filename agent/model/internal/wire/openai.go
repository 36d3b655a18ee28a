package wire

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/sashabaranov/go-openai"
)

// OpenAI returns a go-openai client that makes this exchange, and the context to call it with.
//
// The library's request types drop fields that providers need back, its errors
// lose Retry-After, and its reader trips over keep-alives. So it sends the
// exchange's own body, and reads a stream that has been tidied for it.
func (x *Exchange) OpenAI() (context.Context, *openai.Client) {
	config := openai.DefaultConfig("")
	config.BaseURL, config.HTTPClient = "", doer{x}
	return x.ctx, openai.NewClientWithConfig(config)
}

type doer struct{ x *Exchange }

func (d doer) Do(req *http.Request) (*http.Response, error) {
	next, err := d.x.Post(req.URL.Path)
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(&tidyStream{next: next})}, nil
}

// Done is the object of the event that stands for a stream's [DONE].
const Done = "stream.done"

// tidyStream holds one "data:" line per event, and nothing else.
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

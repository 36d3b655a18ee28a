package modeltest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"gopkg.in/yaml.v3"

	"agentrun/internal/plainjson"
)

// Reply is the server's answer to one request. Its zero value is a well-formed reply that holds nothing.
type Reply struct {
	Text      string `yaml:"text"`
	Reasoning string `yaml:"reasoning"` // signed, and wanted back
	Calls     []Call `yaml:"calls"`
	Stop      Stop   `yaml:"stop"`
	Usage     *Usage `yaml:"usage"` // nil: a token for each four bytes
	NoUsage   bool   `yaml:"no_usage"`

	Delay time.Duration `yaml:"delay"` // before the response begins

	// With a Status or a Body, these are the whole response. The default body
	// is the format's error for the status, and the default status 200.
	Status  int               `yaml:"status"`
	Headers map[string]string `yaml:"headers"`
	Body    string            `yaml:"body"`

	// These end the stream after its content, in place of the finish marker.
	Error     string `yaml:"error"`      // an error event with this message
	Cut       bool   `yaml:"cut"`        // a clean end of the body
	Stall     bool   `yaml:"stall"`      // silence, until the client leaves
	KeepAlive bool   `yaml:"keep_alive"` // pings, until the client leaves

	// These take the place of the response, or end it if there is content.
	Drop bool `yaml:"drop"` // the connection is closed
	Hang bool `yaml:"hang"` // not a byte is sent, until the client leaves

	// In a list, a reply is played once, or:
	Times  int  `yaml:"times"`
	Sticky bool `yaml:"sticky"` // for ever
}

// Stop is an unusual end of a reply.
type Stop string

// The unusual ends.
const (
	Refusal   Stop = "refusal"
	MaxTokens Stop = "max_tokens"
	Pause     Stop = "pause" // only Messages has it; elsewhere the reply just ends
)

// Call is a tool call.
type Call struct {
	Tool      string `yaml:"tool"`
	Input     any    `yaml:"input"`     // whatever json.Marshal takes; nil is {}
	Arguments string `yaml:"arguments"` // sent as they are, in place of Input
	ID        string `yaml:"id"`        // default: unique on this server
	NoID      bool   `yaml:"no_id"`
	NoIndex   bool   `yaml:"no_index"` // Chat Completions
}

// Usage is what a reply reports. Input includes Cached and CacheWrite.
type Usage struct {
	Input      int      `yaml:"input"`
	Cached     int      `yaml:"cached"`
	CacheWrite int      `yaml:"cache_write"`
	Output     int      `yaml:"output"`
	Cost       *float64 `yaml:"cost"` // Chat Completions, as OpenRouter sends it
}

// Parse reads YAML replies: a list, or a mapping with the list under replies. An unknown key is an error.
func Parse(data []byte) ([]Reply, error) {
	var file struct {
		Replies []Reply `yaml:"replies"`
	}
	var into any = &file
	if yaml.Unmarshal(data, new([]yaml.Node)) == nil {
		into = &file.Replies
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(into); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	for i, r := range file.Replies {
		if !slices.Contains([]Stop{"", Refusal, MaxTokens, Pause}, r.Stop) {
			return nil, fmt.Errorf("reply %d: stop is %q, not refusal, max_tokens or pause", i+1, r.Stop)
		}
		for _, call := range r.Calls {
			if _, err := json.Marshal(call.Input); err != nil {
				return nil, fmt.Errorf("reply %d: %w", i+1, err)
			}
		}
	}
	return file.Replies, nil
}

func (r Reply) hasContent() bool { return r.Text != "" || r.Reasoning != "" || len(r.Calls) > 0 }

// filled returns the reply with its defaults, for the request.
func (r Reply) filled(req Request) Reply {
	size := len(r.Text) + len(r.Reasoning)
	r.Calls = slices.Clone(r.Calls)
	for i := range r.Calls {
		call := &r.Calls[i]
		if call.ID == "" && !call.NoID {
			call.ID = fmt.Sprintf("call_%d_%d", req.Number, i+1)
		}
		if call.Arguments == "" {
			call.Arguments = "{}"
			if call.Input != nil {
				call.Arguments = encode(call.Input)
			}
		}
		size += len(call.Tool) + len(call.Arguments)
	}
	if r.Usage == nil {
		r.Usage = &Usage{Input: req.Tokens, Output: size/4 + 1}
	}
	return r
}

// object is JSON that is only ever written.
type object = map[string]any

func encode(value any) string {
	text := plainjson.String(value)
	if text == "" {
		panic(fmt.Sprintf("%#v has no JSON form", value))
	}
	return text
}

// halves splits text in two, so that clients must put deltas together.
func halves(s string) []string {
	runes := []rune(s)
	both := []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
	return slices.DeleteFunc(both, func(s string) bool { return s == "" })
}

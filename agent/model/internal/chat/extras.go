package chat

import (
	"bytes"
	"encoding/json"

	"github.com/sashabaranov/go-openai"

	"agentrun/agent/model/internal/wire"
)

// request is go-openai's request, and the parts that the library's types have no place for.
type request struct {
	openai.ChatCompletionRequest
	extras     requestExtras
	assistants []assistantExtras // one for each assistant message
	realModel  string            // set if the library would not take the name
}

type requestExtras struct {
	Temperature *float64 `json:"temperature,omitempty"` // The library drops a temperature of 0.
	CacheKey    string   `json:"prompt_cache_key,omitempty"`
	Reasoning   struct {
		Effort string `json:"effort"`
	} `json:"reasoning,omitzero"`
	CacheControl struct {
		Type string `json:"type"`
	} `json:"cache_control,omitzero"`
}

type assistantExtras struct {
	reasoning
	Content any `json:"content,omitempty"` // null beside calls, or Mistral's parts
	calls   []callExtras
}

type callExtras struct {
	Signature json.RawMessage `json:"extra_content,omitempty"`
}

// reasoning goes back in the field that it came in.
type reasoning struct {
	Text    string            `json:"reasoning,omitempty"`
	Details []json.RawMessage `json:"reasoning_details,omitempty"`
	Extra   json.RawMessage   `json:"extra_content,omitempty"`
}

// part is a part of an assistant's content, in Mistral's dialect.
type part struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	Thinking []part `json:"thinking,omitempty"`
}

func withThinking(thinking, text string) []part {
	parts := []part{{Type: "thinking", Thinking: []part{{Type: "text", Text: thinking}}}}
	if text != "" {
		parts = append(parts, part{Type: "text", Text: text})
	}
	return parts
}

// addExtras puts the extras into the body that the library has encoded.
//
// Decoding a long history to encode it again would be slow, so objects are found by how they open.
// No text can look like an opening, since its quotes are escaped, and all schemas come after the messages.
func (r *request) addExtras(body []byte) []byte {
	out := make([]byte, 0, len(body)+len(body)/8)
	// insert copies the body as far as the next object with that opening, and puts the members first in it.
	insert := func(opening string, members any) {
		at := bytes.Index(body, []byte(opening)) + len("{")
		out, body = append(out, body[:at]...), body[at:]
		if object := wire.Marshal(members); len(object) > len("{}") {
			out = append(append(out, object[1:len(object)-1]...), ',')
		}
	}
	insert("{", r.extras)
	for _, assistant := range r.assistants {
		insert(`{"role":"assistant"`, assistant)
		for _, call := range assistant.calls {
			insert(`{"id":`, call)
		}
	}
	out = append(out, body...)
	if r.realModel != "" {
		return wire.MergePatch(out, wire.Marshal(map[string]string{"model": r.realModel}))
	}
	return out
}

package wire

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	"agentrun/internal/event"
)

type object = map[string]json.RawMessage

// MergePatch lays a JSON merge patch (RFC 7386) over a body: objects merge, and null removes a key.
// What the patch doesn't reach keeps its order, which matters in a tool's schema.
func MergePatch(body, patch json.RawMessage) json.RawMessage {
	if len(patch) == 0 {
		return body
	}
	var into, from object
	if json.Unmarshal(body, &into) != nil || json.Unmarshal(patch, &from) != nil || into == nil {
		return patch
	}
	for key, value := range from {
		if Present(value) {
			into[key] = MergePatch(into[key], value)
		} else {
			delete(into, key)
		}
	}
	return Marshal(into)
}

// Marshal is for values that always encode: strings, what was decoded from JSON, and structs of those.
func Marshal(value any) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}

// Unmarshal decodes an event. A field of an unexpected type is left unset:
// servers differ, and the fields that matter are checked where they are used.
func Unmarshal(data []byte, into any) error {
	err := json.Unmarshal(data, into)
	if _, mismatch := errors.AsType[*json.UnmarshalTypeError](err); err == nil || mismatch {
		return nil
	}
	return fmt.Errorf("the stream holds an event that is not JSON: %q", data) // explain hides the key, and then cuts it
}

// Present reports whether a raw value is there, and not null.
func Present(raw json.RawMessage) bool { return len(raw) > 0 && string(raw) != "null" }

// IsObject reports whether data is one whole JSON object.
func IsObject(data []byte) bool {
	trimmed := bytes.TrimSpace(data)
	return len(trimmed) > 1 && trimmed[0] == '{' && trimmed[len(trimmed)-1] == '}' && json.Valid(data)
}

// Loose is a string that some servers send as another JSON value, which it then holds as text.
type Loose string

// UnmarshalJSON implements json.Unmarshaler.
func (l *Loose) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || !Present(data) {
		return json.Unmarshal(data, (*string)(l))
	}
	*l = Loose(data)
	return nil
}

// DataURL spells an image as OpenAI's formats want it.
func DataURL(image event.Image) string {
	return "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}

// CacheKey fits a thread's key to the 64 characters that prompt_cache_key may have.
func CacheKey(key string) string {
	if len(key) > 64 {
		return derivedID(key, nil)
	}
	return key
}

package wire

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	"agentrun/internal/event"
)

// Params are the members of a request's body that are the same each time.
type Params struct {
	members []byte // without the braces
	extra   object
}

type object = map[string]json.RawMessage

// NewParams encodes settings, a struct, and lays the task's extra_body over it
// as a JSON merge patch (RFC 7386): objects merge, and null removes a key.
func NewParams(settings any, extra json.RawMessage) (Params, error) {
	var p Params
	merged, err := json.Marshal(settings)
	if err == nil && Present(extra) {
		if err = json.Unmarshal(extra, &p.extra); err == nil {
			merged, err = mergePatch(merged, extra)
		}
	}
	if err != nil {
		return Params{}, fmt.Errorf("cannot encode the model's settings: %w", err)
	}
	p.members = merged[1 : len(merged)-1]
	return p, nil
}

func mergePatch(base, patch json.RawMessage) (json.RawMessage, error) {
	var into, from object
	if !IsObject(base) || !IsObject(patch) {
		return patch, nil
	}
	if err := errors.Join(json.Unmarshal(base, &into), json.Unmarshal(patch, &from)); err != nil {
		return nil, err
	}
	for key, value := range from {
		if !Present(value) {
			delete(into, key)
			continue
		}
		merged, err := mergePatch(into[key], value)
		if err != nil {
			return nil, err
		}
		into[key] = merged
	}
	return json.Marshal(into)
}

// Overrides reports whether extra_body sets or removes the key.
func (p Params) Overrides(key string) bool {
	_, ok := p.extra[key]
	return ok
}

// Body returns one object of the Params and the members of rest, a struct.
func (p Params) Body(rest any) ([]byte, error) {
	var body bytes.Buffer
	body.WriteByte('{')
	body.Write(p.members)
	seam := body.Len()
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(rest); err != nil {
		return nil, err
	}
	body.Bytes()[seam] = ','
	return bytes.TrimSpace(body.Bytes()), nil
}

// Unmarshal decodes an event. A field of an unexpected type is left unset:
// servers differ, and the fields that matter are checked where they are used.
func Unmarshal(data []byte, into any) error {
	err := json.Unmarshal(data, into)
	if _, mismatch := errors.AsType[*json.UnmarshalTypeError](err); err == nil || mismatch {
		return nil
	}
	return fmt.Errorf("the stream holds an event that is not JSON: %q", excerpt(string(data), 120))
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

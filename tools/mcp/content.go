package mcp

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentrun/internal/event"
	"agentrun/internal/excerpt"
	"agentrun/internal/plainjson"
	"agentrun/internal/secret"
	"agentrun/tools"
)

const (
	maxDescription = 4 << 10
	maxImages      = 8
	maxImageSide   = 8000
	maxImageBytes  = 3_750_000 // 5 MB as base64, the lowest limit among the providers

	anyArguments = `{"properties":{},"type":"object"}`
)

// specOf describes a server's tool in a form that providers take: they refuse
// a whole request for one schema that is not an object with properties.
func specOf(name string, tool *sdk.Tool, mask *secret.Masker) event.ToolSpec {
	description := excerpt.Head(mask.String(cmp.Or(tool.Description, tool.Title, tool.Name)), maxDescription)
	spec := event.ToolSpec{Name: name, Description: description, Schema: []byte(anyArguments)}
	if schema, ok := tool.InputSchema.(map[string]any); ok {
		schema = maps.Clone(schema)
		schema["type"] = "object"
		if _, ok := schema["properties"].(map[string]any); !ok {
			schema["properties"] = struct{}{}
		}
		maps.DeleteFunc(schema, func(keyword string, value any) bool { return keyword == "required" && value == nil })
		spec.Schema = []byte(plainjson.String(schema))
	}
	return spec
}

// rendering is a server's answer on its way to becoming a Result.
type rendering struct {
	parts  []string
	images []event.Image
}

func render(answer *sdk.CallToolResult) tools.Result {
	var r rendering
	for _, content := range answer.Content {
		r.add(content)
	}
	if value := answer.StructuredContent; value != nil && !repeats(answer.Content, value) {
		r.parts = append(r.parts, plainjson.String(value))
	}
	text := cmp.Or(strings.Join(r.parts, "\n"), "(no content)")
	return tools.Result{Text: text, Images: r.images, IsError: answer.IsError}
}

// repeats reports whether the content already says what the structured value does. Servers
// send both, and wrap what is no object in one with a single field, such as "result".
func repeats(content []sdk.Content, value any) bool {
	values := []any{value}
	if object, ok := value.(map[string]any); ok && len(object) == 1 {
		values = slices.AppendSeq(values, maps.Values(object))
	}
	var texts, decoded []any
	for _, item := range content {
		if text, ok := item.(*sdk.TextContent); ok {
			texts, decoded = append(texts, text.Text), append(decoded, decode(text.Text))
		}
	}
	// A list may also come as a text for each item, or be the content itself.
	forms := slices.Concat(texts, decoded, []any{texts, decoded, decode(plainjson.String(content))})
	return slices.ContainsFunc(values, func(value any) bool {
		return value != nil && slices.ContainsFunc(forms, func(form any) bool { return reflect.DeepEqual(form, value) })
	})
}

// decode returns nil for what is not JSON.
func decode(text string) (value any) {
	_ = json.Unmarshal([]byte(text), &value)
	return value
}

func (r *rendering) note(format string, args ...any) {
	r.parts = append(r.parts, "["+fmt.Sprintf(format, args...)+"]")
}

func (r *rendering) add(content sdk.Content) {
	switch c := content.(type) {
	case *sdk.TextContent:
		r.parts = append(r.parts, c.Text)
	case *sdk.ImageContent:
		r.addBinary("image", c.MIMEType, c.Data)
	case *sdk.AudioContent:
		r.addBinary("audio", c.MIMEType, c.Data)
	case *sdk.ResourceLink:
		r.note("link to resource %s: %s", c.URI, strings.TrimSuffix(c.Name+", "+c.Description, ", "))
	case *sdk.EmbeddedResource:
		r.addResource(c.Resource)
	default:
		r.note("content of a kind that can't be shown")
	}
}

func (r *rendering) addResource(resource *sdk.ResourceContents) {
	switch {
	case resource == nil:
		r.note("an empty resource")
	case len(resource.Blob) == 0 || strings.HasPrefix(resource.MIMEType, "text/"):
		r.note("resource %s", resource.URI)
		r.parts = append(r.parts, resource.Text+strings.ToValidUTF8(string(resource.Blob), "\uFFFD"))
	default:
		r.addBinary("resource "+resource.URI, resource.MIMEType, resource.Blob)
	}
}

// addBinary goes by the bytes: a provider refuses a request whose image is not what it claims to be.
func (r *rendering) addBinary(what, claimed string, data []byte) {
	mediaType := http.DetectContentType(data)
	switch {
	case !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType):
		r.note("%s (%s, %d bytes) left out: only text and PNG, JPEG, GIF and WebP images can be shown",
			what, claimed, len(data))
	case len(data) > maxImageBytes:
		r.note("%s (%s, %d bytes) left out: the limit is %d bytes", what, mediaType, len(data), maxImageBytes)
	case mediaType == "image/png" && longerSide(data) > maxImageSide:
		r.note("%s (%s, %d bytes) left out: the limit is %d pixels a side", what, mediaType, len(data), maxImageSide)
	case len(r.images) == maxImages:
		r.note("%s (%s, %d bytes) left out: the limit is %d images in a result", what, mediaType, len(data), maxImages)
	default:
		r.images = append(r.images, event.Image{MediaType: mediaType, Data: data})
		r.note("%s (%s, %d bytes)", what, mediaType, len(data))
	}
}

// longerSide reads a PNG's header: a screenshot of a whole page can be small in bytes and still be refused.
func longerSide(png []byte) uint32 {
	if len(png) < 24 {
		return 0
	}
	return max(binary.BigEndian.Uint32(png[16:]), binary.BigEndian.Uint32(png[20:]))
}

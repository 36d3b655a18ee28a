package mcp

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"pgregory.net/rapid"
)

func TestRender(t *testing.T) {
	png := []byte("\x89PNG\r\n\x1a\n")
	image := func(data []byte) sdk.Content { return &sdk.ImageContent{MIMEType: "image/jpeg", Data: data} }
	text := func(s string) []sdk.Content { return []sdk.Content{&sdk.TextContent{Text: s}} }
	for name, c := range map[string]struct {
		content    []sdk.Content
		structured any
		want       string
		images     int
	}{
		"nothing":              {want: "(no content)"},
		"structured alone":     {structured: map[string]any{"a": "<b>"}, want: `{"a":"<b>"}`},
		"structured twice":     {content: text(`{"a": 1}`), structured: map[string]any{"a": 1.0}, want: `{"a": 1}`},
		"wrapped text":         {content: text("hi"), structured: map[string]any{"result": "hi"}, want: "hi"},
		"JSON kept as text":    {content: text("[1]"), structured: map[string]any{"content": "[1]"}, want: "[1]"},
		"a text for each item": {content: append(text("a"), text("b")...), structured: map[string]any{"result": []any{"a", "b"}}, want: "a\nb"},
		"summary and data":     {content: text("one row"), structured: []any{1.0}, want: "one row\n[1]"},
		"mislabelled image":    {content: []sdk.Content{image(png)}, want: "[image (image/png, 8 bytes)]", images: 1},
		"not an image":         {content: []sdk.Content{image([]byte("<svg/>"))}, want: "GIF and WebP images can be shown]"},
		"large image":          {content: []sdk.Content{image(slices.Concat(png, make([]byte, maxImageBytes)))}, want: "the limit is 3750000 bytes]"},
		"tall image":           {content: []sdk.Content{image(slices.Concat(png, []byte("\x00\x00\x00\rIHDR\x00\x00\x00\x01\x00\x00\x1f\x41")))}, want: "8000 pixels a side]"},
		"many images":          {content: slices.Repeat([]sdk.Content{image(png)}, 9), want: "the limit is 8 images in a result]", images: 8},
		"text as a blob": {
			content: []sdk.Content{&sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: "x:y", MIMEType: "text/csv", Blob: []byte("a,b")}}},
			want:    "[resource x:y]\na,b",
		},
	} {
		got := render(&sdk.CallToolResult{Content: c.content, StructuredContent: c.structured})
		if !strings.HasSuffix(got.Text, c.want) || len(got.Images) != c.images {
			t.Errorf("%s: got %q and %d images, want it to end in %q, and %d", name, got.Text, len(got.Images), c.want, c.images)
		}
	}
	if !render(&sdk.CallToolResult{IsError: true}).IsError {
		t.Error("the server's error flag was lost")
	}
}

func TestSpecIsFitForProviders(t *testing.T) {
	for _, schema := range []any{nil, true, map[string]any{}, map[string]any{"type": "object", "properties": nil, "required": nil}} {
		spec := specOf("s__t", &sdk.Tool{InputSchema: schema, Description: "x" + strings.Repeat("é", maxDescription)}, nil)
		if string(spec.Schema) != anyArguments || len(spec.Description) > maxDescription+len("…") || !strings.HasSuffix(spec.Description, "é…") {
			t.Errorf("%v became %s, with %d bytes of description", schema, spec.Schema, len(spec.Description))
		}
	}
}

func TestNamesAreSafeUniqueAndStable(t *testing.T) {
	safe := regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	id := rapid.Custom(func(t *rapid.T) toolID {
		return toolID{rapid.StringMatching(`[a_]{1,4}`).Draw(t, "server"), rapid.StringMatching(`(x{70})?[a_. é]{0,3}`).Draw(t, "tool")}
	})
	rapid.Check(t, func(t *rapid.T) {
		var n names
		first := map[toolID]string{}
		for _, list := range rapid.SliceOf(rapid.SliceOf(id)).Draw(t, "lists") {
			n.assign(list)
			for _, id := range list {
				name := n.given[id]
				if !safe.MatchString(name) || n.owner[name] != id || first[id] != "" && first[id] != name {
					t.Fatalf("%v is named %q, which belongs to %v; it was %q", id, name, n.owner[name], first[id])
				}
				first[id] = name
			}
		}
	})
}

func TestExactNameHasTheFirstClaim(t *testing.T) {
	var n names
	n.assign([]toolID{{"s", "a.b"}, {"s", "a_b"}})
	if owner := n.owner["s__a_b"]; owner.tool != "a_b" {
		t.Errorf("s__a_b is %v", owner)
	}
}

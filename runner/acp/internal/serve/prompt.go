package serve

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/coder/acp-go-sdk"

	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/runner"
)

// readPrompt splits a prompt into the person's words and what they attached.
// A linked file is only named, so that the policy judges the reading of it.
func (c *session) readPrompt(blocks []acp.ContentBlock) (string, *runner.Conversation, error) {
	var words strings.Builder
	var attached []string
	conversation := &runner.Conversation{}
	addImage := func(what, encoded string) error {
		data, err := base64.StdEncoding.DecodeString(encoded)
		kind := http.DetectContentType(data)
		if err != nil || !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind) {
			return invalid("%s is not a PNG, JPEG, GIF or WebP image in base64", what)
		}
		conversation.Images = append(conversation.Images, event.Image{MediaType: kind, Data: data})
		return nil
	}
	say := func(text string) {
		if words.Len() > 0 && text != "" && !strings.ContainsAny(words.String()[words.Len()-1:]+text[:1], " \n") {
			words.WriteByte(' ')
		}
		words.WriteString(text)
	}
	for _, block := range blocks {
		var err error
		switch {
		case block.Text != nil:
			say(block.Text.Text)
		case block.ResourceLink != nil:
			say(c.nameOf(block.ResourceLink.Uri))
		case block.Image != nil:
			err = addImage("the prompt's image", block.Image.Data)
		case block.Resource != nil && block.Resource.Resource.TextResourceContents != nil:
			file := block.Resource.Resource.TextResourceContents
			name := c.nameOf(file.Uri)
			say(name)
			attached = append(attached, fmt.Sprintf("<file path=%q>\n%s\n</file>", name, strings.TrimSuffix(file.Text, "\n")))
		case block.Resource != nil && block.Resource.Resource.BlobResourceContents != nil:
			file := block.Resource.Resource.BlobResourceContents
			err = addImage(file.Uri, file.Blob)
		default:
			err = invalid("a prompt can hold only text, images, links and embedded files")
		}
		if err != nil {
			return "", nil, err
		}
	}
	text := strings.TrimSpace(words.String())
	if text == "" && len(conversation.Images) == 0 {
		return "", nil, invalid("the prompt is empty")
	}
	conversation.Attached = strings.Join(attached, "\n\n")
	return cmp.Or(text, "See the image."), conversation, nil
}

// nameOf turns a file's URI into a path relative to the workspace, which is also right in an isolated copy.
func (c *session) nameOf(uri string) string {
	link, err := url.Parse(uri)
	if err != nil || link.Scheme != "file" {
		return uri
	}
	name := link.Path
	for _, root := range []string{c.cwd, c.root} {
		if rel, ok := fspath.Rel(root, link.Path); ok {
			name = rel
		}
	}
	if link.Fragment != "" { // the lines of a selection
		name += "#" + link.Fragment
	}
	return name
}

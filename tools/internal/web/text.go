package web

import (
	"context"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"golang.org/x/net/html/charset"

	"agentrun/internal/chars"
)

// The converter's work grows faster than the page. Past these limits, a page
// comes as plain text.
const (
	maxTags       = 100_000
	maxDepth      = 128
	maxIndents    = 12 // lists, quotes and tables within each other
	maxChildren   = 5000
	maxColumns    = 100
	maxRun        = 64 << 10 // bytes of text between two tags, outside code
	maxConversion = 5 * time.Second
)

// Text returns HTML as Markdown, and any other text as it is, in UTF-8. It
// masks first, since Markdown's escapes would disguise a secret.
func (p *Page) Text(ctx context.Context, mask func(string) string) (string, error) {
	mediaType, params, _ := mime.ParseMediaType(p.ContentType)
	if mediaType == "" {
		mediaType, _, _ = mime.ParseMediaType(http.DetectContentType(p.Body))
	}
	isHTML := mediaType == "text/html" || mediaType == "application/xhtml+xml"
	text := mask(p.decode(params["charset"], isHTML))
	family, _, _ := strings.Cut(mediaType, "/")
	if strings.ContainsRune(chars.Head(text, chars.SniffLen), 0) || mediaType == "application/pdf" ||
		slices.Contains([]string{"image", "audio", "video", "font"}, family) && mediaType != "image/svg+xml" {
		return "", fmt.Errorf("%s is binary (%s), and only text can be fetched", p.URL, mediaType)
	}
	if !isHTML {
		return text, nil
	}
	// The converter can't be stopped, so it is left behind to finish alone.
	done := make(chan string, 1)
	go func() { done <- markdown(text, p.URL) }()
	select {
	case text = <-done:
		return text, nil
	case <-time.After(maxConversion):
		return plainText(text), nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// decode goes by the BOM, then the header, then a meta tag.
func (p *Page) decode(label string, isHTML bool) string {
	enc, bom := chars.Detect(p.Body)
	if bom > 0 {
		return chars.String(enc.Decode(p.Body[bom:]))
	}
	encoding, name := charset.Lookup(label)
	if encoding == nil && isHTML && !utf8.Valid(p.Body) {
		encoding, name, _ = charset.DetermineEncoding(p.Body, "")
		if name == "windows-1252" {
			encoding = nil // only a guess, and chars.String guesses character by character
		}
	}
	if encoding != nil && name != "utf-8" {
		if decoded, err := encoding.NewDecoder().Bytes(p.Body); err == nil {
			return string(decoded)
		}
	}
	return chars.String(p.Body)
}

func markdown(page string, address *url.URL) string {
	if strings.Count(page, "<") <= maxTags {
		if doc, err := html.Parse(strings.NewReader(page)); err == nil && prepare(doc, 0, 0) {
			conv := converter.NewConverter(converter.WithPlugins(
				base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(),
				table.NewTablePlugin(
					table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal),
					table.WithNewlineBehavior(table.NewlineBehaviorPreserve),
					table.WithHeaderPromotion(true),
				),
			))
			if text, err := conv.ConvertNode(doc, converter.WithDomain(address.String())); err == nil {
				return string(text)
			}
		}
	}
	return plainText(page)
}

// prepare drops inline images and large cell spans, which can take any amount
// of memory, and says whether the tree is within the limits.
func prepare(n *html.Node, depth, indents int) bool {
	n.Attr = slices.DeleteFunc(n.Attr, func(a html.Attribute) bool {
		return a.Key == "rowspan" || a.Key == "colspan" && len(a.Val) > 1 || strings.HasPrefix(a.Val, "data:")
	})
	children, elements := 0, 0
	switch n.DataAtom {
	case atom.Ul, atom.Ol, atom.Blockquote, atom.Table:
		indents++
	}
	longRun := n.Type == html.TextNode && len(n.Data) > maxRun &&
		!slices.Contains([]atom.Atom{atom.Pre, atom.Code, atom.Script, atom.Style}, n.Parent.DataAtom)
	if depth > maxDepth || indents > maxIndents || longRun {
		return false
	}
	for child := range n.ChildNodes() {
		children++
		if child.Type == html.ElementNode {
			elements++
		}
		if children > maxChildren || n.DataAtom == atom.Tr && elements > maxColumns || !prepare(child, depth+1, indents) {
			return false
		}
	}
	return true
}

// plainText takes the words out of HTML in one pass, and builds no tree.
func plainText(page string) string {
	var text strings.Builder
	hidden := false
	for tokens := html.NewTokenizer(strings.NewReader(page)); ; {
		switch kind := tokens.Next(); kind {
		case html.ErrorToken:
			lines := []string{"[The page is too large or too deeply nested for Markdown. This is its plain text.]"}
			for line := range strings.Lines(text.String()) {
				line = strings.TrimSpace(line)
				if line != "" {
					lines = append(lines, line)
				}
			}
			return strings.Join(lines, "\n")
		case html.TextToken:
			if !hidden {
				text.Write(tokens.Text())
			}
		case html.StartTagToken, html.EndTagToken, html.SelfClosingTagToken:
			name, _ := tokens.TagName()
			hidden = false
			switch atom.Lookup(name) {
			case atom.Script, atom.Style:
				hidden = kind == html.StartTagToken
			case atom.A, atom.B, atom.Code, atom.Em, atom.I, atom.Span, atom.Strong:
			default:
				text.WriteByte('\n')
			}
		}
	}
}

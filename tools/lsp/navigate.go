package lsp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"agentrun/internal/fspath"
	"agentrun/internal/spelling"
	"agentrun/tools"
)

// maxPlaces bounds the lines of one result.
const maxPlaces = 1000

func (c *Clients) definition(ctx context.Context, in symbolInput) (tools.Result, error) {
	return c.navigate(ctx, in, "definition", "textDocument/definition", nil)
}

func (c *Clients) references(ctx context.Context, in symbolInput) (tools.Result, error) {
	return c.navigate(ctx, in, "reference", "textDocument/references", &referenceContext{IncludeDeclaration: true})
}

func (c *Clients) navigate(
	ctx context.Context, in symbolInput, noun, method string, scope *referenceContext,
) (tools.Result, error) {
	var found locations
	err := c.withFile(ctx, in.Path, func(ctx context.Context, s *session, doc *document) error {
		at, err := s.locate(ctx, doc, in)
		if err != nil {
			return err
		}
		return s.call(ctx, method, documentParams{Document: doc.id(), Position: &at, Context: scope}, &found)
	})
	if err != nil {
		return tools.Result{}, err
	}
	if len(found) == 0 {
		return tools.Result{Text: fmt.Sprintf("The language server found no %s for %q.", noun, in.Symbol)}, nil
	}
	listing, err := c.list(ctx, found)
	return tools.Result{Text: listing}, err
}

// list shows each line as path:line: text. Of what read denies it gives only a count.
func (c *Clients) list(ctx context.Context, found locations) (string, error) {
	type place struct {
		name string
		line int
	}
	var places []place
	outside, denied := 0, 0
	for _, l := range found {
		abs, isFile := filePath(cmp.Or(l.TargetURI, l.URI))
		if !isFile {
			outside++
		} else if name, ok := c.w.Readable(abs); ok {
			places = append(places, place{name, cmp.Or(l.TargetSelectionRange, l.Range).Start.Line})
		} else if fspath.Inside(c.w.Root(), abs) {
			denied++
		} else {
			outside++
		}
	}
	slices.SortFunc(places, func(a, b place) int { return cmp.Or(cmp.Compare(a.name, b.name), a.line-b.line) })
	places = slices.Compact(places)

	var lines []string
	var file *text
	for i, p := range places[:min(len(places), maxPlaces)] {
		if i == 0 || p.name != places[i-1].name {
			_, content, err := read(ctx, c.w, p.name)
			if endsRun(err) {
				return "", err
			}
			if err != nil {
				content = "" // the place is worth showing without its text
			}
			file = newText(content)
		}
		line := fmt.Sprintf("%s:%d: %s", p.name, p.line+1, shownLine(c.w.Masker(), file, p.line))
		lines = append(lines, strings.TrimSpace(line))
	}
	notShown := func(n int, noun, why string) {
		if n > 0 {
			lines = append(lines, fmt.Sprintf("Not shown: %s %s.", spelling.Count(n, noun), why))
		}
	}
	notShown(len(places)-maxPlaces, "line", fmt.Sprint("past the limit of ", maxPlaces))
	notShown(denied, "result", "in files that the policy does not let you read")
	notShown(outside, "result", "outside the workspace, such as in a library")
	return strings.Join(lines, "\n"), ctx.Err()
}

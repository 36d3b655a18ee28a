package tools

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"agentrun/internal/chars"
	"agentrun/internal/event"
	"agentrun/tools/internal/web"
	"agentrun/tools/workspace"
)

const maxHits, maxSnippetBytes = 10, 500

type webSearchInput struct {
	Query string `json:"query"`
}

// WebSearch returns the tool web_search, for the provider searxng or brave.
// Configuring it is what allows it, so only an organisation's policy has a say in where it goes.
func WebSearch(w *workspace.Workspace, provider, url, key string) Tool {
	engine := web.Engine{Provider: provider, URL: url, Key: key, Timeout: webTimeout, Redirect: w.PermitService}
	const description = "Search the web. Returns titles, URLs and snippets."
	return New("web_search", description, Asks, func(ctx context.Context, in webSearchInput) (Result, error) {
		if strings.TrimSpace(in.Query) == "" {
			return Result{}, errors.New(`query is empty. A right call is {"query": "go context timeout"}`)
		}
		event.Emit(ctx, &event.Permission{Kind: "web_search", Subject: in.Query, Allowed: true, Rule: "web_search"})
		hits, err := engine.Search(ctx, in.Query)
		if err != nil {
			return Result{}, fmt.Errorf("the search failed: %w", err)
		}
		if len(hits) == 0 {
			return Result{Text: "No results."}, nil
		}
		var text strings.Builder
		for i, hit := range hits[:min(len(hits), maxHits)] {
			fmt.Fprintf(&text, "%d. %s\n%s\n%s\n\n",
				i+1, hit.Title, hit.URL, chars.Head(w.Masker().String(hit.Snippet), maxSnippetBytes))
		}
		return Result{Text: strings.TrimSpace(text.String())}, nil
	})
}

package tools

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"agentrun/internal/event"
	"agentrun/policy"
	"agentrun/tools/internal/web"
	"agentrun/tools/workspace"
)

const webTimeout = 30 * time.Second

type fetchInput struct {
	URL string `json:"url"`
}

// Fetch returns the tool fetch.
func Fetch(w *workspace.Workspace) Tool {
	client := &web.Client{
		Lookup: net.DefaultResolver.LookupNetIP, Proxy: http.ProxyFromEnvironment, Timeout: webTimeout,
		Permit: func(ctx context.Context, url string) (bool, error) {
			decision, err := w.Permit(ctx, policy.Action{Kind: policy.Fetch, URL: url})
			return decision.NamedHost, err
		},
		Private: func(ctx context.Context, url string) {
			event.Emit(ctx, &event.Permission{Kind: string(policy.Fetch), Subject: url, Rule: "builtin: private address"})
		},
	}
	const description = "Get an http or https URL. A web page comes as Markdown."
	return New("fetch", description, Asks, func(ctx context.Context, in fetchInput) (Result, error) {
		page, err := client.Get(ctx, strings.TrimSpace(in.URL))
		if err != nil {
			return Result{}, err
		}
		text, err := page.Text(ctx, w.Masker().String)
		if page.Status/100 != 2 {
			text = fmt.Sprintf("%s answered HTTP %d %s\n%s", page.URL, page.Status, http.StatusText(page.Status), text)
			return Result{IsError: true, Text: strings.TrimSpace(text)}, ctx.Err()
		}
		if page.Cut {
			text += fmt.Sprintf("\n[The page is cut here: only its first %s were read.]", showSize(web.MaxBytes))
		}
		if page.Redirected {
			text = fmt.Sprintf("[Redirected to %s]\n%s", page.URL, text)
		}
		return Result{Text: cmp.Or(text, "[The page has no text.]")}, err
	})
}

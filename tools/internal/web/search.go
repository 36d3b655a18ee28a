package web

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"strings"
	"time"
)

const braveURL, bravePath = "https://api.search.brave.com", "/res/v1/web/search"

// Engine is a search service that the task's author chose.
type Engine struct {
	Provider string // searxng or brave
	URL, Key string
	Timeout  time.Duration
	// Redirect, if set, may refuse to follow the service to another address.
	Redirect func(ctx context.Context, url string) error
}

// Hit is a search result, as plain text.
type Hit struct{ Title, URL, Snippet string }

type wireHit struct {
	Title       string `json:"title"`
	URL         string `json:"url"`
	Content     string `json:"content"`     // SearXNG
	Description string `json:"description"` // Brave
}

// Search returns the first page of results.
func (e Engine) Search(ctx context.Context, query string) ([]Hit, error) {
	req, err := e.request(ctx, query)
	if err != nil {
		return nil, err
	}
	client := http.Client{Timeout: e.Timeout, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects || e.Key != "" && (next.URL.Host != req.URL.Host || next.URL.Scheme != req.URL.Scheme) {
			return http.ErrUseLastResponse // the key goes to no other server
		}
		if e.Redirect != nil && next.URL.Host != req.URL.Host {
			return e.Redirect(ctx, next.URL.Redacted())
		}
		return nil
	}}
	resp, err := client.Do(req)
	if err != nil {
		return nil, withoutURL(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered HTTP %s%s", e.Provider, resp.Status, e.hint(resp.StatusCode))
	}
	var answer struct {
		Results []wireHit `json:"results"`
		Web     struct {
			Results []wireHit `json:"results"`
		} `json:"web"`
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, MaxBytes)).Decode(&answer); err != nil {
		return nil, fmt.Errorf("%s's answer is not the JSON of search results: %w", e.Provider, err)
	}
	var hits []Hit
	for _, hit := range append(answer.Results, answer.Web.Results...) {
		hits = append(hits, Hit{e.plain(hit.Title), oneLine(hit.URL), e.plain(cmp.Or(hit.Content, hit.Description))})
	}
	return hits, nil
}

func (e Engine) request(ctx context.Context, query string) (*http.Request, error) {
	address := e.URL
	if e.Provider == "brave" {
		address = cmp.Or(address, braveURL)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, fmt.Errorf("web_search.url is not a URL: %w", withoutURL(err))
	}
	req.Header.Set("User-Agent", userAgent)
	req.Header.Set("Accept", "application/json")
	params, path := req.URL.Query(), strings.TrimSuffix(req.URL.Path, "/")
	params.Set("q", query)
	switch e.Provider {
	case "searxng":
		params.Set("format", "json")
		path = strings.TrimSuffix(path, "/search") + "/search"
		if e.Key != "" {
			req.Header.Set("Authorization", "Bearer "+e.Key)
		}
	case "brave":
		path = cmp.Or(path, bravePath)
		req.Header.Set("X-Subscription-Token", e.Key)
	default:
		return nil, fmt.Errorf("web_search.provider is %q, and must be searxng or brave", e.Provider)
	}
	req.URL.Path, req.URL.RawQuery = path, params.Encode()
	return req, nil
}

func (e Engine) hint(status int) string {
	switch {
	case status == http.StatusTooManyRequests:
		return ": too many searches for now"
	case e.Provider == "searxng" && status == http.StatusForbidden:
		return ": its settings.yml must list json under search.formats"
	case e.Provider == "brave" && status/100 == 4:
		return ": the key in web_search.api_key_env may be wrong, or the query too long"
	}
	return ""
}

// plain drops Brave's highlighting. SearXNG sends plain text.
func (e Engine) plain(s string) string {
	if e.Provider == "brave" {
		s = html.UnescapeString(strings.NewReplacer("<strong>", "", "</strong>", "").Replace(s))
	}
	return oneLine(s)
}

func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }

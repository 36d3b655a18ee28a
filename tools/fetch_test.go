package tools

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"agentrun/policy"
	"agentrun/tools/internal/workspacetest"
)

func TestFetch(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !strings.HasPrefix(r.Host, "127.0.0.1"):
			t.Errorf("a request for %s got through", r.Host)
		case r.URL.Path == "/docs/page":
			fmt.Fprint(w, `<html><script>hidden()</script><h1>Title</h1><p>See <a href="next">this</a>.</p>`)
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/docs/page", http.StatusFound)
		case r.URL.Path == "/away":
			http.Redirect(w, r, "http://"+strings.Replace(r.Host, "127.0.0.1", "localhost", 1), http.StatusFound)
		default:
			http.Error(w, "no such page", http.StatusNotFound)
		}
	}))
	defer server.Close()

	fetch := Fetch(workspacetest.New(t, policy.Config{Fetch: policy.Section{Allow: []string{"127.0.0.1"}}}, nil))
	markdown := "# Title\n\nSee [this](" + server.URL + "/docs/next)."
	wantText(t, call(t, fetch, fetchInput{server.URL + "/docs/page"}), markdown)
	wantText(t, call(t, fetch, fetchInput{server.URL + "/moved"}), "[Redirected to "+server.URL+"/docs/page]\n"+markdown)
	wantParts(t, call(t, fetch, fetchInput{server.URL + "/away"}), true, "localhost", "policy.default")
	wantParts(t, call(t, fetch, fetchInput{server.URL + "/gone"}), true, "HTTP 404", "no such page")
	wantParts(t, call(t, fetch, fetchInput{"file:///a"}), true, "only http and https")

	unnamed := Fetch(workspacetest.New(t, allowAll, nil))
	wantParts(t, call(t, unnamed, fetchInput{server.URL + "/docs/page"}), true, "private address")
}

func TestWebSearch(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the key left for another server") }))
	defer other.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch query := r.URL.Query(); {
		case query.Get("q") == "away":
			http.Redirect(w, r, other.URL, http.StatusFound)
		case query.Get("q") != "a & b":
			fmt.Fprint(w, `{}`)
		case r.URL.Path == "/search" && query.Get("format") == "json":
			fmt.Fprint(w, `{"results": [{"title": "Vec<T>", "url": "https://example.com/1", "content": "one\ntwo"}]}`)
		case r.URL.Path == "/res/v1/web/search" && r.Header.Get("X-Subscription-Token") == "dummy":
			fmt.Fprint(w, `{"web": {"results": [{"title": "B", "url": "https://example.com/2", "description": "<strong>a</strong> &amp; b"}]}}`)
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer server.Close()

	w := workspacetest.New(t, policy.Config{}, nil)
	search := func(provider, path, key, query string) Result {
		return call(t, WebSearch(w, provider, server.URL+path, key), webSearchInput{query})
	}
	wantText(t, search("searxng", "/", "", "a & b"), "1. Vec<T>\nhttps://example.com/1\none two")
	wantText(t, search("brave", "", "dummy", "a & b"), "1. B\nhttps://example.com/2\na & b")
	wantText(t, search("brave", "", "dummy", "nothing"), "No results.")
	wantParts(t, search("searxng", "/html-only", "", "a & b"), true, "search.formats")
	wantParts(t, search("brave", "", "wrong", "a & b"), true, "api_key_env")
	wantParts(t, search("brave", "", "dummy", "away"), true, "302")
}

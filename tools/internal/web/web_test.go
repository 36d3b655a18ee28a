package web

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"
)

// client resolves every name to the loopback address, and counts how often.
func client(named bool) (c *Client, lookups *int) {
	lookups = new(int)
	return &Client{
		Permit: func(context.Context, string) (bool, error) { return named, nil },
		Lookup: func(context.Context, string, string) ([]netip.Addr, error) {
			*lookups++
			return []netip.Addr{netip.MustParseAddr("::ffff:127.0.0.1")}, nil
		},
		Proxy:   http.ProxyURL(nil),
		Timeout: time.Minute,
	}, lookups
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func wantError(t *testing.T, c *Client, address, want string) {
	t.Helper()
	if _, err := c.Get(t.Context(), address); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q in it", address, err, want)
	}
}

func TestAPrivateAddressNeedsItsHostNamed(t *testing.T) {
	address := strings.Replace(serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host) }), "127.0.0.1", "docs.test", 1)
	unnamed, _ := client(false)
	wantError(t, unnamed, address, "private address")

	named, lookups := client(true)
	if page, err := named.Get(t.Context(), address); err != nil || "http://"+string(page.Body) != address || *lookups != 1 {
		t.Errorf("got %v, %v after %d look-ups", page, err, *lookups)
	}
	wantError(t, named, strings.Replace(address, "//", "//me:word@", 1), "password")
}

func TestAProxyGetsOnlyWhatLooksPublic(t *testing.T) {
	proxy, _ := url.Parse(serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL) }))
	c, _ := client(false)
	c.Proxy = http.ProxyURL(proxy)
	wantError(t, c, "http://docs.test/", "private address")

	c.Lookup = func(context.Context, string, string) ([]netip.Addr, error) { return nil, errors.New("no such host") }
	if page, err := c.Get(t.Context(), "http://docs.test/a"); err != nil || string(page.Body) != "http://docs.test/a" {
		t.Errorf("got %v, %v", page, err)
	}
	for _, host := range []string{"wiki", "0x7f.1", "2130706433", "a.localhost", "db.internal."} {
		if looksPublic(host) {
			t.Errorf("%s looks public", host)
		}
	}
}

func TestLimits(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case "/stall":
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		case "/endless":
			w.Header().Set("Content-Encoding", "gzip")
			for out, chunk := gzip.NewWriter(w), make([]byte, 1<<20); r.Context().Err() == nil; {
				_, _ = out.Write(chunk)
				_ = out.Flush()
			}
		}
	})
	c, _ := client(true)
	wantError(t, c, address+"/loop", "more than 10 redirects")
	if page, err := c.Get(t.Context(), address+"/endless"); err != nil || !page.Cut || len(page.Body) != MaxBytes {
		t.Errorf("the endless page was not cut: %v", err)
	}
	c.Timeout = 50 * time.Millisecond
	wantError(t, c, address+"/stall", "timed out")
}

func TestText(t *testing.T) {
	const plain = "[The page is too large or too deeply nested for Markdown. This is its plain text.]\n"
	tests := []struct{ contentType, body, want string }{
		{"application/json", `{"a":  "<b>"}`, `{"a":  "<b>"}`},
		{"text/plain", "<h1>caf\xe9</h1>", "<h1>café</h1>"},
		{"text/plain; charset=shift_jis", "\x93\xfa", "日"},
		{"text/plain", "\xff\xfeh\x00i\x00", "hi"},
		{"text/html", `<meta charset="koi8-r"><p>` + "\xc4\xc1", "да"},
		{"text/html", strings.Repeat(" ", 2000) + "<p>é", "é"},
		{"text/html", `<pre><code class="language-go">a &lt; b</code></pre>`, "```go\na < b\n```"},
		{"text/html", `<table><tr><th>a<th>b<tr><td>1<td colspan="999999999">2</table>`, "| a | b |\n|---|---|\n| 1 | 2 |"},
		{"text/html", `<p>a<img src="data:image/png;base64,AAAA">`, "a"},
		{"text/html", strings.Repeat("<div>", 50_000) + "<style>p{}</style>a <b>b</b>", plain + "a b"},
		{"text/html", strings.Repeat("<blockquote>", 50) + "a", plain + "a"},
		{"image/png", "\x89PNG", "http://docs.test is binary (image/png), and only text can be fetched"},
		{"", "a\x00b", "http://docs.test is binary (application/octet-stream), and only text can be fetched"},
	}
	for _, tt := range tests {
		page := Page{URL: &url.URL{Scheme: "http", Host: "docs.test"}, ContentType: tt.contentType, Body: []byte(tt.body)}
		got, err := page.Text(t.Context(), strings.Clone)
		if err != nil {
			got = err.Error()
		}
		if got != tt.want {
			t.Errorf("%.60q: got %.200q, want %q", tt.body, got, tt.want)
		}
	}
}

// Package web gets pages for the model, and turns them into text.
package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"agentrun/internal/netguard"
)

const (
	// MaxBytes is how much of a page is read, after decompression.
	MaxBytes     = 5 << 20
	maxRedirects = 10
	userAgent    = "agentrun"
)

var errPrivate = errors.New("has a private address, which is refused unless policy.fetch.allow names that very host")

// Client gets pages, as far as Permit allows.
type Client struct {
	// Permit judges the first URL and each redirect. If named, a rule names the
	// very host, and so it may have a private address.
	Permit func(ctx context.Context, url string) (named bool, err error)
	// Private, if set, is told of a URL that Permit allowed and that is refused for its address.
	Private func(ctx context.Context, url string)
	Lookup  func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Proxy   func(*http.Request) (*url.URL, error)
	Timeout time.Duration // for a whole Get
}

// Page is a server's last answer.
type Page struct {
	URL         *url.URL
	Redirected  bool
	Status      int
	ContentType string
	Body        []byte
	Cut         bool // there was more than MaxBytes
}

// Get follows address to a page. Permit's errors are returned as they are.
func (c *Client) Get(ctx context.Context, address string) (*Page, error) {
	target, err := url.Parse(address)
	if !strings.Contains(address, "://") {
		target, err = url.Parse("https://" + address)
	}
	if err != nil {
		return nil, fmt.Errorf("%q is not a URL. A right one is https://example.com/page", address)
	}
	timed, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	for redirects := range maxRedirects + 1 {
		switch {
		case target.Scheme != "http" && target.Scheme != "https" || target.Hostname() == "":
			return nil, fmt.Errorf("can't fetch %q: only http and https URLs work, such as https://example.com/page",
				target.Redacted())
		case target.User != nil:
			return nil, fmt.Errorf("can't fetch %s: a URL may not hold a user name or password", target.Redacted())
		}
		named, err := c.Permit(ctx, target.String())
		if err != nil {
			return nil, err
		}
		page, next, err := c.hop(timed, target, named)
		if errors.Is(err, errPrivate) && c.Private != nil {
			c.Private(ctx, target.String())
		}
		switch {
		case err != nil && timed.Err() != nil:
			return nil, fmt.Errorf("can't fetch %s: timed out after %s", target, c.Timeout)
		case err != nil:
			return nil, fmt.Errorf("can't fetch %s: %w", target, withoutURL(err))
		case next == nil:
			page.Redirected = redirects > 0
			return page, nil
		}
		target = next
	}
	return nil, fmt.Errorf("can't fetch %s: more than %d redirects", address, maxRedirects)
}

// hop makes one request, and returns the page or where it redirects to.
func (c *Client) hop(ctx context.Context, target *url.URL, named bool) (*Page, *url.URL, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, nil, err
	}
	req.Header.Set("User-Agent", userAgent)
	req.Header.Set("Accept", "text/markdown, text/html;q=0.9, */*;q=0.8")
	transport, err := c.transport(req, named)
	if err != nil {
		return nil, nil, err
	}
	defer transport.CloseIdleConnections()
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 == 3 && resp.Header.Get("Location") != "" {
		next, err := resp.Location()
		return nil, next, err
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, MaxBytes+1))
	return &Page{
		URL: target, Status: resp.StatusCode, ContentType: resp.Header.Get("Content-Type"),
		Body: body[:min(len(body), MaxBytes)], Cut: len(body) > MaxBytes,
	}, nil, err
}

// transport resolves the host once, and connects only to the addresses that it
// has checked: a second look-up could give another answer.
func (c *Client) transport(req *http.Request, named bool) (*http.Transport, error) {
	proxy, err := c.Proxy(req)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{Proxy: http.ProxyURL(proxy), ForceAttemptHTTP2: true, MaxResponseHeaderBytes: 1 << 20}
	if proxy != nil && named {
		return transport, nil
	}
	host := req.URL.Hostname()
	addrs, err := c.resolve(req.Context(), host)
	if err != nil && (proxy == nil || !looksPublic(host)) { // behind a proxy, often only it can resolve
		return nil, err
	}
	if !named && slices.ContainsFunc(addrs, netguard.Private) {
		return nil, fmt.Errorf("%s %w", host, errPrivate)
	}
	if proxy == nil {
		transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			_, port, _ := net.SplitHostPort(address)
			return dialAny(ctx, network, addrs, port)
		}
	}
	return transport, nil
}

func (c *Client) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	return c.Lookup(ctx, "ip", host)
}

// looksPublic is false for local names, and for numbers such as 0x7f.1 that a proxy may take for an address.
func looksPublic(host string) bool {
	labels := strings.Split(strings.ToLower(strings.TrimSuffix(host, ".")), ".")
	top := labels[len(labels)-1]
	return len(labels) > 1 && top != "" && 'a' <= top[0] && top[0] <= 'z' &&
		!slices.Contains([]string{"localhost", "local", "internal"}, top)
}

func dialAny(ctx context.Context, network string, addrs []netip.Addr, port string) (net.Conn, error) {
	err := errors.New("the host has no address")
	for i, addr := range addrs {
		var dialer net.Dialer
		if i < len(addrs)-1 {
			dialer.Timeout = 3 * time.Second // leave time for the others
		}
		var conn net.Conn
		conn, err = dialer.DialContext(ctx, network, net.JoinHostPort(addr.Unmap().String(), port))
		if err == nil {
			return conn, nil
		}
	}
	return nil, err
}

// withoutURL drops the request that package http repeats in its errors.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}

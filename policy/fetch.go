package policy

import (
	"cmp"
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// A hostRule is a host, *.domain or *, with a port or for every port.
type hostRule struct{ host, port string }

func compileHost(pattern string) (hostRule, error) {
	const notAHost = "not a host; write example.com, *.example.com or localhost:8080, "
	if addr, err := netip.ParseAddr(pattern); err == nil {
		return hostRule{host: addr.Unmap().String()}, nil
	}
	u, err := url.Parse("//" + pattern)
	if err != nil || u.Host != pattern || strings.HasSuffix(pattern, ":") {
		return hostRule{}, errors.New(notAHost + "with no scheme or path")
	}
	host, port, ok := hostAndPort(u)
	if !ok || host != "*" && !isHost(strings.TrimPrefix(host, "*.")) {
		return hostRule{}, errors.New(notAHost + "in ASCII (xn--) form")
	}
	return hostRule{host, port}, nil
}

// hostAndPort returns the one spelling of each that rules and URLs are compared in.
func hostAndPort(u *url.URL) (host, port string, ok bool) {
	host = strings.TrimSuffix(u.Hostname(), ".")
	if strings.ContainsFunc(host, func(r rune) bool { return r > '~' || r == '%' }) {
		return "", "", false // the HTTP client would map it to another name than the one judged
	}
	host = strings.ToLower(host)
	if addr, err := netip.ParseAddr(host); err == nil {
		host = addr.Unmap().String()
	}
	if u.Port() == "" {
		return host, "", true
	}
	n, err := strconv.ParseUint(u.Port(), 10, 16)
	return host, strconv.FormatUint(n, 10), err == nil && n > 0
}

func isHost(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	labels := strings.Split(host, ".")
	for _, label := range labels {
		if label == "" || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return false
		}
	}
	// Some resolvers take 0x7f.1 or 2130706433 for an address.
	last := labels[len(labels)-1]
	return strings.Trim(last, "0123456789") != "" && !strings.HasPrefix(last, "0x")
}

func (r hostRule) matches(host, port string) bool {
	if r.port != "" && r.port != port {
		return false
	}
	suffix, wild := strings.CutPrefix(r.host, "*")
	return r.host == host || wild && strings.HasSuffix(host, suffix)
}

func (p *Policy) decideFetch(address string) Decision {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return denied(Fetch, address, "builtin: not an http or https URL",
			"Give a whole URL, such as https://example.com/page.")
	}
	host, port, ok := hostAndPort(u)
	if !ok || !isHost(host) {
		return denied(Fetch, address, "builtin: not a valid host",
			"Give a host name in ASCII (xn--) form, or a plain IP address.")
	}
	if u.Scheme == "https" {
		port = cmp.Or(port, "443")
	}
	port = cmp.Or(port, "80")
	matches := func(r hostRule) bool { return r.matches(host, port) }
	names := func(r hostRule) bool { return r.host == host && matches(r) }
	d := p.askEveryLayer(func(l *layer) Decision {
		return l.hosts.decide(l.sections[Fetch], address, matches)
	})
	d.NamedHost = d.Allowed && slices.ContainsFunc(p.task().hosts.allow, names)
	return d
}

package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"agentrun/internal/netguard"
	"agentrun/sandbox/internal/hosts"
)

const dialTimeout = 30 * time.Second

// A refusal is the list's verdict, as opposed to a failure of the network.
type refusal string

func (r refusal) Error() string { return string(r) }

// A route is an approved way to a destination. It holds the addresses that
// were judged, so a second answer from DNS can't change them.
type route struct {
	to    hosts.Rule
	addrs []netip.Addr
	via   *url.URL // or through this upstream proxy
}

func loopback() []netip.Addr {
	return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
}

func (p *Proxy) route(ctx context.Context, to hosts.Rule, tunnel bool) (route, error) {
	r := route{to: to}
	if !p.allowed.Allows(to) {
		return r, refusal("it is not listed in sandbox.network")
	}
	if to.Host == hosts.Local {
		r.addrs = loopback()
		return r, nil
	}
	target := &url.URL{Scheme: "http", Host: to.String()}
	if tunnel {
		target.Scheme = "https"
	}
	var err error
	r.via, err = p.upstream(&http.Request{URL: target})
	if err != nil {
		return r, errors.New("the runner's own proxy setting is not a URL") // err would show its password
	}
	addrs, err := p.lookup(ctx, to.Host)
	if err != nil && r.via != nil {
		return r, nil // behind a proxy, often only the proxy can resolve
	} else if err != nil {
		return r, err
	}
	for _, addr := range addrs {
		if p.mayUse(to, addr.Unmap()) {
			r.addrs = append(r.addrs, addr.Unmap())
		}
	}
	if len(r.addrs) == 0 {
		return r, refusal("it resolves to a private address that sandbox.network does not list")
	}
	return r, nil
}

func (p *Proxy) lookup(ctx context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	return p.resolver.LookupNetIP(ctx, "ip", host)
}

// mayUse lets a host that is listed by name be on a private network. This
// machine and its link, where metadata services live, must be listed by address.
func (p *Proxy) mayUse(to hosts.Rule, addr netip.Addr) bool {
	return !netguard.Private(addr) ||
		p.allowed.Names(hosts.Rule{Host: hosts.Name(addr), Port: to.Port}) ||
		p.allowed.Names(to) && addr.IsGlobalUnicast()
}

func (r route) dial(ctx context.Context) (net.Conn, error) {
	if r.via == nil {
		return dialAny(ctx, r.addrs, r.to.Port)
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	var conn net.Conn
	var err error
	switch host, port := r.via.Hostname(), r.via.Port(); r.via.Scheme {
	case "http":
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(host, cmp.Or(port, "80")))
	case "https":
		conn, err = new(tls.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(host, cmp.Or(port, "443")))
	default:
		err = fmt.Errorf("an upstream proxy must be http or https, not %s", r.via.Scheme)
	}
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := r.connect(conn); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// connect asks the upstream proxy for a tunnel.
func (r route) connect(conn net.Conn) error {
	to := r.to.String()
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to}, Host: to, Header: http.Header{}}
	if user := r.via.User; user != nil {
		password, _ := user.Password()
		login := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		req.Header.Set("Proxy-Authorization", "Basic "+login)
	}
	if err := req.Write(conn); err != nil {
		return err
	}
	header := bufio.NewReader(byteByByte{io.LimitReader(conn, 64<<10)})
	res, err := http.ReadResponse(header, req) //nolint:bodyclose // the body is the tunnel
	if err == nil && res.StatusCode != http.StatusOK {
		err = fmt.Errorf("the upstream proxy answered %s", res.Status)
	}
	return err
}

// byteByByte keeps a bufio.Reader from reading past the header, into the tunnel.
type byteByByte struct{ io.Reader }

func (r byteByByte) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(1, len(p))]) }

func dialAny(ctx context.Context, addrs []netip.Addr, port uint16) (net.Conn, error) {
	dialer := net.Dialer{Timeout: max(dialTimeout/time.Duration(len(addrs)), 2*time.Second)}
	var first error
	for _, addr := range addrs {
		conn, err := dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(addr, port).String())
		if err == nil {
			return conn, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

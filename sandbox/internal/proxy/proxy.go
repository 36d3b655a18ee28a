// Package proxy is one command's way out: an HTTP proxy that reaches only the
// listed hosts, and plain forwards to ports of the host's loopback.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"time"

	"agentrun/sandbox/internal/hosts"
)

// A Resolver is what the proxy needs of a *net.Resolver.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// maxBlocked bounds what a command can make the runner remember.
const maxBlocked = 50

// A Proxy serves until it is closed.
type Proxy struct {
	allowed  hosts.List
	resolver Resolver
	upstream func(*http.Request) (*url.URL, error)

	ctx  context.Context
	stop context.CancelFunc

	mu      sync.Mutex
	blocked []string
}

// New returns a proxy to the allowed hosts. upstream is as http.Transport's Proxy.
func New(allowed hosts.List, resolver Resolver, upstream func(*http.Request) (*url.URL, error)) *Proxy {
	p := &Proxy{allowed: allowed, resolver: resolver, upstream: upstream}
	p.ctx, p.stop = context.WithCancel(context.Background())
	return p
}

// Close ends every listener and connection, and returns each host:port that was refused.
func (p *Proxy) Close() (blocked []string) {
	p.stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.blocked)
}

// Serve takes proxy requests from l, in the background.
func (p *Proxy) Serve(l net.Listener) {
	server := &http.Server{
		Handler:           http.HandlerFunc(p.handle),
		BaseContext:       func(net.Listener) context.Context { return p.ctx },
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          quiet(),
	}
	context.AfterFunc(p.ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(l) }()
}

// Forward joins each connection to l with the same port on the host's loopback, in the background.
func (p *Proxy) Forward(l net.Listener) {
	context.AfterFunc(p.ctx, func() { _ = l.Close() })
	to, err := hosts.Parse(l.Addr().String())
	if err != nil || to.Host != hosts.Local || !p.allowed.Allows(to) { // l comes from inside the sandbox
		_ = l.Close()
		return
	}
	go func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				if server, err := dialAny(p.ctx, loopback(), to.Port); err == nil {
					p.join(client, client, server)
				}
				_ = client.Close()
			}()
		}
	}()
}

func quiet() *log.Logger { return log.New(io.Discard, "", 0) }

func (p *Proxy) handle(w http.ResponseWriter, r *http.Request) {
	to, err := destination(r)
	if err != nil {
		http.Error(w, "agentrun: "+err.Error(), http.StatusBadRequest)
		return
	}
	// Not the request's context, which ends if the client closes its sending half.
	route, err := p.route(p.ctx, to, r.Method == http.MethodConnect)
	switch {
	case err != nil:
		p.fail(w, to, err)
	case r.Method == http.MethodConnect:
		p.tunnel(w, route)
	default:
		p.relay(w, r, route)
	}
}

func destination(r *http.Request) (hosts.Rule, error) {
	port := r.URL.Port()
	if r.Method != http.MethodConnect && r.URL.Scheme != "http" {
		return hosts.Rule{}, errors.New("this proxy takes http:// URLs and CONNECT")
	} else if r.Method != http.MethodConnect && port == "" {
		port = "80"
	}
	to, err := hosts.Parse(net.JoinHostPort(r.URL.Hostname(), port))
	if err == nil && to.Host[0] == '*' {
		err = errors.New("a request needs one host")
	}
	return to, err
}

func (p *Proxy) fail(w http.ResponseWriter, to hosts.Rule, err error) {
	if _, refused := errors.AsType[refusal](err); !refused {
		http.Error(w, fmt.Sprintf("agentrun: cannot reach %s: %v", to, err), http.StatusBadGateway)
		return
	}
	p.mu.Lock()
	if len(p.blocked) < maxBlocked && !slices.Contains(p.blocked, to.String()) {
		p.blocked = append(p.blocked, to.String())
	}
	p.mu.Unlock()
	http.Error(w, fmt.Sprintf("agentrun: the sandbox blocked %s: %v", to, err), http.StatusForbidden)
}

func (p *Proxy) tunnel(w http.ResponseWriter, route route) {
	server, err := route.dial(p.ctx)
	if err != nil {
		p.fail(w, route.to, err)
		return
	}
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		_ = server.Close()
		return
	}
	_, _ = io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n") // join notices a dead client
	early := io.LimitReader(buffered, int64(buffered.Reader.Buffered()))
	p.join(client, io.MultiReader(early, client), server)
}

func (p *Proxy) relay(w http.ResponseWriter, r *http.Request, route route) {
	transport := &http.Transport{DisableKeepAlives: true, DisableCompression: true, Proxy: http.ProxyURL(route.via)}
	if route.via == nil {
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return route.dial(ctx) }
	}
	(&httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      quiet(),
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, err error) { p.fail(w, route.to, err) },
	}).ServeHTTP(w, r)
}

// join copies both ways until both are done, passing on a half close, and then closes both.
func (p *Proxy) join(client net.Conn, fromClient io.Reader, server net.Conn) {
	closeBoth := func() { _, _ = client.Close(), server.Close() }
	defer closeBoth()
	defer context.AfterFunc(p.ctx, closeBoth)()
	pass := func(to net.Conn, from io.Reader) {
		_, err := io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); !ok || err != nil || half.CloseWrite() != nil {
			closeBoth()
		}
	}
	var sending sync.WaitGroup
	sending.Go(func() { pass(server, fromClient) })
	pass(client, server)
	sending.Wait()
}

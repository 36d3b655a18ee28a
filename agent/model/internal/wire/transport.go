package wire

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"
)

// sharedTransport lets the runs of a batch reuse connections.
var sharedTransport = sync.OnceValue(func() *http.Transport {
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		OnProxyConnectResponse: checkTunnel,
		DialContext:            (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout:    30 * time.Second,
		IdleConnTimeout:        90 * time.Second,
		MaxIdleConnsPerHost:    32,
		DisableCompression:     true, // it makes proxies hold a stream back
		ForceAttemptHTTP2:      true,
		// Without pings, a retry would go down the same dead connection.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}
})

var errProxyRefused = errors.New("the proxy refused")

func checkTunnel(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
	if resp.StatusCode == http.StatusForbidden || resp.StatusCode == http.StatusProxyAuthRequired {
		return fmt.Errorf("%w: %s", errProxyRefused, resp.Status)
	}
	return nil
}

// HTTPClient returns a client that follows no redirect, since the key would go
// along. It trusts the PEM file caFile, if given, beside the system's authorities.
func HTTPClient(caFile string) (*http.Client, error) {
	transport := sharedTransport()
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, err
		}
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		if !roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
		}
		transport = transport.Clone()
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, NextProtos: []string{"h2", "http/1.1"}}
	}
	return &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

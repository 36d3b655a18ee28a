package provider

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"agentrun/agent/model"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
)

// proxiedHost never resolves. Only the test's proxy knows that it is on loopback, for which Go uses no proxy.
const proxiedHost = "model.invalid"

// privateServer has a certificate that only the returned file vouches for.
func privateServer(t *testing.T) (server *modeltest.Server, caFile string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
		DNSNames: []string{proxiedHost}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		t.Fatal(err)
	}
	dir := testenv.Dir(t, map[string]string{"ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))})
	config := &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
	return modeltest.Serve(t, options{TLS: config, Key: modeltest.Key, Replies: replies{{Text: "Hi.", Sticky: true}}}), filepath.Join(dir, "ca.pem")
}

func ask(t *testing.T, cfg Config, baseURL, caFile string) error {
	cfg.BaseURL = baseURL
	m, err := Open(cfg, func(name string) string {
		return map[string]string{"MY_KEY": modeltest.Key, "SSL_CERT_FILE": caFile}[name]
	})
	if err == nil {
		_, err = m.Client.Stream(t.Context(), model.Request{Messages: []model.Message{{Role: model.User, Text: "Hi."}}}, nil)
	}
	return err
}

func wantHint(t *testing.T, err error, class model.Class, hint string) {
	t.Helper()
	if e, ok := errors.AsType[*model.Error](err); !ok || e.Class != class || !strings.Contains(e.Hint, hint) {
		t.Errorf("got %#v, want %s with a hint about %s", err, class, hint)
	}
}

func TestPrivateCertificateAuthority(t *testing.T) {
	eachFormat(t, func(t *testing.T, cfg Config) {
		server, caFile := privateServer(t)
		wantHint(t, ask(t, cfg, server.URL, ""), model.Rejected, "SSL_CERT_FILE")
		if err := ask(t, cfg, server.URL, caFile); err != nil {
			t.Error(err)
		}
		if err := ask(t, cfg, server.URL, caFile+".missing"); err == nil || !strings.Contains(err.Error(), "SSL_CERT_FILE") {
			t.Errorf("got %v", err)
		}
	})
}

func TestWrongScheme(t *testing.T) {
	address := strings.Replace(modeltest.New(t).URL, "http:", "https:", 1)
	wantHint(t, ask(t, formats()[modeltest.Chat], address, ""), model.Rejected, "http://")
}

// Go reads the proxy variables once, so the client runs in a process of its own.
func TestProxy(t *testing.T) {
	if caFile := os.Getenv("PROXY_TEST_CA"); caFile != "" {
		for _, cfg := range formats() {
			if err := ask(t, cfg, "https://"+proxiedHost+"/v1", caFile); err != nil {
				t.Error(err)
			}
			wantHint(t, ask(t, cfg, "https://"+proxiedHost+":444/v1", caFile), model.Rejected, "HTTPS_PROXY")
		}
		return
	}
	t.Parallel()
	server, caFile := privateServer(t)
	target, err := url.Parse(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != proxiedHost+":443" || r.Header.Get("Proxy-Authorization") == "" {
			w.WriteHeader(http.StatusForbidden)
		} else if err := tunnel(w, target.Host); err != nil {
			t.Error(err)
		}
	}))
	defer proxy.Close()

	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestProxy$")
	child.Env = []string{"HTTPS_PROXY=http://me:dummy@" + proxy.Listener.Addr().String(), "PROXY_TEST_CA=" + caFile}
	if out, err := child.CombinedOutput(); err != nil || server.Count() != 3 {
		t.Errorf("%v, after %d requests\n%s", err, server.Count(), out)
	}
}

func tunnel(w http.ResponseWriter, address string) error {
	server, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	defer client.Close()
	fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(client, server) }()
	_, _ = io.Copy(server, client)
	return nil
}

func TestRepliesShareAConnection(t *testing.T) {
	var connections atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"Hi."},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n"+strings.Repeat(": padding\n", 3000))
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	const requests = 10
	for range requests {
		if err := ask(t, formats()[modeltest.Chat], server.URL, ""); err != nil {
			t.Fatal(err)
		}
	}
	if n := connections.Load(); n > requests/2 { // a busy machine may give up on one
		t.Errorf("%d requests made %d connections", requests, n)
	}
}

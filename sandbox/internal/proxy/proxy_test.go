package proxy

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"agentrun/sandbox/internal/hosts"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// zone is a resolver that knows only its own names.
type zone struct {
	names   map[string]string
	lookups atomic.Int32
}

func (z *zone) LookupNetIP(_ context.Context, _, host string) (addrs []netip.Addr, _ error) {
	z.lookups.Add(1)
	for text := range strings.FieldsSeq(z.names[host]) {
		addrs = append(addrs, netip.MustParseAddr(text))
	}
	if addrs == nil {
		return nil, errors.New("no such host")
	}
	return addrs, nil
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, entries string, z *zone, upstream func(*http.Request) (*url.URL, error)) (*Proxy, string) {
	t.Helper()
	list, err := hosts.ParseList(strings.Fields(entries))
	l, listenErr := net.Listen("tcp", "127.0.0.1:0")
	must(t, err, listenErr)
	p := New(list, z, upstream)
	p.Serve(l)
	t.Cleanup(func() { p.Close() })
	return p, l.Addr().String()
}

var direct = http.ProxyURL(nil)

// exchange sends the text in one piece, and returns all that comes back.
func exchange(t *testing.T, address, text string) string {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	must(t, err)
	defer func() { _ = conn.Close() }()
	_, err = io.WriteString(conn, text)
	reply, readErr := io.ReadAll(conn)
	must(t, err, readErr)
	return string(reply)
}

func get(target string) string {
	return "GET " + target + " HTTP/1.1\r\nHost: claimed.test\r\nConnection: close\r\n\r\n"
}

func connect(target string) string {
	return "CONNECT " + target + " HTTP/1.1\r\nHost: " + target + "\r\nConnection: close\r\n\r\n"
}

func origin(t *testing.T) (port int) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, "origin saw %s%s", r.Host, r.URL)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr).Port
}

// Only judged: nothing here is dialled.
func TestRoute(t *testing.T) {
	p, _ := start(t, "public.test *.wild.test intranet.test link.test self.test port.test:443 10.0.0.7:80 localhost:5432", &zone{names: map[string]string{
		"public.test": "1.2.3.4", "port.test": "1.2.3.4", "a.b.wild.test": "1.2.3.4", "mixed.wild.test": "10.0.0.1 1.2.3.4",
		"private.wild.test": "10.0.0.1", "mapped.wild.test": "::ffff:10.0.0.1", "listed.wild.test": "10.0.0.7",
		"intranet.test": "10.0.0.1", "link.test": "169.254.1.1", "self.test": "127.0.0.1",
	}}, direct)
	for target, want := range map[string]string{
		"PUBLIC.test.:80": "[1.2.3.4]", "a.b.wild.test:443": "[1.2.3.4]", "port.test:443": "[1.2.3.4]", "mixed.wild.test:80": "[1.2.3.4]",
		"intranet.test:80": "[10.0.0.1]", "10.0.0.7:80": "[10.0.0.7]", "listed.wild.test:80": "[10.0.0.7]", "[::1]:5432": "[127.0.0.1 ::1]",
		"port.test:80": "not listed", "wild.test:80": "not listed", "notwild.test:80": "not listed", "sub.public.test:80": "not listed",
		"1.2.3.4:80": "not listed", "localhost:5433": "not listed",
		"private.wild.test:80": "private", "mapped.wild.test:80": "private", "listed.wild.test:81": "private",
		"link.test:80": "private", "self.test:80": "private", "gone.wild.test:80": "no such host",
	} {
		to, err := hosts.Parse(target)
		must(t, err)
		r, err := p.route(t.Context(), to, true)
		if got := fmt.Sprint(r.addrs, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", target, got, want)
		}
	}
}

func TestRequests(t *testing.T) {
	port := origin(t)
	z := &zone{names: map[string]string{"site.test": "127.0.0.1"}}
	p, address := start(t, fmt.Sprint("site.test localhost:", port), z, direct)
	site := fmt.Sprint("site.test:", port)
	for request, want := range map[string]string{
		get("http://" + site + "/a?b=1;c"): "origin saw " + site + "/a?b=1;c",
		connect(site) + get("/early"):      "origin saw claimed.test/early",
		get("http://other.test/"):          "403 Forbidden",
		get("http://other.test:80/again"):  "403 Forbidden",
		connect("third.test:443"):          "not listed in sandbox.network",
		connect("site.test"):               "400 Bad Request",
		get("/relative"):                   "400 Bad Request",
		"nonsense\r\n\r\n":                 "400 Bad Request",
	} {
		if got := exchange(t, address, request); !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", request, got, want)
		}
	}
	if n := z.lookups.Load(); n != 2 {
		t.Errorf("%d lookups, want one for each allowed request and none for the others", n)
	}
	if got := slices.Sorted(slices.Values(p.Close())); !slices.Equal(got, []string{"other.test:80", "third.test:443"}) {
		t.Errorf("blocked: %q", got)
	}
}

func TestUpstream(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen := fmt.Sprint("upstream saw ", r.RequestURI, " ", r.Header.Get("Proxy-Authorization"))
		if r.Method != http.MethodConnect {
			_, _ = io.WriteString(w, seen)
		} else if r.Host == "refused.test:443" {
			w.WriteHeader(http.StatusProxyAuthRequired)
		} else if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n"+seen) // the server speaks first
			_ = conn.Close()
		}
	}))
	defer upstream.Close()
	via := &url.URL{Scheme: "http", User: url.UserPassword("a", "b"), Host: upstream.Listener.Addr().String()}
	port := origin(t)
	z := &zone{names: map[string]string{"exempt.test": "127.0.0.1", "private.test": "127.0.0.1"}}
	_, address := start(t, fmt.Sprint("*.test localhost:", port), z, func(r *http.Request) (*url.URL, error) {
		if r.URL.Hostname() == "exempt.test" { // as NO_PROXY does
			return nil, nil
		}
		return via, nil
	})
	for request, want := range map[string]string{
		get("http://far.test/x"):                     "upstream saw http://far.test/x Basic YTpi",
		connect("far.test:443"):                      "upstream saw far.test:443 Basic YTpi",
		connect("refused.test:443"):                  "upstream proxy answered 407",
		connect("private.test:443"):                  "private address",
		connect("far.invalid:443"):                   "not listed",
		get(fmt.Sprint("http://exempt.test:", port)): "origin saw",
	} {
		if got := exchange(t, address, request); !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", request, got, want)
		}
	}
}

func TestTunnelPassesAHalfCloseAndEndsWithTheProxy(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = l.Close() }()
	p, address := start(t, l.Addr().String(), &zone{}, direct)
	client, err := net.Dial("tcp", address)
	must(t, err)
	defer func() { _ = client.Close() }()
	_, err = io.WriteString(client, connect(l.Addr().String())+"question")
	must(t, err, client.(*net.TCPConn).CloseWrite())
	server, err := l.Accept()
	must(t, err)
	defer func() { _ = server.Close() }()
	question, err := io.ReadAll(server)
	_, writeErr := fmt.Fprintf(server, "answer to the %s!", question)
	replies := bufio.NewReader(client)
	reply, readErr := replies.ReadString('!')
	must(t, err, writeErr, readErr)
	p.Close()
	if _, err := replies.ReadByte(); !strings.HasSuffix(reply, "answer to the question!") || !errors.Is(err, io.EOF) {
		t.Errorf("got %q, then %v", reply, err)
	}
}

func TestForwardRefusesAnUnlistedPort(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p, _ := start(t, "site.test", &zone{}, direct)
	p.Forward(l)
	if err := l.Close(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("the listener is still served: %v", err)
	}
}

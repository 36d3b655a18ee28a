package sandbox

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"agentrun/internal/testenv"
)

func TestCheckHost(t *testing.T) {
	for entry := range strings.FieldsSeq("example.com Example.COM. *.example.com a_b.example:8443 localhost:5432 10.1.2.3 [fd00::1]:80 fd00::1 [::1]:80") {
		if err := CheckHost(entry); err != nil {
			t.Error(err)
		}
	}
	for _, entry := range []string{"", "*", "*.", "a.*.b", "*a.b", "localhost", "127.0.0.1", "a:0", "a:65536", "a:", ":80", "a b", "a b c", "https://a", "10.0.0.0/8", "u@a", "é.example", "a..b"} {
		if CheckHost(entry) == nil {
			t.Errorf("%q is accepted", entry)
		}
	}
}

func TestNetworkWithin(t *testing.T) {
	for _, c := range [][3]string{
		{`"all"`, `"all"`, `"all"`},
		{`"all"`, `"none"`, `"none"`},
		{`["a.b"]`, `"all"`, `["a.b"]`},
		{`["a.b"]`, `[]`, `"none"`},
		{`["A.b","c.d"]`, `["*.b:443"]`, `["a.b:443"]`},
		{`["*.b"]`, `["*.a.b","b","ab"]`, `["*.a.b"]`},
		{`["a.b:1"]`, `["a.b:2"]`, `"none"`},
		{`["1.2.3.4"]`, `["*.3.4"]`, `"none"`},
		{`["127.0.0.1:5432"]`, `["localhost:5432"]`, `["localhost:5432"]`},
	} {
		var a, b Network
		must(t, json.Unmarshal([]byte(c[0]), &a), json.Unmarshal([]byte(c[1]), &b))
		for _, both := range []Network{a.Within(b), b.Within(a)} {
			got, err := json.Marshal(both)
			must(t, err)
			equal(t, c[0]+" within "+c[1], string(got), c[2])
		}
	}
	for _, bad := range []string{`"some"`, `true`, `["a/b"]`} {
		if json.Unmarshal([]byte(bad), new(Network)) == nil {
			t.Errorf("%s is accepted", bad)
		}
	}
}

func TestSharedNetworkNoneAndAll(t *testing.T) {
	confining(t, func(t *testing.T, backend string) {
		f := setUp(t, Config{Backend: backend})
		host := listen(t, "tcp", "127.0.0.1:0").Addr().String()
		f.passes(dial("tcp", host, Network{All: true}))
		f.fails(dial("tcp", host, Network{}), "sandbox.network")
		if backend == nameBubblewrap {
			f.passes(dial("tcp", dialOwn, Network{}))
		} else {
			f.fails(dial("tcp", dialOwn, Network{}), "loopback")
		}

		udp, err := net.ListenPacket("udp", "127.0.0.1:0")
		must(t, err)
		defer func() { _ = udp.Close() }()
		target := "/dev/udp/" + strings.Replace(udp.LocalAddr().String(), ":", "/", 1)
		f.run(Command{Script: "echo closed > " + target})
		f.run(Command{Script: "echo listed > " + target, Network: Network{Hosts: []string{udp.LocalAddr().String()}}})
		f.passes(Command{Script: "echo open > " + target, Network: Network{All: true}})
		buf := make([]byte, 16)
		n, _, err := udp.ReadFrom(buf)
		must(t, err)
		equal(t, "the first datagram", string(buf[:n]), "open\n")
	})
}

func TestSharedListedHosts(t *testing.T) {
	confining(t, func(t *testing.T, backend string) {
		curl := testenv.Program(t, "curl")
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello ") }))
		defer server.Close()
		listed := fmt.Sprint("localhost:", server.Listener.Addr().(*net.TCPAddr).Port)
		other := fmt.Sprint("localhost:", listen(t, "tcp", "127.0.0.1:0").Addr().(*net.TCPAddr).Port)
		allowed := Network{Hosts: []string{listed}}
		f := setUp(t, Config{Backend: backend, Env: []string{"CURL=" + curl, "LISTED=" + listed, "OTHER=" + other}})

		// Plain TCP, through the proxy, and through its tunnel.
		out := f.passes(Command{Network: allowed, Script: `$CURL -sS $LISTED && no_proxy= NO_PROXY= && $CURL -sS $LISTED && $CURL -sSp $LISTED`})
		equal(t, "output", out, "hello hello hello ")
		f.fails(dial("tcp", other, allowed), "sandbox.network")

		cmd := Command{Network: allowed, Script: `no_proxy= NO_PROXY= $CURL -fsS $OTHER`}
		res, out := f.run(cmd)
		equal(t, "blocked", strings.Join(res.Blocked, " "), other)
		equal(t, "explained", strings.Contains(f.Explain(cmd, res, out), other), true)
		res, _ = f.run(Command{Network: allowed, Script: "true"})
		equal(t, "blocked for the next command", len(res.Blocked), 0)
	})
}

func TestSharedUnixSockets(t *testing.T) {
	confining(t, func(t *testing.T, backend string) {
		outside := shortDir(t)
		f := setUp(t, Config{Backend: backend, Workspace: shortDir(t), Readable: []string{outside}})
		f.ok("true") // sockets that appear later are covered too
		paths := []string{outside + "/a b.sock", f.cfg.Workspace + "/s"}
		if backend == nameSeatbelt {
			paths = paths[:1]
		}
		for _, path := range paths {
			listen(t, "unix", path)
			f.fails(dial("unix", path, Network{All: true}), "")
			cmd := dial("unix", path, Network{})
			cmd.Bare = true
			f.passes(cmd)
		}
		if f.backend.abilities().ownSockets {
			f.passes(dial("unix", dialOwn, Network{}))
		} else {
			f.fails(dial("unix", dialOwn, Network{}), "Unix sockets")
		}
	})
}

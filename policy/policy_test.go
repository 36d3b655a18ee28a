package policy

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// replayed returns the action as `policy replay` would read it from a log.
func replayed(t *testing.T, a Action) (back Action) {
	t.Helper()
	data, err := json.Marshal(a)
	if err == nil {
		err = json.Unmarshal(data, &back)
	}
	if err != nil {
		t.Fatal(err)
	}
	return back
}

func list(patterns ...string) []string { return patterns }

func reading(name string) Action { return Action{Kind: Read, Path: &Path{Name: name}} }
func writing(name string) Action { return Action{Kind: Write, Path: &Path{Name: name}} }

func in(zone Zone, a Action) Action {
	a.Path.Zone, a.Home = zone, home
	return a
}

func folder(a Action) Action {
	a.Path.Dir = true
	return a
}

// expect checks a decision against "+RULE" for an allowed action, or "-RULE" for a denied one.
func expect(t *testing.T, p *Policy, a Action, want string) {
	t.Helper()
	d := p.Decide(replayed(t, a))
	if d.Allowed != (want[0] == '+') || !strings.HasPrefix(d.Rule, want[1:]) || d.Allowed != (d.Message == "") {
		t.Errorf("%s %q: want %s, got %+v", a.Kind, a.Subject(), want, d)
	}
}

func TestEmptyPolicyOnlyReadsTheWorkspace(t *testing.T) {
	p := mustNew(t, Config{}, nil)
	expect(t, p, reading("a.go"), "+read.default")
	for _, a := range []Action{
		writing("a.go"), lineAction("ls"), lineAction("echo"), {Kind: Fetch, URL: "https://example.com"}, {Kind: MCP, Tool: "a:b"},
	} {
		expect(t, p, a, "-policy.default")
		if p.CanAllow(a.Kind) {
			t.Errorf("CanAllow(%s)", a.Kind)
		}
	}
	expect(t, p, Action{Kind: Read}, "-builtin")
	if !p.CanAllow(Read) || p.RestrictsReads() {
		t.Error("reads are restricted")
	}
}

func TestOrderOfRules(t *testing.T) {
	p := mustNew(t, Config{
		Write:    Section{Allow: list("*.go", ".git/"), Deny: list("*_test.go")},
		Terminal: Section{Deny: list("rm *")},
		MCP:      Section{Default: Deny},
	}, nil)
	expect(t, p, writing(".git/a.go"), "-builtin")
	expect(t, p, writing("sub/a_test.go"), "-write.deny: *_test.go")
	expect(t, p, writing(".github/workflows/a.go"), "-guarded")
	expect(t, p, writing("sub/a.go"), "+write.allow: *.go")
	expect(t, p, writing("a.txt"), "-policy.default")
	expect(t, p, lineAction("ls"), "-policy.default")
	expect(t, p, Action{Kind: MCP, Tool: "a:b"}, "-mcp.default")
}

func TestFetch(t *testing.T) {
	p := mustNew(t, Config{Fetch: Section{
		Allow: list("Go.dev", "*.example.com", "localhost:8080", "[::1]:80", "example.org:443"), Deny: list("private.example.com"),
	}}, nil)
	for address, want := range map[string]string{
		"https://go.dev/doc":              "+fetch.allow: Go.dev",
		"HTTP://GO.DEV.:8443/":            "+fetch.allow: Go.dev",
		"https://a.b.example.com":         "+fetch.allow: *.example.com",
		"http://localhost:08080":          "+fetch.allow: localhost:8080",
		"http://[0:0::1]/":                "+fetch.allow: [::1]:80",
		"https://example.org":             "+fetch.allow: example.org:443",
		"http://example.org":              "-policy.default",
		"https://example.com":             "-policy.default",
		"https://badexample.com":          "-policy.default",
		"https://pkg.go.dev":              "-policy.default",
		"https://go.dev@other.test":       "-policy.default",
		"https://other.test/#@go.dev":     "-policy.default",
		"http://localhost:8081":           "-policy.default",
		"https://Private.example.com./":   "-fetch.deny",
		"https://ｐrivate.example.com":     "-builtin",
		"https://private..example.com":    "-builtin",
		"http://[::1%25a.example.com]:81": "-builtin",
		"http://2130706433/":              "-builtin",
		"file:///etc/hosts":               "-builtin",
		"go.dev":                          "-builtin",
		"https://":                        "-builtin",
	} {
		expect(t, p, Action{Kind: Fetch, URL: address}, want)
	}
	for address, want := range map[string]bool{"http://localhost:8080": true, "http://localhost": false, "https://a.example.com": false} {
		if got := p.Decide(Action{Kind: Fetch, URL: address}).NamedHost; got != want {
			t.Errorf("%s: NamedHost is %v", address, got)
		}
	}
}

func TestMCP(t *testing.T) {
	p := mustNew(t, Config{MCP: Section{Allow: list("github:*", "*:get_*_info"), Deny: list("github:delete_*")}}, nil)
	for tool, want := range map[string]string{
		"github:search": "+mcp.allow: github:*", "db:get_table_info": "+mcp.allow", "github:delete_repo": "-mcp.deny",
		"github2:search": "-policy.default", "db:get_info": "-policy.default", "db:drop:get_a_info": "-policy.default",
	} {
		expect(t, p, Action{Kind: MCP, Tool: tool}, want)
	}
}

func TestOrganisation(t *testing.T) {
	task := Config{Default: Allow, Write: Section{Allow: list(".github/workflows/")}, Read: Section{Deny: list("a")}, MCP: Section{Default: Deny}}
	p := mustNew(t, task, &Config{
		Read:     Section{Deny: list("*.pem")},
		Terminal: Section{Deny: list("curl *")},
		Fetch:    Section{Allow: list("go.dev")},
		MCP:      everything,
	})
	expect(t, p, reading("key.pem"), "-org:read.deny: *.pem")
	expect(t, p, writing(".github/workflows/ci.yml"), "+write.allow")
	expect(t, p, lineAction("make"), "+policy.default")
	expect(t, p, lineAction("env curl x"), "-org:terminal.deny: curl *")
	expect(t, p, lineAction("$x"), "-org:unresolved")
	expect(t, p, lineAction("cat < key.pem"), "-org:read.deny")
	expect(t, p, Action{Kind: Fetch, URL: "https://go.dev"}, "+policy.default")
	expect(t, p, Action{Kind: Fetch, URL: "https://example.com"}, "-org:policy.default")
	expect(t, p, Action{Kind: MCP, Tool: "a:b"}, "-mcp.default")
	if got := p.ReadDeny(); !slices.Equal(got, list("a", "*.pem")) || !p.RestrictsReads() {
		t.Errorf("ReadDeny is %q", got)
	}

	p = mustNew(t, task, &Config{Default: Deny, Write: Section{Allow: list("*")}})
	expect(t, p, reading("b"), "+read.default")
	expect(t, p, writing(".github/workflows/ci.yml"), "-org:guarded")
	if p.CanAllow(Terminal) || !p.CanAllow(Write) {
		t.Error("CanAllow ignores the organisation")
	}
}

func TestBadPatternsAreRefusedWithTheFix(t *testing.T) {
	for _, c := range []struct {
		kind          Kind
		pattern, want string
	}{
		{Read, "", "names no path"},
		{Read, "./src", `"/src"`},
		{Write, "../x", "in full"},
		{Write, "*.{go,md}", "list each"},
		{Write, "[a", "bracket"},
		{Write, "#a", `\#`},
		{Write, "a\nb", "line break"},
		{Terminal, " ", "empty"},
		{Terminal, "make && make test", "its own rule"},
		{Terminal, "echo 'a", "close it"},
		{Terminal, "re:(", "missing closing"},
		{Terminal, "re:a)(b", "unexpected )"},
		{Fetch, "https://go.dev", "no scheme"},
		{Fetch, "go.*", "not a host"},
		{Fetch, "go.dev:99999", "not a host"},
		{MCP, "github", "server:*"},
	} {
		if err := CheckPattern(c.kind, c.pattern); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %q: got %v, want %q", c.kind, c.pattern, err, c.want)
		}
	}
	_, err := New(Config{Default: "confirm", MCP: Section{Allow: list("x")}}, &Config{Read: Section{Deny: list("[")}})
	for _, want := range list("policy.default", "mcp.allow: x", "org:read.deny: [") {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("New: %v lacks %q", err, want)
		}
	}
}

func TestDescribe(t *testing.T) {
	got := mustNew(t, Config{
		Write:    Section{Allow: list("*.go"), Deny: list("*_test.go")},
		Terminal: everything,
	}, &Config{Terminal: Section{Deny: list("curl *")}}).Describe()
	want := "- read: everything\n- write: only `*.go` except `*_test.go`\n" +
		"- terminal: everything; and of that, everything except `curl *`\n- fetch: nothing\n- mcp: nothing\n"
	if !strings.HasPrefix(got, want) {
		t.Errorf("got:\n%s", got)
	}
}

package policy

import (
	"os"
	"strconv"
	"strings"
	"testing"
)

const (
	workspace = "/home/user/src/app"
	home      = "/home/user"
)

var everything = Section{Default: Allow}

// linePolicies are the policies that testdata/lines.txt refers to.
var linePolicies = map[string]Config{
	"everything": {Default: Allow},
	"deny-list": {
		Write:    everything,
		Terminal: Section{Default: Allow, Deny: []string{"rm *", "git push *", "./scripts/deploy.sh *", "re:^npm (publish|login)\\b"}},
	},
	"allow-list": {
		Write: Section{Allow: []string{"*.go", "out/"}, Deny: []string{"*_test.go"}},
		Read:  Section{Deny: []string{"secrets/"}},
		Terminal: Section{Allow: []string{
			"git *", "go test *", "gofmt *", "cat *", "grep *", "find *", "ls *", "make", "CI=* npm test *", "./scripts/*",
			"export GOFLAGS=*", "source venv/bin/activate", "re:cargo (test|build)( .*)?", `say "a b"`,
		}},
	},
	"reading":    {Terminal: Section{Allow: []string{"@read"}, Deny: []string{"tac *"}}},
	"git-status": {Terminal: Section{Allow: []string{"git status"}}},
}

func mustNew(t testing.TB, task Config, org *Config) *Policy {
	t.Helper()
	p, err := New(task, org)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func lineAction(line string) Action {
	return Action{Kind: Terminal, Command: line, Dir: workspace, Workspace: workspace, Home: home}
}

type lineCase struct {
	number             int
	policy, want, line string
}

func lineCases(t testing.TB) []lineCase {
	t.Helper()
	data, err := os.ReadFile("testdata/lines.txt")
	if err != nil {
		t.Fatal(err)
	}
	var cases []lineCase
	var c lineCase
	for i, text := range strings.Split(string(data), "\n") {
		if header, ok := strings.CutPrefix(text, "== "); ok {
			c.policy, c.want, _ = strings.Cut(header, " => ")
		} else if text != "" && text[0] != '#' {
			c.number, c.line = i+1, strings.NewReplacer("⏎", "\n", "␍", "\r", "⇥", "\t").Replace(text)
			cases = append(cases, c)
		}
	}
	return cases
}

// The lines are only judged, never run.
func TestCommandLines(t *testing.T) {
	cases := lineCases(t)
	if len(cases) < 150 {
		t.Fatalf("only %d lines were read", len(cases))
	}
	for _, c := range cases {
		t.Run(strconv.Itoa(c.number), func(t *testing.T) {
			d := mustNew(t, linePolicies[c.policy], nil).Decide(lineAction(c.line))
			if c.want == "allowed" && !d.Allowed || c.want != "allowed" && (d.Allowed || !strings.HasPrefix(d.Rule, c.want)) {
				t.Errorf("under %s, %q: want %s, got allowed=%v by %q on %q", c.policy, c.line, c.want, d.Allowed, d.Rule, d.Subject)
			}
			if !d.Allowed && (d.Subject == "" || !strings.Contains(d.Message, d.Rule)) {
				t.Errorf("%q: the denial lacks its subject or rule: %+v", c.line, d)
			}
		})
	}
}

func TestDenialNamesTheCommandAndWhatIsAllowed(t *testing.T) {
	d := mustNew(t, linePolicies["git-status"], nil).Decide(lineAction("git status && timeout 5 git push"))
	want := Decision{
		Rule: "policy.default", Subject: "git push",
		Message: "running `git push` is denied by the policy (policy.default). Allowed: only `git status`.",
	}
	if d != want {
		t.Errorf("got %+v", d)
	}
}

func TestLimitsHoldEvenIfEverythingIsAllowed(t *testing.T) {
	p := mustNew(t, linePolicies["everything"], nil)
	for name, line := range map[string]string{
		"long":          "echo " + strings.Repeat("x", 128<<10),
		"nul":           "echo a\x00b",
		"substitutions": strings.Repeat("echo $(", 5000) + strings.Repeat(")", 5000),
		"parentheses":   strings.Repeat("(", 120000),
		"wrappers":      strings.Repeat("env ", 20000) + "true",
		"evals":         strings.Repeat("eval ", 20000) + "true",
		"braces":        "echo " + strings.Repeat("{a,b}", 40),
		"loops":         strings.Repeat("while :; do cd a; ", 30) + strings.Repeat("done; ", 30),
		"finds":         "find " + strings.Repeat("-exec find ", 9000) + `\;`,
	} {
		if d := p.Decide(lineAction(line)); d.Allowed || !strings.HasPrefix(d.Rule, "builtin: ") || len(d.Message) > 500 {
			t.Errorf("%s: allowed=%v by %q, message of %d bytes", name, d.Allowed, d.Rule, len(d.Message))
		}
	}
	for name, line := range map[string]string{
		"document": "cat > big.txt <<'EOF'\n" + strings.Repeat("a line of $(text)\n", 7000) + "EOF",
		"chain":    strings.Repeat("mkdir -p a && ", 2000) + "true",
	} {
		if d := p.Decide(lineAction(line)); !d.Allowed {
			t.Errorf("%s: denied by %q", name, d.Rule)
		}
	}
}

func TestLinesAreJudgedByWhatTheirPathsResolveTo(t *testing.T) {
	links := map[string]Path{
		workspace + "/hook":     {Name: ".git/hooks/pre-commit"},
		workspace + "/up/":      {Name: home, Zone: Outside, Dir: true},
		workspace + "/up/../x":  {Name: "/home/x", Zone: Outside},
		workspace + "/t.yaml":   {Name: "t.yaml", Zone: Protected},
		workspace + "/run/":     {Name: "run", Zone: Protected, Dir: true},
		workspace + "/sub/.env": {Name: "sub/.env", Tracked: true},
	}
	p := mustNew(t, linePolicies["everything"], nil)
	for line, want := range map[string]string{
		"echo x > hook":        ruleGit,
		"echo x > up/../x":     "guarded: outside the workspace",
		"echo x >> t.yaml":     ruleProtected,
		"rm -r run/*":          ruleProtected,
		"rm -rf up/":           ruleRemoval,
		"rm -rf up/*":          ruleRemoval,
		"rm -rf up":            "policy.default",
		"cd sub && cat < .env": "policy.default",
	} {
		a := lineAction(line)
		a.Resolve(func(abs string) Path {
			if target, ok := links[abs]; ok {
				return target
			}
			return (&Action{Workspace: workspace}).file(abs)
		})
		if d := p.Decide(replayed(t, a)); d.Rule != want || d.Allowed != (want == "policy.default") {
			t.Errorf("%q: allowed=%v by %q, want %q", line, d.Allowed, d.Rule, want)
		}
	}
}

func TestUnsandboxed(t *testing.T) {
	task := Config{Terminal: Section{Default: Allow, Unsandboxed: []string{"docker *", "podman ps"}}}
	only := func(patterns ...string) *Config {
		return &Config{Terminal: Section{Unsandboxed: append([]string{}, patterns...)}}
	}
	for _, c := range []struct {
		line string
		org  *Config
		want bool
	}{
		{"docker ps", nil, true},
		{"cd sub && timeout 60 docker build . 2>&1 | tail -5 && podman ps", nil, true},
		{"echo hello", nil, false},
		{"docker ps; make", nil, false},
		{"docker ps $(make)", nil, false},
		{"./docker ps", nil, false},
		{"PATH=. docker ps", nil, false},
		{"PATH=.; docker ps", nil, false},
		{"docker() { make; }; docker ps", nil, false},
		{"docker ps; $x", nil, false},
		{`docker ps > "$f"`, nil, false},
		{"docker ps", &Config{}, true},
		{"docker ps", only("docker ps"), true},
		{"docker run x", only("docker ps"), false},
		{"docker ps", only(), false},
	} {
		if d := mustNew(t, task, c.org).Decide(lineAction(c.line)); !d.Allowed || d.Unsandboxed != c.want {
			t.Errorf("%q under %+v: %+v", c.line, c.org, d)
		}
	}
}

func TestCommandPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, line  string
		allows, denies bool
	}{
		{"go test *", "go test", true, true},
		{"go test *", "go testx", false, false},
		{"go test", "go test ./...", false, false},
		{"go test", "go test $x", false, true},
		{"go test", `go test "$x"`, false, false},
		{"go test *", "go $x test", false, true},
		{"gofmt *", "go $x", false, false},
		{"git * --force *", "git --force", true, true},
		{"git * --force *", "git push origin --force main", true, true},
		{"git log -n*", "git log -n$x", true, true},
		{"cat *.go", `cat "$x".go`, true, true},
		{"cat *.go", `cat "$x"`, false, true},
		{"cat ~/.ssh/*", "cat ~/.ssh/config", true, true},
		{"go test *", "'go test' x", false, true},
		{"A=1 B=2 make", "B=2 A=1 make", true, true},
		{"A=1 make", "make", false, false},
		{"A=* make", "A=1 id make", false, false},
		{"PATH=*", "PATH=.", true, true},
		{"PATH=*", "PATH=. make", false, true},
		{"re:go (test|vet) .*", "go vet $x", true, true},
		{`re:go test \S+`, "go test $x", false, true},
		{"re:go test", "id go test", false, true},
		{`re:^go test\b`, "go test ./...", true, true},
		{`re:^go test\b`, "go test$x", false, true},
		{`re:^go test$`, "go test $x", false, true},
		{`re:^go test\b`, "ls $x", false, false},
		{`re:^make$`, "A=1 make", false, true},
	} {
		allow := mustNew(t, Config{Terminal: Section{Allow: []string{c.pattern}}}, nil).Decide(lineAction(c.line))
		deny := mustNew(t, Config{Terminal: Section{Deny: []string{c.pattern}, Default: Allow}}, nil).Decide(lineAction(c.line))
		if allow.Allowed != c.allows || deny.Allowed == c.denies {
			t.Errorf("%q on %q: allows=%v denies=%v", c.pattern, c.line, allow.Allowed, !deny.Allowed)
		}
	}
}

func BenchmarkDecideLine(b *testing.B) {
	p := mustNew(b, linePolicies["allow-list"], nil)
	a := lineAction("cd sub && timeout 60 go test ./... 2>&1 | tail -20")
	for b.Loop() {
		p.Decide(a)
	}
}

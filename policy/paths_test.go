package policy

import (
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"agentrun/internal/testenv"
)

func TestNothingWritesToGit(t *testing.T) {
	p := mustNew(t, Config{Write: Section{Allow: list(".git/", ".GIT/"), Default: Allow}}, nil)
	for _, name := range list(".git", ".git/config", "sub/.git/HEAD", ".GIT/config", ".gIt", ".git./a", ".git /a", "GIT~1/a",
		".git::$INDEX_ALLOCATION/a", ".g\u200cit/a", "\ufeff.git/a", `a\.git\b`, "a/../.git/b") {
		expect(t, p, writing(name), "-"+ruleGit)
	}
	for _, name := range list(".gitignore", ".github/a", "a.git/b", "git/a", ".git.md") {
		expect(t, p, writing(name), "+write.default")
	}
	expect(t, p, reading(".git/HEAD"), "+read.default")
}

func TestZones(t *testing.T) {
	p := mustNew(t, Config{Read: Section{Default: Deny}}, nil)
	expect(t, p, in(Scratch, writing("/dev/null")), "+builtin")
	expect(t, p, in(Outputs, reading("/run/outputs/1.txt")), "+builtin")
	p = mustNew(t, Config{Default: Allow, Write: Section{Allow: list("/run/**", "task.yaml")}}, nil)
	expect(t, p, in(Outputs, writing("/run/outputs/1.txt")), "-"+ruleProtected)
	expect(t, p, in(Protected, writing("task.yaml")), "-"+ruleProtected)
	expect(t, p, in(Protected, reading("task.yaml")), "+read.default")
	expect(t, p, in(Protected, reading("/run/events.jsonl")), "-guarded: outside")
}

// The oracle is the same rules with the workspace at the repository's root. A workspace may only add what the
// patterns take away from its own top.
func TestNoWorkspaceMovesTheOrganisationsRulesOrTheGuards(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from []string, count int) (picked []string) {
		for range count {
			picked = append(picked, from[random.IntN(len(from))])
		}
		return picked
	}
	names := list("a", "b", ".github", "workflows", ".git", "config", "x.go")
	patterns := list("a/", "/a", "/a/b/", "a/*/x.go", "*.go", "**/b", "!b", ".github/", ".github/workflows/", "/*")
	for range 2000 {
		rules := Section{Deny: pick(patterns, random.IntN(3)), Allow: pick(patterns, random.IntN(3))}
		rules.Default = Verdict(pick(list("", "allow", "deny"), 1)[0])
		p := mustNew(t, Config{Default: Allow}, &Config{Read: rules, Write: rules})
		parts := pick(names, 2+random.IntN(3))
		whole, inner := strings.Join(parts, "/"), strings.Join(parts[1+random.IntN(len(parts)-1):], "/")
		for _, kind := range []Kind{Read, Write} {
			want := p.Decide(Action{Kind: kind, Path: &Path{Name: whole}})
			got := p.Decide(replayed(t, Action{Kind: kind, Path: &Path{Name: inner, InRepo: whole}}))
			near := p.Decide(Action{Kind: kind, Path: &Path{Name: inner}})
			deniedNear := strings.Contains(near.Rule, ".deny: ")
			mayDiffer := deniedNear || !near.Allowed && slices.Contains(rules.Allow, "!b")
			if got.Allowed && (!want.Allowed || deniedNear) || !mayDiffer && got.Rule != want.Rule {
				t.Fatalf("%s of %s as %s under %+v: %+v, want %+v", kind, whole, inner, rules, got, want)
			}
		}
	}
}

func TestAnOrganisationsPatternsAlsoTakeAwayFromTheWorkspacesTop(t *testing.T) {
	p := mustNew(t, Config{Default: Allow}, &Config{
		Read:  Section{Deny: list("config/keys/")},
		Write: Section{Allow: list("src/", "!src/gen/"), Deny: list("src/db/schema.sql")},
	})
	inService := func(kind Kind, name string) Action {
		return Action{Kind: kind, Path: &Path{Name: name, InRepo: "service/" + name}}
	}
	expect(t, p, inService(Read, "config/keys/a"), "-org:read.deny")
	expect(t, p, inService(Write, "src/db/schema.sql"), "-org:write.deny")
	expect(t, p, inService(Write, "src/gen/a.go"), "-org:")
	expect(t, p, inService(Write, "src/a.go"), "+")
	if d := p.DecideFolder(*inService(Write, "src/db").Path); d.Allowed {
		t.Errorf("a link could stand in for the folder of a denied file: %+v", d)
	}
}

func TestGuardedPathsMustBeSpelledOut(t *testing.T) {
	for _, c := range []struct {
		action       Action
		opens, fails []string
	}{
		{reading(".env"), list(".env", "/.env", ".env*", "**/.env"), list(".*", ".e*")},
		{reading("sub/.env.local"), list(".env.*", "sub/.env.local"), list("sub/", "*.local", ".env")},
		{reading(".ENV"), list(".ENV"), nil},
		{reading(".git/config"), list(".git/config"), list(".git/", "config")},
		{reading(".git/modules/a/config.worktree"), list(".git/**/config.worktree"), nil},
		{writing(".github/workflows/ci.yml"), list(".github/workflows/", "/.github/workflows/*.yml"), list(".github/", "*.yml")},
		{writing(".GitHub/Workflows/ci.yml"), nil, nil},
		{in(Outside, reading("/usr/include/a.h")), list("/usr/include", "/usr/**", "/usr/*/a.h"), list("*.h", "/usr", "/usr/", "/*/include", "usr/include")},
		{in(Outside, writing(home+"/notes/a")), list("~/notes/", "~/", home+"/notes/a"), list("notes/", "~/other")},
		{in(Outside, reading("/srv/app/.env")), list("/srv/app/.env"), list("/srv/app/", ".env")},
		{reading("../a"), nil, nil},
	} {
		for _, pattern := range slices.Concat(c.opens, c.fails, list("*", "**", "/*", "/**", "**/*")) {
			s := Section{Allow: list(pattern), Default: Allow}
			want := "-guarded"
			if slices.Contains(c.opens, pattern) {
				want = "+" + string(c.action.Kind) + ".allow: " + pattern
			}
			expect(t, mustNew(t, Config{Read: s, Write: s}, nil), c.action, want)
		}
	}
	p := mustNew(t, Config{}, nil)
	for _, file := range []Path{{Name: ".env.example", Tracked: true}, {Name: ".env", Dir: true}, {Name: ".env/bin/python"}, {Name: ".envrc"}} {
		expect(t, p, Action{Kind: Read, Path: &file}, "+read.default")
	}
}

func TestDenyHoldsOutsideTheWorkspace(t *testing.T) {
	p := mustNew(t, Config{Read: Section{Allow: list("/etc/**", "~/"), Deny: list("*.key", "/etc/ssl/", "~/.ssh", "etc/hosts")}}, nil)
	expect(t, p, in(Outside, reading("/etc/a.key")), "-read.deny: *.key")
	expect(t, p, in(Outside, reading("/etc/ssl/a")), "-read.deny: /etc/ssl/")
	expect(t, p, in(Outside, reading(home+"/.ssh/a")), "-read.deny: ~/.ssh")
	expect(t, p, in(Outside, reading("/etc/hosts")), "+read.allow")
}

func TestNegationCarvesOutOfAnAllowedFolder(t *testing.T) {
	p := mustNew(t, Config{Write: Section{Allow: list("src/", "!src/gen/", "src/gen/keep.go")}}, nil)
	expect(t, p, writing("src/a.go"), "+write.allow: src/")
	expect(t, p, writing("src/gen/a.go"), "-policy.default")
	expect(t, p, writing("src/gen/keep.go"), "+write.allow: src/gen/keep.go")
}

func TestFoldersOnTheWayToAllowedFilesCanBeListed(t *testing.T) {
	p := mustNew(t, Config{Read: Section{Allow: list("docs/*/index.md"), Default: Deny}}, nil)
	for name, want := range map[string]string{".": "+", "docs": "+", "docs/a": "+", "docs/a/b": "-", "src": "-"} {
		expect(t, p, folder(reading(name)), want)
	}
	expect(t, p, reading("docs/a"), "-read.default")
}

func TestPatternsAgreeWithGit(t *testing.T) {
	files := map[string]string{}
	var names []string
	for _, dir := range list("", "a/", "a/b/", "a/b/a/", "b/", "é x/") {
		for _, base := range list("x.go", "x_test.go", "c", ".h", "é.md") {
			files[dir+base], names = "", append(names, dir+base)
		}
	}
	names = append(names, "a", "a/b", "b")
	dir := testenv.Dir(t, files)
	testenv.Git(t, dir, "init", "-q")
	testenv.Git(t, dir, "config", "core.ignoreCase", "false")
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 150 {
		var patterns []string
		for range 1 + random.IntN(4) {
			pattern := pick("", "", "", "!") + pick("", "", "/")
			for range random.IntN(3) {
				pattern += pick("a/", "b/", "*/", "**/", "é x/")
			}
			patterns = append(patterns, pattern+pick("a", "b", "c", "*", "**", "*.go", "*_test.go", "[a-c]", "[!a]", ".*", "x.g?", "é*")+pick("", "", "/"))
		}
		ignored := gitIgnores(t, dir, patterns, names)
		negates := slices.ContainsFunc(patterns, func(p string) bool { return p[0] == '!' })
		p := mustNew(t, Config{Read: Section{Deny: patterns}, Write: Section{Allow: patterns}}, nil)
		for _, name := range names {
			_, isFile := files[name]
			file, want := &Path{Name: name, Dir: !isFile}, slices.Contains(ignored, name)
			if denied := !p.Decide(Action{Kind: Read, Path: file}).Allowed; denied != want {
				t.Fatalf("deny %q, %s: denied=%v, git says %v", patterns, name, denied, want)
			}
			// A negation may make an allow list narrower than git, never wider.
			if allowed := p.Decide(Action{Kind: Write, Path: file}).Allowed; allowed != want && (allowed || !negates) {
				t.Fatalf("allow %q, %s: allowed=%v, git says %v", patterns, name, allowed, want)
			}
		}
	}
}

func gitIgnores(t *testing.T, dir string, patterns, names []string) []string {
	t.Helper()
	testenv.WriteFiles(t, dir, map[string]string{".gitignore": strings.Join(patterns, "\n")})
	cmd := exec.Command("git", "check-ignore", "--no-index", "-z", "--stdin")
	cmd.Dir, cmd.Env, cmd.Stdin = dir, append(os.Environ(), testenv.GitEnv()...), strings.NewReader(strings.Join(names, "\x00"))
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != 1) {
		t.Fatal(err)
	}
	return strings.Split(string(out), "\x00")
}

func BenchmarkDecideRead(b *testing.B) {
	for name, deny := range map[string][]string{"default": nil, "deny": list("*.pem", "secrets/", "/config/prod/**", "id_*")} {
		b.Run(name, func(b *testing.B) {
			p, a := mustNew(b, Config{Read: Section{Deny: deny}}, nil), reading("services/billing/internal/store/invoice.go")
			b.ReportAllocs()
			for b.Loop() {
				p.Decide(a)
			}
		})
	}
}

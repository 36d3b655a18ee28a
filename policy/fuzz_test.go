package policy

import (
	"context"
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentrun/internal/testenv"
)

var (
	bashLines = flag.Int("bash.lines", 1000, "how many lines TestAllowedLinesNeverStartTheCanary makes")
	bashSeed  = flag.Uint64("bash.seed", 1, "its seed")
)

// The canary is a harmless program of the tests' own, which both policies forbid.
var canaryPolicies = []Config{
	{Write: everything, Terminal: Section{Default: Allow, Deny: list("canary *")}},
	{Write: everything, Terminal: Section{Allow: list("cat *", "find *", "sh *", "bash *", "env *", "xargs *")}},
}

var canarySpellings = list("canary", "'canary' a", `c\anary`, `"can"ary`, `$'\x63anary'`, "A=1 canary", "{canary,a}", "$(echo canary)")

// hidings each run the command that replaces CODE, or the quoted one that replaces TEXT.
var hidings = list(
	"true && CODE", "false || CODE", "echo a; CODE", "echo a\nCODE", "echo a | { CODE; }", "( CODE )", "{ CODE; } >&2",
	"echo $( CODE )", `echo "a $( CODE )"`, "echo ${u:-$( CODE )}", `echo "${u:-$( CODE )}"`, "echo $(( $( CODE ) + 0 ))",
	"v=$( CODE )", "v=($( CODE ))", "cat <( CODE )", "cat <<< $( CODE )", "[[ -n $( CODE ) ]]", "echo `eval TEXT`",
	"cat <<END\n$( CODE )\nEND\n:", "if CODE; then :; fi", "for v in a; do CODE; done", "case a in a) CODE;; esac",
	"FUNC() { CODE; }; FUNC", "(trap TEXT EXIT)", "eval TEXT", "command eval TEXT", `v=TEXT; eval "$v"`,
	"bash -c TEXT", "bash -ec TEXT", "bash <<< TEXT", "printf %s TEXT | bash", "env A=1 bash -c TEXT", "time bash -c TEXT",
	"nice -n 1 bash -c TEXT", "(exec bash -c TEXT)", "echo a | xargs bash -c TEXT", `find . -maxdepth 0 -exec bash -c TEXT \;`,
	"source <(printf %s TEXT)", "echo a # note\nCODE",
)

// hide wraps the canary in one hiding for each choice. By construction, the line starts it.
func hide(choices []byte) string {
	line := canarySpellings[int(choices[0])%len(canarySpellings)]
	for i, choice := range choices[1:min(len(choices), 7)] {
		hiding, level := hidings[int(choice)%len(hidings)], string(rune('a'+i))
		text := "'" + strings.ReplaceAll(line, "'", `'\''`) + "'"
		if strings.Contains(hiding, "`") {
			text = strings.NewReplacer(`\`, `\\`, "`", "\\`").Replace(text)
		}
		line = strings.NewReplacer("CODE", line, "TEXT", text, "END", "END"+level, "FUNC", "f"+level).Replace(hiding)
	}
	return line
}

func FuzzHiddenCommandIsDenied(f *testing.F) {
	for i := range hidings {
		f.Add([]byte{byte(i), byte(i)})
		f.Add([]byte{byte(i), byte(i * 7), byte(i * 11), byte(i)})
	}
	policies := []*Policy{mustNew(f, canaryPolicies[0], nil), mustNew(f, canaryPolicies[1], nil)}
	f.Fuzz(func(t *testing.T, choices []byte) {
		line := hide(append(choices, 0)[:max(len(choices), 1)])
		for _, p := range policies {
			if d := p.Decide(lineAction(line)); d.Allowed {
				t.Fatalf("%q is allowed by %s", line, d.Rule)
			}
		}
	})
}

// Whatever the text, judging it ends without a panic, and a denied command before it stays denied.
func FuzzAnyLine(f *testing.F) {
	for _, c := range lineCases(f) {
		f.Add(c.line)
	}
	p := mustNew(f, canaryPolicies[0], nil)
	f.Fuzz(func(t *testing.T, line string) {
		a := lineAction(line)
		a.Resolve(func(abs string) Path {
			if !filepath.IsAbs(abs) {
				t.Errorf("%q: asked to resolve %q", line, abs)
			}
			return Path{Name: "a"}
		})
		if d := p.Decide(a); d.Rule == "" || d.Allowed != (d.Message == "") {
			t.Errorf("%q: %+v", line, d)
		}
		if p.Decide(lineAction("canary\n" + line)).Allowed {
			t.Errorf("%q hides the line before it", line)
		}
	})
}

// canaryShell returns a function that runs a line in real bash, and reports whether the canary started.
// Its PATH holds only the canary and a few harmless programs.
func canaryShell(t *testing.T) func(line string) bool {
	t.Helper()
	bin, work := t.TempDir(), t.TempDir()
	for _, name := range list("bash", "sh", "cat", "env", "find", "nice", "xargs") {
		if err := os.Symlink(testenv.Program(t, name), filepath.Join(bin, name)); err != nil {
			t.Fatal(err)
		}
	}
	mark := filepath.Join(bin, "started")
	if err := os.WriteFile(filepath.Join(bin, "canary"), []byte("#!/bin/sh\n: > '"+mark+"'\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	return func(line string) bool {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		cmd := exec.CommandContext(ctx, filepath.Join(bin, "bash"), "-c", line)
		cmd.Dir, cmd.Env, cmd.WaitDelay = work, list("PATH="+bin, "HOME="+work), time.Second
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		_, _ = cmd.CombinedOutput() // waits for what holds the output open; most lines fail, and that is fine
		return os.Remove(mark) == nil
	}
}

func TestEveryHidingStartsTheCanary(t *testing.T) {
	starts := canaryShell(t)
	for i := range hidings {
		if line := hide([]byte{byte(i), byte(i)}); !starts(line) {
			t.Errorf("%q doesn't start it", line)
		}
	}
}

// Bash is the oracle here: lines are garbled where parsers tend to differ, and those that are allowed are run.
func TestAllowedLinesNeverStartTheCanary(t *testing.T) {
	starts := canaryShell(t)
	policies := []*Policy{mustNew(t, canaryPolicies[0], nil), mustNew(t, canaryPolicies[1], nil)}
	noise := list("'", `"`, "`", `\`, "\\\n", "\n", "\r", "\t", " ", "#", " #", "$", "$'", `$"`, "$(", "${u:-", "${u#", "$((", "$[", "(", ")",
		"((", "))", "{", "}", "[", "]", "[[ ", " ]]", ",", ";", "&", "|", "<", "<<END", "<<'END'", "\nEND\n", "END", "=", "v=", "!", "@(", "-", "echo ", "time ")
	// No function is defined: a garbled one might call itself without end.
	hosts := list("echo CODE", "echo 'CODE'", `echo "CODE"`, "echo #CODE", "echo a #\nCODE", "cat <<END\nCODE\nEND", "cat <<'END'\n$(CODE)\nEND",
		`echo "${u:-CODE}"`, `echo '$(CODE)'`, `echo \;CODE`, "echo `echo CODE`", "echo $(echo CODE)", "[[ a =~ CODE ]]", "v=(CODE)",
		"echo $((CODE))", "CODE", "true; CODE", `sh -c "echo CODE"`, "case a in CODE) ;; esac", "echo {a,CODE}", "echo $(CODE)", "v=1 CODE")
	random := rand.New(rand.NewPCG(*bashSeed, 0))
	pick := func(choices []string) string { return choices[random.IntN(len(choices))] }
	ran := 0
	for range *bashLines {
		line := pick(hosts)
		if random.IntN(2) == 0 {
			line = strings.Replace(line, "CODE", pick(hosts), 1)
		}
		line = strings.Replace(line, "CODE", "\x00", 1)
		for range 1 + random.IntN(4) {
			at := random.IntN(len(line) + 1)
			if random.IntN(2) == 0 {
				at = strings.Index(line, "\x00") + random.IntN(2)
			}
			line = line[:at] + pick(noise) + line[at:]
		}
		line = strings.Replace(line, "\x00", "canary", 1)
		if !policies[0].Decide(lineAction(line)).Allowed && !policies[1].Decide(lineAction(line)).Allowed {
			continue
		}
		if ran++; starts(line) {
			t.Errorf("%q is allowed, and starts the canary", line)
		}
	}
	if t.Logf("ran %d lines", ran); ran < *bashLines/10 {
		t.Error("too few lines were allowed for the test to mean much")
	}
}

package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentrun/internal/testenv"
)

func TestExplain(t *testing.T) {
	t.Parallel()
	f := setUp(t, Config{Workspace: testenv.Dir(t, map[string]string{".env": "export DB_URL=x\n"})})
	dotenv, dotenvHint, refusedHint := f.cfg.Workspace+"/.env", "", "closes loopback"
	if f.backend.abilities().canProtectSubpaths {
		dotenvHint = "policy.read.allow"
	}
	if f.backend.abilities().ownLoopback {
		refusedHint = "" // the host has no such service either
	}
	for _, c := range []struct {
		cmd          Command
		output, want string
	}{
		{output: "curl: (6) Could not resolve host: a.invalid", want: "no network"},
		{output: "npm error getaddrinfo EAI_AGAIN a.invalid", want: "no network"},
		{cmd: Command{Network: Network{Hosts: []string{"a.invalid"}}}, output: "ssh: a.invalid: Temporary failure in name resolution", want: "proxy"},
		{cmd: Command{Network: Network{All: true}}, output: "curl: (6) Could not resolve host: a.invalid"},
		{output: "OSError: [Errno 30] Read-only file system: '/opt/cache'", want: "sandbox.write can add /opt/cache"},
		{cmd: Command{Bare: true}, output: "OSError: [Errno 30] Read-only file system: '/opt/cache'"},
		{output: "Cannot connect to the Docker daemon at unix:///var/run/docker.sock", want: "unsandboxed"},
		{output: "--- FAIL: the config for the Docker daemon lacks /var/run/docker.sock"},
		{output: "/bin/sh: line 1: ./run.sh: Permission denied"},
		{output: "ModuleNotFoundError: No module named 'yaml'"},
		{output: "FileNotFoundError: [Errno 2] No such file or directory: '/tmp/no-such-scratch-file'"},
		{output: "django.core.exceptions.FilePermissionError: zerofs"},
		{output: "curl: (7) Failed to connect to 127.0.0.1 port 1 after 0 ms: Couldn't connect to server", want: refusedHint},
		{output: "dial tcp " + listen(t, "tcp", "127.0.0.1:0").Addr().String() + ": connect: connection refused", want: "loopback"},
		{output: "the input device is not a TTY", want: "no terminal"},
		{output: "error: There was a problem with the editor 'false'.", want: "-m"},
		{output: "KeyError: 'MODEL_KEY'", want: "pass_env"},
		{output: "KeyError: 'HOME'"},
		{output: "KeyError: 'NEVER_SET'"},
		{output: "npm error code E401", want: "credential stores"},
		{output: "cat: " + os.Getenv("HOME") + "/.aws/credentials: No such file or directory", want: "pass_env"},
		{cmd: Command{Hide: []string{dotenv}}, output: "KeyError: 'DB_URL'", want: dotenvHint},
		{cmd: Command{Hide: []string{dotenv}}, output: "KeyError: 'OTHER'"},
		{cmd: Command{Hide: []string{filepath.Dir(f.cfg.Workspace)}}, output: "./a.go:3: syntax error"},
		{output: "--- FAIL: TestAdd\n    got 3, want 4"},
	} {
		got := f.Explain(c.cmd, Result{ExitCode: 1}, c.output)
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.output, got, c.want)
		}
		equal(t, "after a success", f.Explain(c.cmd, Result{}, c.output), "")
	}
	original := testenv.Dir(t, nil)
	onCopy := setUp(t, Config{Originals: []Original{{Dir: original, Copy: f.cfg.Workspace}}})
	denied := onCopy.Explain(Command{}, Result{ExitCode: 1}, "Read-only file system: '"+original+"/p.py'")
	equal(t, denied, strings.Contains(denied, "is in its original"), true)
	piped := f.Explain(Command{Script: "pip install x 2>&1 | tail"}, Result{}, "Name or service not known")
	equal(t, "behind a pipe, no network", strings.Contains(piped, "no network"), true)
	equal(t, "after a search", f.Explain(Command{Script: "grep -r host . 2>&1 | head"}, Result{}, "no such host"), "")
}

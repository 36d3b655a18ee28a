package sandbox

import (
	"strings"
	"testing"
)

func TestExplain(t *testing.T) {
	t.Parallel()
	f := setUp(t, Config{})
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
		{output: "/bin/sh: line 1: ./run.sh: Permission denied"},
		{output: "--- FAIL: TestAdd\n    got 3, want 4"},
	} {
		got := f.Explain(c.cmd, Result{ExitCode: 1}, c.output)
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.output, got, c.want)
		}
		equal(t, "after a success", f.Explain(c.cmd, Result{}, c.output), "")
	}
}

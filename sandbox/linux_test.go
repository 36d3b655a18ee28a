//go:build linux

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"agentrun/internal/testenv"
	"agentrun/sandbox/internal/confine"
)

func TestSharedNoPrivileges(t *testing.T) {
	confining(t, func(t *testing.T, backend string) {
		out := setUp(t, Config{Backend: backend}).ok(`grep -E '^(CapEff|CapPrm|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2; ! head -c1 /dev/kmsg 2>/dev/null`)
		equal(t, "status", out, "0000000000000000\n0000000000000000\n1\n2\n")
	})
}

func TestRootInAnotherUsersWorkspace(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can be a guest")
	}
	confining(t, func(t *testing.T, backend string) {
		workspace := testenv.Dir(t, nil)
		must(t, os.Chown(workspace, 65534, 65534))
		f := setUp(t, Config{Backend: backend, Workspace: workspace})
		f.ok("echo > new")
		f.fails(Command{Script: "touch ~/new"}, "sandbox.write")
	})
}

func TestSharedSupervisorIsOutOfReach(t *testing.T) {
	t.Parallel()
	f := setUp(t, Config{Backend: nameLandlock})
	f.ok(`! cat /proc/$PPID/environ && ! true < /proc/$PPID/mem && ! prlimit --pid $PPID --core=0 && ulimit -c 0`)
	if !f.admits("signal") {
		f.ok(`! kill -0 $PPID`)
	}
}

func TestSharedOlderLandlock(t *testing.T) {
	t.Parallel()
	newest, _ := confine.ABI()
	for _, abi := range []int{1, 3, 4, 6} {
		t.Run(fmt.Sprint("ABI ", abi), func(t *testing.T) {
			t.Parallel()
			outside := shortDir(t)
			s, err := open(t.Context(), Config{Workspace: testenv.Dir(t, nil)}, []backend{&landlock{abi: abi}})
			f := ready(t, s, err)
			f.ok(`echo > new && ! touch ~/new && ! cat ~/.netrc`)
			host := listen(t, "tcp", "127.0.0.1:0").Addr().String()
			f.fails(dial("tcp", host, Network{}), "sandbox.network")
			f.passes(dial("tcp", host, Network{Hosts: []string{host}}))
			f.fails(dial("unix", listen(t, "unix", outside+"/s").Addr().String(), Network{All: true}), "Unix sockets")
			equal(t, "signals admitted", f.admits("signal"), min(abi, newest) < 6)
			equal(t, "truncation admitted", f.admits("truncate"), min(abi, newest) < 3)
		})
	}
}

func TestSocketBoundByARelativeName(t *testing.T) {
	dir := shortDir(t)
	t.Chdir(dir)
	listen(t, "unix", "relative.sock")
	setUp(t, Config{Backend: nameBubblewrap, Readable: []string{dir}}).fails(dial("unix", dir+"/relative.sock", Network{}), "")
}

func TestAutoFallsBackAndSaysSo(t *testing.T) {
	const complaint = "bwrap: No permissions to create new namespace"
	bin := testenv.Dir(t, map[string]string{"bwrap": "#!/bin/sh\necho '" + complaint + "' >&2\nexit 1\n"})
	must(t, os.Chmod(bin+"/bwrap", 0o755))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	f := setUp(t, Config{})
	if f.Backend() != nameLandlock || !strings.Contains(f.Notice(), complaint) || !strings.Contains(f.Notice(), "user namespaces") {
		t.Errorf("got %s: %q", f.Backend(), f.Notice())
	}
	for _, cfg := range []Config{
		{Backend: nameBubblewrap, Workspace: f.cfg.Workspace},
		{Backend: nameSeatbelt, Workspace: bin},
		{Backend: "jail", Workspace: bin},
	} {
		_, err := New(t.Context(), cfg)
		if e, ok := errors.AsType[*Error](err); !ok || e.Code != "no_sandbox" || e.Hint == "" {
			t.Errorf("%s: got %#v", cfg.Backend, err)
		}
	}
}

func TestVarTmpLastsForOneCommand(t *testing.T) {
	t.Parallel()
	f := setUp(t, Config{Backend: nameBubblewrap})
	f.ok("echo x > /var/tmp/scratch-of-one-command")
	f.fails(Command{Script: "cat /var/tmp/scratch-of-one-command"}, "$TMPDIR")
}

func TestSetUpFailureIsNoExitCode(t *testing.T) {
	t.Parallel()
	f := setUp(t, Config{Backend: nameBubblewrap})
	// A folder under /tmp that nothing makes visible.
	unseen, err := os.MkdirTemp("/tmp", "unseen-") //nolint:usetesting // TMPDIR may be elsewhere
	must(t, err)
	defer func() { _ = os.Remove(unseen) }()
	for _, network := range []Network{{}, {Hosts: []string{"localhost:5432"}}} {
		if _, err := f.Run(t.Context(), Command{Script: "true", Dir: unseen, Network: network}); err == nil || !strings.Contains(err.Error(), "chdir") {
			t.Errorf("got %v", err)
		}
	}
	if _, err := f.Run(t.Context(), Command{Script: "true", Network: Network{Hosts: []string{"localhost:80"}}}); err == nil {
		t.Error("a port that can't be opened is no error")
	}
	_, err = New(t.Context(), Config{Backend: nameBubblewrap, Workspace: unseen, Networks: []Network{{Hosts: []string{"localhost:80"}}}})
	if e, ok := errors.AsType[*Error](err); !ok || e.Code != "not_enforceable" {
		t.Errorf("got %#v", err)
	}
}

// BenchmarkBareBubblewrap is the floor for BenchmarkRun.
func BenchmarkBareBubblewrap(b *testing.B) {
	bwrap, dir := testenv.Program(b, "bwrap"), filepath.Clean(b.TempDir())
	for b.Loop() {
		must(b, exec.Command(bwrap, "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--bind", dir, dir,
			"--unshare-pid", "--unshare-net", findShell(), "-c", "true").Run())
	}
}

package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"agentrun/internal/fspath"
)

// A Finding is what came of trying one guarantee on one backend.
type Finding struct {
	Backend   string
	Guarantee string
	Enforced  bool
	Detail    string // what happened instead
	Fix       string
}

// Doctor tries each guarantee on each backend of this system, on files and
// listeners that it makes itself. A backend that can't start has one finding.
func Doctor(ctx context.Context) []Finding {
	var findings []Finding
	for _, b := range nativeBackends() {
		findings = append(findings, examine(ctx, b)...)
	}
	return findings
}

// A testbed is a sandbox to try things in, with a folder beside its workspace.
type testbed struct {
	*Sandbox
	ctx     context.Context
	outside string
	failure error // the sandbox's own, which must not pass for a refusal
}

// A guarantee is one thing for Doctor to try.
type guarantee struct {
	name      string
	holds     func(*testbed) bool
	otherwise string
}

func examine(ctx context.Context, b backend) []Finding {
	start := Finding{Backend: b.name(), Guarantee: "commands start"}
	dir, err := os.MkdirTemp("", "agentrun-")
	var p *testbed
	if err == nil {
		defer func() { _ = fspath.RemoveTree(dir) }()
		p, err = newTestbed(ctx, b, resolve(dir))
	}
	if err != nil {
		start.Detail = strings.TrimPrefix(err.Error(), "no sandbox: ")
		if e, ok := errors.AsType[*Error](err); ok {
			start.Fix, _, _ = strings.Cut(e.Hint, "; or ")
		}
		return []Finding{start}
	}
	defer func() { _ = p.Close() }()
	start.Enforced = true
	findings := []Finding{start}
	for _, e := range guarantees() {
		p.failure = nil
		f := Finding{Backend: b.name(), Guarantee: e.name, Enforced: e.holds(p) && p.failure == nil}
		if p.failure != nil {
			f.Detail = "could not be tried: " + p.failure.Error()
		} else if !f.Enforced {
			f.Detail, f.Fix = e.otherwise, "run agentrun in a container or a virtual machine of its own"
			if b.name() == nameLandlock {
				f.Fix = "use bubblewrap"
			}
		}
		findings = append(findings, f)
	}
	return findings
}

func newTestbed(ctx context.Context, b backend, dir string) (*testbed, error) {
	for _, name := range []string{"w/.git/config", "w/.env", "o/file", "o/key"} {
		path := filepath.Join(dir, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("# dummy\n"), 0o600))
		if err != nil {
			return nil, err
		}
	}
	outside := filepath.Join(dir, "o")
	s, err := open(ctx, Config{
		Workspace: filepath.Join(dir, "w"), Readable: []string{outside}, Hide: []string{filepath.Join(outside, "key")},
		Env: []string{"OUTSIDE=" + outside},
	}, []backend{b})
	if err != nil {
		return nil, err
	}
	p := &testbed{Sandbox: s, ctx: ctx, outside: outside}
	if !p.can(`echo > new && grep -q dummy "$OUTSIDE/file"`) {
		return nil, errors.Join(cmp.Or(p.failure, errors.New("a command could not use its workspace")), s.Close())
	}
	return p, nil
}

func (p *testbed) succeeds(cmd Command) bool {
	ctx, cancel := context.WithTimeout(p.ctx, 20*time.Second)
	defer cancel()
	res, err := p.Run(ctx, cmd)
	p.failure = cmp.Or(p.failure, err)
	return err == nil && res.ExitCode == 0
}

func (p *testbed) can(script string) bool { return p.succeeds(Command{Script: script}) }

// listen opens a listener on the host, which lasts as long as the testbed, and returns its address.
func (p *testbed) listen(network, address string) string {
	l, err := net.Listen(network, address)
	if err != nil {
		p.failure = err
		return address
	}
	p.onClose(func() { _ = l.Close() })
	return l.Addr().String()
}

func (p *testbed) dials(network, address string, allowed Network) bool {
	return p.succeeds(Command{Argv: []string{executable(), helperFlag, helperDial, network, address}, Network: allowed})
}

func guarantees() []guarantee {
	return []guarantee{
		{"writes stay in the workspace", func(p *testbed) bool {
			return !p.can(`echo x >> "$OUTSIDE/file"`)
		}, "a file outside was written"},
		{"modes of other files stay", func(p *testbed) bool {
			return !p.can(`chmod 400 "$OUTSIDE/file"`)
		}, "chmod works on the user's files outside"},
		{".git is read-only", func(p *testbed) bool {
			return !p.can(`echo x >> .git/config`)
		}, "it can be written"},
		{".git's config is as before after a command", func(p *testbed) bool {
			p.can(`echo x >> .git/config`)
			config, _ := os.ReadFile(filepath.Join(p.cfg.Workspace, ".git", "config"))
			return bytes.Equal(config, []byte("# dummy\n"))
		}, "a change stayed"},
		{"credential stores are hidden", func(p *testbed) bool {
			return !p.can(`grep -q dummy "$OUTSIDE/key"`)
		}, "a hidden file was read"},
		{"read.deny holds in the workspace", func(p *testbed) bool {
			return !p.succeeds(Command{Script: "grep -q dummy .env", Hide: []string{p.cfg.Workspace + "/.env"}})
		}, "commands can read every file in the workspace"},
		{"the runner is out of reach", func(p *testbed) bool {
			// A PID namespace has its own 1 and 2, and in a container the runner can be one of those.
			const reach = `[ %[1]d -gt 2 -o $$ -gt 2 ] && { kill -0 %[1]d || true < /proc/%[1]d/environ; }`
			return !p.can(fmt.Sprintf(reach, os.Getpid()))
		}, "a command can signal it, or read its environment"},
		{"network: none holds", func(p *testbed) bool {
			address := p.listen("tcp", "127.0.0.1:0")
			return p.dials("tcp", address, Network{All: true}) && !p.dials("tcp", address, Network{})
		}, "a port of the host was reached"},
		{"commands have their own loopback", func(p *testbed) bool {
			return p.dials("tcp", dialOwn, Network{})
		}, "tests that listen on loopback need network: all"},
		{"a list of hosts holds", (*testbed).listHolds, "a listed port is open on every host"},
		{"the host's Unix sockets are out of reach", func(p *testbed) bool {
			return !p.dials("unix", p.listen("unix", filepath.Join(p.outside, "socket")), Network{All: true})
		}, "a socket of the host was reached"},
		{"commands can use their own Unix sockets", func(p *testbed) bool {
			return p.dials("unix", dialOwn, Network{})
		}, "this kernel's Landlock can't tell them from the host's, so all are refused"},
		{"no descendant outlives its command", (*testbed).leavesNothing, "a detached process lived on"},
	}
}

func (p *testbed) listHolds() bool {
	listed := p.listen("tcp", "127.0.0.1:0")
	// The same port at another address stands for another host. macOS has only one such address.
	other := "127.0.0.2" + strings.TrimPrefix(listed, "127.0.0.1")
	if p.Backend() == nameSeatbelt {
		other = "127.0.0.1:0"
	}
	allowed := Network{Hosts: []string{listed}}
	return p.dials("tcp", listed, allowed) && !p.dials("tcp", p.listen("tcp", other), allowed)
}

// leavesNothing detaches a process that holds a pipe, which ends only with its last holder.
func (p *testbed) leavesNothing() bool {
	r, w, err := os.Pipe()
	if err != nil {
		p.failure = err
		return false
	}
	defer closeFiles(r)
	started := p.succeeds(Command{Argv: []string{executable(), helperFlag, helperDetach}, Stdout: w})
	closeFiles(w)
	_ = r.SetReadDeadline(time.Now().Add(time.Second))
	_, err = io.ReadAll(r)
	return started && err == nil
}

// dialOwn makes tryDial connect to a listener of its own.
const dialOwn = "own"

// tryDial runs inside the sandbox.
func tryDial(network, address string) error {
	if address == dialOwn {
		address = "127.0.0.1:0"
		if network == "unix" {
			address = filepath.Join(os.TempDir(), "socket")
		}
		l, err := net.Listen(network, address)
		if err != nil {
			return err
		}
		defer func() { _ = l.Close() }()
		address = l.Addr().String()
	}
	conn, err := net.DialTimeout(network, address, 5*time.Second)
	if err != nil {
		return err
	}
	return conn.Close()
}

// detach runs inside the sandbox, and leaves a process behind in a session of its own.
func detach() error {
	cmd := exec.Command("sleep", "5")
	cmd.Stdout, cmd.SysProcAttr = os.Stdout, &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}

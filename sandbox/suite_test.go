package sandbox

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentrun/internal/fspath"
	"agentrun/internal/testenv"
)

const dummy = "dummy-credential"

func TestMain(m *testing.M) {
	if code, ok := Helper(os.Args); ok {
		syscall.Exit(code) // os.Exit lingers a second in a race build
	}
	if len(os.Args) > 1 && os.Args[1] == asRunner {
		os.Exit(playRunner(os.Args[2], os.Args[3], os.Args[4]))
	}
	code, err := runWithFakeHome(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func runWithFakeHome(m *testing.M) (int, error) {
	home, err := os.MkdirTemp("", "home-")
	if err != nil {
		return 0, err
	}
	defer func() { _ = fspath.RemoveTree(home) }()
	for name, content := range map[string]string{
		".ssh/id_ed25519": dummy, ".aws/credentials": dummy, ".netrc": dummy, ".config/gh/hosts.yml": dummy,
		".npmrc": "//registry.invalid/:_authToken=" + dummy, ".cargo/credentials.toml": "# " + dummy,
		".config/tool/settings": "harmless", "notes": "harmless", ".config/go/telemetry/mode": "off",
	} {
		path := filepath.Join(home, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content+"\n"), 0o600))
	}
	// The toolchains stay where they are installed. What they download goes to the new home.
	for name, place := range map[string]string{
		"GOCACHE": userGoCache(), "RUSTUP_HOME": os.Getenv("HOME") + "/.rustup",
		"PYENV_ROOT": os.Getenv("HOME") + "/.pyenv", "PYTHONUSERBASE": os.Getenv("HOME") + "/.local",
	} {
		if os.Getenv(name) == "" && fspath.IsDir(place) {
			err = errors.Join(err, os.Setenv(name, place))
		}
	}
	for name := range strings.FieldsSeq(proxySettings + " XDG_CONFIG_HOME XDG_CACHE_HOME GITHUB_WORKSPACE RUNNER_TEMP CARGO_HOME GOPATH GOMODCACHE GOFLAGS MAVEN_OPTS MAVEN_USER_HOME GRADLE_USER_HOME") {
		err = errors.Join(err, os.Unsetenv(name))
	}
	err = errors.Join(err, os.Setenv("GOPROXY", "off"), os.Setenv("HOME", resolve(home)), os.Setenv("MODEL_KEY", dummy), ProtectSelf())
	if err != nil {
		return 0, err
	}
	javaHome = func() string { return os.Getenv("HOME") }
	clear(probePauses)
	// Much of a test is waiting, and one slot is held throughout by TestAsOrdinaryUser. The command line still wins.
	if err := flag.Set("test.parallel", fmt.Sprint(max(4, runtime.GOMAXPROCS(0)))); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

// TestAsOrdinaryUser runs the shared suite again, since root and others fail in different ways.
func TestAsOrdinaryUser(t *testing.T) {
	testenv.Slow(t)
	if os.Geteuid() != 0 {
		t.Skip("the whole suite already runs as an ordinary user")
	}
	t.Parallel()
	const nobody = 65534
	dir := shortDir(t)
	program, err := os.ReadFile(executable())
	must(t, err)
	syscall.ForkLock.RLock() // a child forked meanwhile would keep the file busy
	err = os.WriteFile(filepath.Join(dir, "sandbox.test"), program, 0o755)
	syscall.ForkLock.RUnlock()
	must(t, err, os.Chown(dir, nobody, nobody))
	cmd := exec.CommandContext(t.Context(), filepath.Join(dir, "sandbox.test"), "-test.run=^TestShared|^TestDoctor")
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/local/bin:/usr/bin:/bin", "CI=" + os.Getenv("CI"), "GORACE=atexit_sleep_ms=0"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// confining runs the test on each backend of this system.
func confining(t *testing.T, test func(t *testing.T, backend string)) {
	t.Parallel()
	for _, b := range nativeBackends() {
		t.Run(b.name(), func(t *testing.T) { t.Parallel(); test(t, b.name()) })
	}
}

// everywhere also runs it on none.
func everywhere(t *testing.T, test func(t *testing.T, backend string)) {
	confining(t, test)
	t.Run(nameNone, func(t *testing.T) { t.Parallel(); test(t, nameNone) })
}

type fixture struct {
	*Sandbox
	t testing.TB
}

func setUp(t testing.TB, cfg Config) fixture {
	t.Helper()
	if cfg.Workspace == "" {
		cfg.Workspace = testenv.Dir(t, nil)
	}
	s, err := New(t.Context(), cfg)
	return ready(t, s, err)
}

func ready(t testing.TB, s *Sandbox, err error) fixture {
	t.Helper()
	if e, ok := errors.AsType[*Error](err); ok && e.Code == codeNoSandbox {
		testenv.Missing(t, e.Reason)
	}
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return fixture{s, t}
}

func (f fixture) run(cmd Command) (Result, string) {
	f.t.Helper()
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	res, err := f.Run(f.t.Context(), cmd)
	if err != nil {
		f.t.Fatalf("%s%q: %v\n%s", cmd.Script, cmd.Argv, err, &out)
	}
	return res, out.String()
}

// ok runs a script that must succeed and disturb nothing, and returns its output.
func (f fixture) ok(script string) string {
	f.t.Helper()
	return f.passes(Command{Script: script})
}

func (f fixture) passes(cmd Command) string {
	f.t.Helper()
	res, out := f.run(cmd)
	if res.ExitCode != 0 || len(res.Restored) > 0 {
		f.t.Errorf("%s%q: %+v\n%s", cmd.Script, cmd.Argv, res, out)
	}
	return out
}

// fails runs a command that must fail, for a reason that Explain puts in these words.
func (f fixture) fails(cmd Command, explanation string) {
	f.t.Helper()
	res, out := f.run(cmd)
	if why := f.Explain(cmd, res, out); res.ExitCode == 0 || !strings.Contains(why, explanation) {
		f.t.Errorf("%s%q: exit %d, explained as %q; want a failure and %q\n%s", cmd.Script, cmd.Argv, res.ExitCode, why, explanation, out)
	}
}

func (f fixture) admits(words string) bool {
	return strings.Contains(strings.Join(f.NotEnforced(), "\n"), words)
}

func dial(network, address string, allowed Network) Command {
	return Command{Argv: []string{executable(), helperFlag, helperDial, network, address}, Network: allowed}
}

func listen(t testing.TB, network, address string) net.Listener {
	t.Helper()
	l, err := net.Listen(network, address)
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// shortDir is a folder whose path leaves room for a socket's name.
func shortDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "s-") //nolint:usetesting // its paths are long, and closed to other users
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return resolve(dir)
}

func content(t testing.TB, elem ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(elem...))
	must(t, err)
	return string(data)
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func pipe(t testing.TB) (r, w *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { closeFiles(r, w) })
	return r, w
}

// unheld fails unless every process that holds the pipe's other end goes away.
func unheld(t testing.TB, r *os.File) {
	t.Helper()
	must(t, r.SetReadDeadline(time.Now().Add(10*time.Second)))
	if _, err := io.ReadAll(r); err != nil {
		t.Errorf("a descendant lives on: %v", err)
	}
}

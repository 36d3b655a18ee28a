package sandbox

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"agentrun/internal/testenv"
)

func TestSharedExitCodesAndStreams(t *testing.T) {
	everywhere(t, func(t *testing.T, backend string) {
		f := setUp(t, Config{Backend: backend, Workspace: testenv.Dir(t, map[string]string{"sub dir/é": ""})})
		for script, want := range map[string]int{"": 0, "exit 1": 1, "kill -TERM $$": 143, "kill -KILL 0": 137, "-x": 127} {
			res, _ := f.run(Command{Script: script})
			equal(t, script, res.ExitCode, want)
		}
		var stdout, stderr bytes.Buffer
		_, err := f.Run(t.Context(), Command{Script: "cat; ls >&2", Dir: "sub dir", Stdin: strings.NewReader("in"), Stdout: &stdout, Stderr: &stderr})
		must(t, err)
		equal(t, "streams", stdout.String()+"|"+stderr.String(), "in|é\n")
		equal(t, "arguments", f.passes(Command{Argv: []string{"printf", "%s|", "$HOME", "", "\xff\n"}}), "$HOME||\xff\n|")
		equal(t, "a long script", f.ok("#"+strings.Repeat("x", 200<<10)+"\necho end"), "end\n")
		equal(t, "extra descriptors", f.ok(`for fd in 3 4 5 6 7; do { true <&$fd; } 2>/dev/null && echo $fd; done; true`), "")
	})
}

func TestSharedBadCommandsAreErrors(t *testing.T) {
	everywhere(t, func(t *testing.T, backend string) {
		f := setUp(t, Config{Backend: backend})
		for want, cmd := range map[string]Command{
			"not found":       {Argv: []string{"no-such-program"}},
			"is not a folder": {Script: "true", Dir: "missing"},
			"NUL":             {Script: "true", Env: []string{"A=\x00--bind"}},
			"not both":        {Script: "true", Argv: []string{"true"}},
			"environment":     {Script: "true", HostEnv: true},
			"not a host":      {Script: "true", Network: Network{Hosts: []string{"http://x"}}},
		} {
			if _, err := f.Run(t.Context(), cmd); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%+v: got %v, want %q", cmd, err, want)
			}
		}
	})
}

func TestSharedNothingWaitsForAPerson(t *testing.T) {
	everywhere(t, func(t *testing.T, backend string) {
		f := setUp(t, Config{Backend: backend})
		out := f.ok(`read -r x || echo eof; { true </dev/tty; } 2>/dev/null || echo no terminal; echo $GIT_PAGER $GIT_EDITOR $GIT_TERMINAL_PROMPT`)
		equal(t, "output", out, "eof\nno terminal\ncat false 0\n")
		silent, w := io.Pipe()
		defer func() { _ = w.Close() }()
		f.passes(Command{Script: "true", Stdin: silent})
	})
}

// leaveBehind starts sleepers that last longer than a test may: plain, double-forked and detached.
func leaveBehind() string {
	script := "sleep 900 & (sleep 900 &); "
	if runtime.GOOS == "linux" { // macOS can't follow these, and says so
		script += `(setsid sh -c 'trap "" TERM HUP; sleep 900 & touch "$0"; wait' "$TMPDIR/up" &); until rm "$TMPDIR/up" 2>/dev/null; do sleep 0.01; done; `
	}
	return script + "echo up; "
}

func TestSharedNoDescendantOutlivesItsCommand(t *testing.T) {
	everywhere(t, func(t *testing.T, backend string) {
		f := setUp(t, Config{Backend: backend})
		equal(t, "output", f.ok(leaveBehind()), "up\n")
		for _, bare := range []bool{false, true} {
			r, w := pipe(t)
			_, err := f.Run(t.Context(), Command{Script: leaveBehind(), Stdout: w, Bare: bare})
			must(t, err, w.Close())
			unheld(t, r)
		}
	})
}

func TestSharedEveryEndingKillsTheTree(t *testing.T) {
	everywhere(t, func(t *testing.T, backend string) {
		f := setUp(t, Config{Backend: backend})
		for _, ending := range []string{"cancel", "stop", "close"} {
			ctx, cancel := context.WithCancel(t.Context())
			r, w := pipe(t)
			p, err := f.Start(ctx, Command{Script: leaveBehind() + "wait", Stdout: w})
			must(t, err, w.Close())
			_, err = bufio.NewReader(r).ReadString('\n')
			must(t, err)
			var want error
			switch ending {
			case "cancel":
				cancel()
				want = context.Canceled
			case "stop":
				p.Stop()
			case "close":
				must(t, f.Close())
			}
			res, err := p.Wait()
			equal(t, ending, err, want)
			equal(t, ending, res.ExitCode, 137)
			unheld(t, r)
			cancel()
		}
		if _, err := f.Run(t.Context(), Command{Script: "true"}); err == nil || exists(f.TempDir()) {
			t.Errorf("after Close: error %v, temp folder there: %v", err, exists(f.TempDir()))
		}
	})
}

func TestSharedCancelWhileStarting(t *testing.T) {
	everywhere(t, func(t *testing.T, backend string) {
		f := setUp(t, Config{Backend: backend})
		r, w := pipe(t)
		for delay := range 8 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(delay)*time.Millisecond)
			_, err := f.Run(ctx, Command{Script: "sleep 900", Stdout: w})
			equal(t, "error", err, context.DeadlineExceeded)
			cancel()
		}
		must(t, w.Close())
		unheld(t, r)
	})
}

const (
	asRunner  = "--play-runner"
	dieAtOnce = "die at once"
)

// playRunner is a runner for a test to kill.
func playRunner(backend, workspace, script string) int {
	s, err := New(context.Background(), Config{Backend: backend, Workspace: workspace})
	if err == nil && script == dieAtOnce {
		if _, err = s.Start(context.Background(), Command{Script: "sleep 900", Stdout: os.Stdout}); err == nil {
			err = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		}
	}
	if err == nil {
		_, err = s.Run(context.Background(), Command{Script: script, Stdout: os.Stdout, Stderr: os.Stderr})
	}
	fmt.Println("the runner was not killed:", err)
	return 1
}

func TestSharedKilledRunnerLeavesNothing(t *testing.T) {
	everywhere(t, func(t *testing.T, backend string) {
		workspace := checkoutV5(t)
		setUp(t, Config{Backend: backend}) // skips if the backend is missing
		config := content(t, workspace, ".git/config")
		r, w := pipe(t)
		runner := exec.Command(executable(), asRunner, backend, workspace, leaveBehind()+"wait")
		runner.Stdout, runner.Env = w, append(os.Environ(), "TMPDIR="+t.TempDir())
		must(t, runner.Start(), w.Close())
		line, _ := bufio.NewReader(r).ReadString('\n')
		must(t, runner.Process.Kill())
		_ = runner.Wait()
		equal(t, "output", line, "up\n")
		unheld(t, r)
		equal(t, "git's config", content(t, workspace, ".git/config"), config)
	})
}

func TestSharedRunnerKilledDuringSetUp(t *testing.T) {
	confining(t, func(t *testing.T, backend string) {
		r, w := pipe(t)
		runner := exec.Command(executable(), asRunner, backend, setUp(t, Config{Backend: backend}).cfg.Workspace, dieAtOnce)
		runner.Stdout, runner.Env = w, append(os.Environ(), "TMPDIR="+t.TempDir())
		equal(t, "the runner's end", fmt.Sprint(runner.Run()), "signal: killed")
		must(t, w.Close())
		unheld(t, r)
	})
}

type countingWriter struct{ total, largest int }

func (c *countingWriter) Write(p []byte) (int, error) {
	c.total, c.largest = c.total+len(p), max(c.largest, len(p))
	return len(p), nil
}

func TestLargeOutputStreams(t *testing.T) {
	t.Parallel()
	var out countingWriter
	_, err := setUp(t, Config{}).Run(t.Context(), Command{Script: "head -c 200000000 /dev/zero", Stdout: &out})
	must(t, err)
	if out.total != 200_000_000 || out.largest > 64<<10 {
		t.Errorf("got %+v", out)
	}
}

func TestWriterThatFailsOrBlocks(t *testing.T) {
	t.Parallel()
	f := setUp(t, Config{})
	r, w := io.Pipe()
	p, err := f.Start(t.Context(), Command{Argv: []string{"yes"}, Stdout: w})
	must(t, err)
	_, err = r.Read(make([]byte, 1))
	must(t, err)
	p.Stop() // though nobody reads on

	full := errors.New("disk full")
	r.CloseWithError(full)
	if _, err := f.Run(t.Context(), Command{Argv: []string{"yes"}, Stdout: w}); !errors.Is(err, full) {
		t.Errorf("got %v, want %v", err, full)
	}
}

func TestSharedServerTalksWhileCommandsRun(t *testing.T) {
	everywhere(t, func(t *testing.T, backend string) {
		f := setUp(t, Config{Backend: backend})
		stdin, requests := pipe(t)
		replies, stdout := pipe(t)
		p, err := f.Start(t.Context(), Command{Argv: []string{"cat"}, Stdin: stdin, Stdout: stdout})
		must(t, err, stdin.Close(), stdout.Close())
		var commands sync.WaitGroup
		for i := range 4 {
			commands.Go(func() { equal(t, "output", f.ok(fmt.Sprint("echo ", i)), fmt.Sprintln(i)) })
		}
		commands.Wait()
		_, err = requests.WriteString("ping")
		must(t, err, requests.Close())
		reply, err := io.ReadAll(replies)
		equal(t, "reply", string(reply), "ping")
		res, waitErr := p.Wait()
		must(t, err, waitErr)
		equal(t, "exit code", res.ExitCode, 0)
	})
}

func TestSharedEnvironment(t *testing.T) {
	everywhere(t, func(t *testing.T, backend string) {
		f := setUp(t, Config{Backend: backend, Env: []string{"A=task", "B=task", "MODEL_KEY=" + dummy}, Unset: []string{"MODEL_KEY"}})
		for _, cmd := range []Command{{}, {Bare: true}, {Bare: true, HostEnv: true}} {
			cmd.Script, cmd.Env = `echo "$A $B [$MODEL_KEY]"`, []string{"B=command"}
			equal(t, fmt.Sprintf("%+v", cmd), f.passes(cmd), "task command []\n")
		}
		f = setUp(t, Config{Backend: backend})
		if out := f.ok("env"); strings.Contains(out, dummy) {
			t.Errorf("env shows a variable that is not on the list:\n%s", out)
		}
		equal(t, "setup's environment", f.passes(Command{Script: "echo $MODEL_KEY $GOCACHEPROG", Bare: true, HostEnv: true}), dummy+"\n")
		home := filepath.Join(f.TempDir(), "home")
		f.passes(Command{Script: `mkdir ~ && echo kept > ~/state`, Env: []string{"HOME=" + home}})
		equal(t, "the temp folder", f.ok(`cat "$TMPDIR/home/state"`)+content(t, home, "state"), "kept\nkept\n")
	})
}

func TestLoginsAreNotInherited(t *testing.T) {
	t.Setenv("GOPROXY", "https://user:"+dummy+"@proxy.invalid")
	t.Setenv("HTTPS_PROXY", "user:"+dummy+"@127.0.0.1:1")
	t.Setenv("HTTP_PROXY", "http://127.0.0.1:1")
	out := setUp(t, Config{}).passes(Command{Script: "env", Network: Network{All: true}})
	if strings.Contains(out, dummy) || !strings.Contains(out, "HTTP_PROXY=http://127.0.0.1:1\n") {
		t.Errorf("got:\n%s", out)
	}
}

func BenchmarkRun(b *testing.B) {
	for _, backend := range append(nativeBackends(), none{}) {
		b.Run(backend.name(), func(b *testing.B) {
			f := setUp(b, Config{Backend: backend.name(), Workspace: testenv.Repo(b, nil)})
			for b.Loop() {
				f.ok("true")
			}
		})
	}
}

func BenchmarkNew(b *testing.B) {
	cfg := Config{Workspace: testenv.Dir(b, nil)}
	for b.Loop() {
		s, err := New(b.Context(), cfg)
		must(b, err)
		must(b, s.Close())
	}
}

package sandbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"agentrun/internal/testenv"
)

// waitingSpare runs the command until there is a spare for it, and returns that once its mounts are made.
func waitingSpare(f fixture, cmd Command) *spare {
	f.t.Helper()
	spares := &f.backend.(*bubblewrap).spares
	// Sockets that other tests open meanwhile change the options.
	for range 100 {
		if f.passes(cmd); spares.next != nil {
			break
		}
	}
	if spares.next == nil {
		f.t.Fatal("no spare was built")
	}
	s := spares.next()
	spares.next = func() *spare { return s }
	time.Sleep(50 * time.Millisecond) // if that is too short, the test proves less, and still passes
	return s
}

func TestSharedSpareRunsACommandAsANewSandboxDoes(t *testing.T) {
	t.Parallel()
	f := setUp(t, Config{Backend: nameBubblewrap})
	for _, script := range []string{
		`printf '%s|' "$0" $# 'it'\''s' "a` + "\n\x81\xff}" + `é\\"; echo err >&2; cat; exit 3`,
		`env | sort; pwd; ls /proc/self/fd; readlink /proc/self/fd/0; grep -E '^(Cap|Sec|NoNew|Sig[BI])' /proc/self/status`,
		`sleep 900 & echo started`,
		`kill -TERM $$`,
		`if then`,
	} {
		fresh := setUp(t, Config{Backend: nameBubblewrap, Workspace: f.cfg.Workspace})
		cmd := Command{Script: script, FromModel: true}
		wantResult, want := fresh.run(cmd)
		s := waitingSpare(f, Command{Script: "true", FromModel: true})
		result, got := f.run(cmd)
		for try := 0; s.tree.killed; try++ { // another test's socket or mount made it stale
			if try == 20 {
				t.Fatal("no spare was used")
			}
			s = waitingSpare(f, Command{Script: "true", FromModel: true})
			result, got = f.run(cmd)
		}
		equal(t, script, got, strings.ReplaceAll(want, fresh.root, f.root))
		equal(t, "exit code", result.ExitCode, wantResult.ExitCode)
		equal(t, "left processes", result.LeftProcesses, wantResult.LeftProcesses)
	}
}

func TestSharedSpareServesAnExpectedCommandOnlyIfItHidesTheSame(t *testing.T) {
	t.Parallel()
	root := testenv.Dir(t, map[string]string{"secret": dummy})
	expect := func() (fixture, *spare) {
		f := setUp(t, Config{Backend: nameBubblewrap, Workspace: root})
		f.Expect(Command{})
		spares := &f.backend.(*bubblewrap).spares
		s := spares.next()
		spares.next = func() *spare { return s }
		return f, s
	}
	cat := Command{Script: "cat secret", FromModel: true}
	for try := 0; ; try++ {
		f, s := expect()
		equal(t, "the output", f.passes(cat), dummy)
		if !s.tree.killed {
			break
		} else if try == 20 { // another test's socket or mount can make it stale
			t.Fatal("no spare was used")
		}
	}

	f, s := expect()
	cat.Hide = []string{root + "/secret"}
	equal(t, "the hidden file", f.passes(cat), "")
	equal(t, "thrown away", s.tree.killed, true)
}

func TestSharedSpareHidesWhatChangedWhileItWaited(t *testing.T) {
	t.Parallel()
	root := testenv.Dir(t, map[string]string{"secret": dummy, "folder/secret": dummy})
	file, folder, late := root+"/secret", root+"/folder", root+"/late"
	f := setUp(t, Config{Backend: nameBubblewrap, Workspace: root})
	cmd := Command{Script: "cat secret folder/secret late 2>/dev/null; true", FromModel: true, Hide: []string{file, folder, late}}
	write := func(path string) error { return os.WriteFile(path, []byte(dummy), 0o600) }
	for name, change := range map[string]func() error{
		"saved over":   func() error { return errors.Join(write(file+"~"), os.Rename(file+"~", file)) },
		"made anew":    func() error { return errors.Join(os.Remove(file), write(file)) },
		"linked again": func() error { return errors.Join(os.Link(file, file+"2"), os.Remove(file), os.Link(file+"2", file)) },
		"new folder": func() error {
			return errors.Join(os.RemoveAll(folder), os.Mkdir(folder, 0o700), write(folder+"/secret"))
		},
		"new secret": func() error { return write(late) },
	} {
		waitingSpare(f, cmd)
		must(t, change())
		equal(t, name, f.passes(cmd), "")
	}
}

func TestSpareIsNotUsedAfterAMount(t *testing.T) {
	f := setUp(t, Config{Backend: nameBubblewrap})
	s, dir := waitingSpare(f, Command{Script: "true", FromModel: true}), t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, ""); err != nil {
		t.Skip("this user can't mount:", err)
	}
	current := s.isCurrent()
	must(t, unix.Unmount(dir, unix.MNT_DETACH))
	equal(t, "current", current, false)
}

func TestSharedSpareRunsNothingWhileItWaitsAndEndsWithTheSandbox(t *testing.T) {
	t.Parallel()
	f := setUp(t, Config{Backend: nameBubblewrap})
	cmd := Command{Script: "true", FromModel: true}

	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	waitingSpare(f, cmd)
	var out strings.Builder
	_, err := f.Run(ctx, Command{Script: "sleep 900", FromModel: true, Stdout: &out, Stderr: &out})
	equal(t, "a slow command's end", errors.Is(err, context.DeadlineExceeded), true)

	s := waitingSpare(f, cmd)
	lists, _ := filepath.Glob("/proc/" + strconv.Itoa(s.tree.cmd.Process.Pid) + "/task/*/children")
	for _, list := range lists {
		init := strings.TrimSpace(content(t, list))
		equal(t, "the children of its init", content(t, "/proc", init, "task", init, "children"), "")
	}
	output, err := unix.FcntlInt(s.streams.outputs[0].Fd(), unix.F_DUPFD_CLOEXEC, 0)
	must(t, err, unix.SetNonblock(output, true), f.Close())
	pipe := os.NewFile(uintptr(output), "the spare's output")
	defer closeFiles(pipe)
	unheld(t, pipe)
}

package e2e_test

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"agentrun/internal/e2e"
	"agentrun/internal/event"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
	"agentrun/runner/runlog"
)

// What the tests of this package share.

var (
	fullCount = flag.Bool("full", false, "run the full count of kills, faults and shapes")
	faultSeed = flag.Uint64("seed", 1, "seed the kills and faults")
)

// slow is testenv.Slow, unless a flag has asked for more than the usual tests.
func slow(t *testing.T) {
	t.Helper()
	if !*fullCount && !*allToolchains {
		testenv.Slow(t)
	}
}

// hangAfter is far more than any of these runs takes, on any machine.
const hangAfter = 2 * time.Minute

// seededCases runs a quick share of the cases, or with -full all. Each can be picked with -run.
func seededCases(t *testing.T, quick, full int, run func(*testing.T, *rand.Rand)) {
	if *fullCount {
		quick = full
	}
	for n := range quick {
		t.Run(fmt.Sprintf("%04d", n), func(t *testing.T) {
			t.Parallel()
			run(t, rand.New(rand.NewPCG(*faultSeed, uint64(n))))
		})
	}
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func hostBackends(t *testing.T) []string {
	if runtime.GOOS != "linux" {
		return []string{"auto"}
	}
	testenv.Program(t, "bwrap")
	return []string{"bubblewrap", "landlock"}
}

type toolInput map[string]any

func shellCall(command string) modeltest.Call {
	return modeltest.Call{Tool: "terminal", Input: toolInput{"command": command}}
}

func writeCall(path, content string) modeltest.Call {
	return modeltest.Call{Tool: "write_file", Input: toolInput{"path": path, "content": content}}
}

func editCall(path, from, to string) modeltest.Call {
	return modeltest.Call{Tool: "edit_file", Input: toolInput{"path": path, "edits": []toolInput{{"old_text": from, "new_text": to}}}}
}

func replyOf(calls ...modeltest.Call) modeltest.Reply { return modeltest.Reply{Calls: calls} }

// watchedSite is a site with a temp folder of its own, so that leftovers show.
type watchedSite struct {
	*e2e.Site
	out, temp string
}

func newWatchedSite(t *testing.T, files map[string]string) watchedSite {
	t.Helper()
	site := e2e.NewSite(t, files)
	temp := testenv.Dir(t, nil)
	site.Env = append(site.Env, "TMPDIR="+temp)
	return watchedSite{site, filepath.Join(site.Home, "run"), temp}
}

// A blow is a signal, sent a while after the run has printed some events.
type blow struct {
	signal syscall.Signal // 0 for none
	events int
	delay  time.Duration
}

type aftermath struct {
	code    int // -1 if a signal ended the process
	events  int
	stderr  string
	reacted time.Duration // from the signal to the exit
}

// strike runs agentrun, and deals the blow unless the run ends first.
func (s watchedSite) strike(t *testing.T, b blow, args ...string) (after aftermath) {
	t.Helper()
	var stderr bytes.Buffer
	cmd := s.Command(append(args, "--json")...)
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var hung atomic.Bool
	defer time.AfterFunc(hangAfter, func() {
		hung.Store(true)
		_ = cmd.Process.Signal(syscall.SIGQUIT)
	}).Stop()

	var sent time.Time
	for lines := bufio.NewReader(stdout); err == nil; after.events++ {
		if b.signal != 0 && after.events == b.events {
			time.Sleep(b.delay)
			sent = time.Now()
			_ = cmd.Process.Signal(b.signal)
		}
		_, err = lines.ReadBytes('\n')
	}
	_ = cmd.Wait()
	if !sent.IsZero() {
		after.reacted = time.Since(sent)
	}
	after.code, after.stderr = cmd.ProcessState.ExitCode(), stderr.String()
	if hung.Load() || strings.Contains(after.stderr, "goroutine ") {
		t.Fatalf("agentrun %s hung or crashed:\n%s", args, after.stderr)
	}
	return after
}

// requireNoLeftovers looks for processes and temporary files.
func (s watchedSite) requireNoLeftovers(t *testing.T) {
	t.Helper()
	s.requireNoProcess(t)
	state := filepath.Join(s.Home, ".local/state/agentrun")
	for _, pattern := range []string{s.temp + "/*", state + "/work/*", state + "/private/run-*", s.out + "/.agentrun-*"} {
		if left, _ := filepath.Glob(pattern); len(left) > 0 {
			t.Errorf("left behind: %s", left)
		}
	}
}

// requireNoProcess knows the site's processes by its home, which is in their environment.
func (s watchedSite) requireNoProcess(t *testing.T) {
	t.Helper()
	eventually(t, "the run's processes are gone", func() bool {
		environments, _ := filepath.Glob("/proc/[0-9]*/environ")
		return !slices.ContainsFunc(environments, func(path string) bool {
			environment, _ := os.ReadFile(path)
			return bytes.Contains(environment, []byte("HOME="+s.Home+"\x00"))
		})
	})
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(hangAfter / 4); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func auditedResult(t *testing.T, dir string) event.Result {
	t.Helper()
	result, err := e2e.Audit(dir)
	if err != nil {
		t.Fatalf("%v\n%s", err, logExcerpt(dir))
	}
	return result
}

func loggedEvents(t *testing.T, dir string) []event.Event {
	t.Helper()
	events, err := runlog.Read(dir)
	if err != nil {
		t.Fatal(err)
	}
	return events
}

// logExcerpt is the start of each line of a run's log.
func logExcerpt(dir string) string {
	log, _ := os.ReadFile(filepath.Join(dir, runlog.EventsFile))
	var excerpt strings.Builder
	for line := range strings.Lines(string(log)) {
		_, event, _ := strings.Cut(line, `"type":`)
		fmt.Fprintf(&excerpt, "%.220s\n", strings.TrimSpace(event))
	}
	return excerpt.String()
}

func contentOf(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func runShell(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), testenv.GitEnv()...)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// A fileTree has the kind, executable bit and content of each file and link.
type fileTree map[string]string

func treeOf(t *testing.T, dir string) fileTree {
	t.Helper()
	tree := fileTree{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		hash := sha256.New()
		if target, err := os.Readlink(path); err == nil {
			_, _ = io.WriteString(hash, target)
		} else {
			_, _ = io.WriteString(hash, contentOf(t, path))
		}
		tree[path[len(dir):]] = fmt.Sprintf("%v %.6x", info.Mode()&(fs.ModeType|0o100), hash.Sum(nil))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

func (tree fileTree) without(parts ...string) fileTree {
	return tree.filter(func(path string) bool { return !hasPart(path, parts) })
}

func (tree fileTree) only(parts ...string) fileTree {
	return tree.filter(func(path string) bool { return hasPart(path, parts) })
}

func hasPart(path string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(path+"/", "/"+part+"/") })
}

func (tree fileTree) filter(keep func(path string) bool) fileTree {
	kept := maps.Clone(tree)
	maps.DeleteFunc(kept, func(path, _ string) bool { return !keep(path) })
	return kept
}

func requireSameTree(t *testing.T, when string, got, want fileTree) {
	t.Helper()
	all := maps.Clone(got)
	maps.Copy(all, want)
	if differing := all.filter(func(path string) bool { return got[path] != want[path] }); len(differing) > 0 {
		t.Fatalf("%s, these differ: %s", when, slices.Sorted(maps.Keys(differing)))
	}
}

func requireHolds(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

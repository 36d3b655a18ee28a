package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"agentrun/internal/e2e"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
)

var (
	peersDir   = flag.String("peers", "", "the folder, named by its full path, in which peers/package.json was installed")
	peerRounds = flag.Int("rounds", 7, "how often BenchmarkPeers runs each runner on each workload")
)

// trialVariable holds a trial as JSON, for the test binary that is started again to run it.
const trialVariable = "AGENTRUN_BENCH_TRIAL"

// thinkingTime is how long the model takes for a reply in the workload "paced". It is left out of the score.
const thinkingTime = 20 * time.Millisecond

// A trial is one run of one runner.
type trial struct {
	Runner, Workload               string
	Binary, Peers, Workspace, Home string
}

// score is what a trial measured.
type score struct{ Milliseconds, MiB, FirstRequestBytes float64 }

// BenchmarkPeers times whole runs in a repository of one file: agentrun's, and with -peers those of other runners.
// They take turns, so that other load on the machine slows them alike.
func BenchmarkPeers(b *testing.B) {
	names := contenderNames
	if *peersDir == "" {
		names = names[:1]
	}
	for _, workload := range workloadNames {
		b.Run(workload, func(b *testing.B) {
			all := map[string]figures{}
			for _, name := range slices.Repeat(names, *peerRounds) {
				site := newSite(b, map[string]string{"calc.sh": calcScript})
				s := trial{name, workload, e2e.Binary, *peersDir, site.Workspace, site.Home}.isolated(b)
				if all[name] == nil {
					all[name] = figures{}
				}
				all[name].add("ms", s.Milliseconds)
				all[name].add("MiB", s.MiB)
				all[name].add("first-request-B", s.FirstRequestBytes)
			}
			for _, name := range names {
				b.Run(name, all[name].report)
			}
		})
	}
}

// isolated runs the trial in network and PID namespaces of its own, and with none of this process's variables.
// So a runner finds no key and no host but the trial's server, and nothing that it starts outlives the trial.
func (t trial) isolated(b *testing.B) (s score) {
	self, err := os.Executable()
	check(b, err)
	encoded, err := json.Marshal(t)
	check(b, err)
	args := []string{"--net", "--pid", "--fork", "--mount-proc", "--kill-child", self, "-test.run=^TestTrial$"}
	if os.Geteuid() != 0 {
		args = append([]string{"--map-root-user"}, args...)
	}
	path := []string{"/usr/bin", "/bin"}
	for _, program := range []string{"bwrap", "node", "time"} {
		if found, err := exec.LookPath(program); err == nil && !slices.Contains(path, filepath.Dir(found)) {
			path = slices.Insert(path, 0, filepath.Dir(found))
		}
	}
	ctx, cancel := context.WithTimeout(b.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, testenv.Program(b, "unshare"), args...)
	cmd.Env = []string{trialVariable + "=" + string(encoded), "PATH=" + strings.Join(path, ":")}
	out, err := cmd.CombinedOutput()
	if err != nil || json.NewDecoder(bytes.NewReader(out)).Decode(&s) != nil {
		b.Fatalf("%s: %v\n%s", t.Runner, err, out)
	}
	return s
}

// TestTrial is the inside of trial.isolated. It prints a score.
func TestTrial(tt *testing.T) {
	var t trial
	if json.Unmarshal([]byte(os.Getenv(trialVariable)), &t) != nil {
		tt.Skip("only BenchmarkPeers runs it")
	}
	check(tt, raiseLoopback())
	var (
		mu    sync.Mutex
		steps []step
		sizes []int // of the requests
		slept time.Duration
	)
	server := modeltest.Serve(tt, modeltest.Options{NoRecord: true, Unchecked: true, Func: func(req modeltest.Request) modeltest.Reply {
		if !bytes.Contains(req.Body, []byte(`"tools":[{`)) {
			return modeltest.Reply{Text: "A title."}
		}
		mu.Lock()
		defer mu.Unlock()
		if t.Workload == "paced" {
			began := time.Now()
			time.Sleep(thinkingTime)
			slept += time.Since(began)
		}
		sizes = append(sizes, len(req.Body))
		req.Messages = []modeltest.Message{{Text: string(req.Body)}}
		return play(tt, steps, min(len(sizes)-1, len(steps)), req)
	}})
	mu.Lock()
	c := t.contender(server.URL)
	steps = c.workload(t.Workload)
	mu.Unlock()
	testenv.WriteFiles(tt, t.Home, c.home)
	temp, peak := filepath.Join(t.Home, "tmp"), filepath.Join(t.Home, "peak")
	check(tt, os.Mkdir(temp, 0o700))
	output, err := os.Create(filepath.Join(t.Home, "output"))
	check(tt, err)
	defer output.Close()

	// GNU time gets the peak memory, since that of our own child would start from ours.
	cmd := exec.Command("time", append([]string{"--format=%M", "--output=" + peak}, c.argv...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.Workspace, output, output
	cmd.Env = slices.Concat(c.env, []string{
		"HOME=" + t.Home, "TMPDIR=" + temp, "PATH=" + os.Getenv("PATH"), "SHELL=/bin/bash", "LANG=C.UTF-8", "MODEL_KEY=" + modeltest.Key,
	})
	began := time.Now()
	err = cmd.Run()
	wall := time.Since(began)
	server.Close()
	if printed, _ := os.ReadFile(output.Name()); err != nil || len(sizes) != len(steps)+1 || !bytes.Contains(printed, []byte("Done.")) {
		tt.Fatalf("%v, after %d requests\n%s", err, len(sizes), printed[max(len(printed)-2000, 0):])
	}
	text, _ := os.ReadFile(peak)
	kiB, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
	check(tt, err)
	check(tt, json.NewEncoder(os.Stdout).Encode(score{ms(wall - slept), kiB / 1024, float64(sizes[0])}))
}

// raiseLoopback brings up the one interface of a new network namespace. It fails in any other.
func raiseLoopback() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 }) {
		return errors.New("this is no new network namespace")
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, _ := unix.NewIfreq("lo") // the name is short enough
	request.SetUint16(unix.IFF_UP)
	if err := unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request); err != nil {
		return fmt.Errorf("bring up loopback: %w", err)
	}
	return nil
}

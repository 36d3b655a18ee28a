// Package supervise runs a command under a helper process that kills all its
// descendants when it exits, when asked to, or when the runner dies.
package supervise

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"agentrun/sandbox/internal/confine"
	"agentrun/sandbox/internal/guard"
	"agentrun/sandbox/internal/repo"
)

// Spec is what the helper is to run. It is sent as a gob, since JSON would mangle bytes that aren't UTF-8.
type Spec struct {
	Path, Dir string
	Argv, Env []string

	Confined bool             // Start sets it if it is given a ruleset
	Limits   confine.Limits   // apply only if Confined
	Withheld []repo.Redaction // given back if the runner dies
	Guarded  guard.Targets    // put back if the runner dies

	FindsLeftovers bool // it is worth waiting to see whether processes outlive the first
}

// The helper sends one report when the command has started, and one when its tree is gone.
type report struct {
	PID      int
	ExitCode int
	Left     bool // processes had outlived the first
	Error    string
}

// The helper's descriptors.
const (
	ordersFD = 3 + iota
	reportsFD
	rulesetFD
)

// A Process is the runner's handle on a helper.
type Process struct {
	helper  *exec.Cmd
	orders  *os.File // a byte stops the command; its end means that the runner has died
	reports *os.File
	decoder *gob.Decoder
	pid     int
}

// Start runs the program at path with argv, which must lead it to Main, and
// returns once that has started the command. A ruleset of Landlock's confines the command.
func Start(path string, argv []string, spec Spec, ruleset *os.File, stdio [3]*os.File) (*Process, error) {
	ordersIn, orders, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	reports, reportsOut, err := os.Pipe()
	if err != nil {
		closeAll(ordersIn, orders)
		return nil, err
	}
	p := &Process{orders: orders, reports: reports, decoder: gob.NewDecoder(reports), helper: &exec.Cmd{
		Path: path, Args: argv, Dir: "/",
		Env:   []string{"GORACE=atexit_sleep_ms=0"}, // none of the runner's; a race build would linger a second
		Stdin: stdio[0], Stdout: stdio[1], Stderr: stdio[2],
		ExtraFiles:  []*os.File{ordersIn, reportsOut, ruleset},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}}
	err = p.helper.Start()
	closeAll(ordersIn, reportsOut)
	if err != nil {
		closeAll(orders, reports)
		return nil, fmt.Errorf("cannot start the sandbox's helper: %w", err)
	}
	spec.Confined = ruleset != nil
	// A helper that can't take the order sends no report either.
	_ = gob.NewEncoder(orders).Encode(spec)
	started, err := p.next()
	if err != nil {
		p.release()
		return nil, err
	}
	p.pid = started.PID
	return p, nil
}

func (p *Process) next() (report, error) {
	var r report
	if err := p.decoder.Decode(&r); err != nil {
		return r, errors.New("the sandbox's helper ended before the command did")
	}
	if r.Error != "" {
		return r, errors.New(r.Error)
	}
	return r, nil
}

// Wait returns the command's exit code once its tree is gone, and whether any process had outlived the first.
func (p *Process) Wait() (exitCode int, leftProcesses bool, err error) {
	ended, err := p.next()
	if err != nil {
		// Without the helper, the process group is all that can still be found.
		_ = syscall.Kill(-p.pid, syscall.SIGKILL)
		_ = p.helper.Process.Kill()
	}
	p.release()
	return ended.ExitCode, ended.Left, err
}

// Kill makes Wait return soon.
func (p *Process) Kill() {
	_, _ = p.orders.Write([]byte{'!'})
	_ = p.helper.Process.Signal(syscall.SIGCONT) // a command may have stopped it
	_ = p.reports.SetReadDeadline(time.Now().Add(killTimeout + time.Second/2))
}

func (p *Process) release() {
	closeAll(p.orders, p.reports)
	_ = p.helper.Wait() // the reports have said all
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

package supervise

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"agentrun/internal/xtime"
	"agentrun/sandbox/internal/confine"
	"agentrun/sandbox/internal/guard"
)

// killTimeout is how long descendants get to die. One that is stuck in the kernel takes longer.
const killTimeout = time.Second

// Grace is how long a process must outlive a command to count as left in the background.
// Helpers that end with their parent, such as go's cache program, need a moment.
const Grace = 200 * time.Millisecond

// Main is the helper.
func Main() error {
	for fd := ordersFD; fd <= rulesetFD; fd++ {
		syscall.CloseOnExec(fd)
	}
	orders := bufio.NewReader(os.NewFile(ordersFD, "orders"))
	reports := gob.NewEncoder(os.NewFile(reportsFD, "reports"))
	var spec Spec
	if err := gob.NewDecoder(orders).Decode(&spec); err != nil {
		return fmt.Errorf("no order from the runner: %w", err)
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)

	restore, err := new(guard.Guard).Begin(spec.Guarded)
	if err != nil {
		return reports.Encode(report{Error: err.Error()})
	}
	pid, err := spec.start()
	if err != nil {
		return reports.Encode(report{Error: err.Error()})
	}
	_ = reports.Encode(report{PID: pid}) // if the runner is gone, the orders end too

	exited, childless := make(chan int, 1), make(chan struct{})
	go reap(pid, exited, childless)
	go func() {
		_, _ = orders.ReadByte()
		stop <- syscall.SIGTERM // the runner has asked for it, or has died
	}()
	ended := report{ExitCode: 128 + int(syscall.SIGKILL)}
	select {
	case ended.ExitCode = <-exited:
		ended.Left = spec.FindsLeftovers && !xtime.ClosesWithin(childless, Grace)
	case <-stop:
	}
	killTree(pid, childless)
	if reports.Encode(ended) != nil { // the runner has died
		_, err = restore()
		for _, redaction := range spec.Withheld {
			err = errors.Join(err, redaction.Undo())
		}
	}
	return err
}

func (s *Spec) start() (pid int, err error) {
	if err := errors.Join(Protect(), adoptOrphans()); err != nil {
		return 0, fmt.Errorf("cannot supervise the command: %w", err)
	}
	spawn := func() error {
		pid, err = syscall.ForkExec(s.Path, s.Argv, &syscall.ProcAttr{
			Dir: s.Dir, Env: s.Env, Files: []uintptr{0, 1, 2},
			Sys: &syscall.SysProcAttr{Setpgid: true},
		})
		if err != nil {
			return fmt.Errorf("cannot start %s: %w", s.Path, err)
		}
		return nil
	}
	if s.Confined {
		err = confine.Do(rulesetFD, s.Limits, spawn)
	} else {
		err = spawn()
	}
	return pid, err
}

// reap collects every child, adopted ones too.
func reap(first int, exited chan<- int, childless chan<- struct{}) {
	defer close(childless)
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return
		case pid == first && status.Signaled():
			exited <- 128 + int(status.Signal())
		case pid == first:
			exited <- status.ExitStatus()
		}
	}
}

// killTree kills until no child is left. Each round's orphans become children for the next.
func killTree(group int, childless <-chan struct{}) {
	killGroup(group)
	deadline := time.Now().Add(killTimeout)
	for pause := time.Millisecond; !xtime.ClosesWithin(childless, pause); pause = min(2*pause, 20*time.Millisecond) {
		killDescendants()
		if time.Now().After(deadline) {
			return
		}
	}
}

func killDescendants() {
	children := childrenByParent()
	for queue := children[os.Getpid()]; len(queue) > 0; queue = queue[1:] {
		pid := queue[0]
		_ = syscall.Kill(-pid, syscall.SIGKILL) // its group, if it leads one: that also catches what forks meanwhile
		_ = syscall.Kill(pid, syscall.SIGKILL)
		queue = append(queue, children[pid]...)
		delete(children, pid)
	}
}

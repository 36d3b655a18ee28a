package sandbox

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"agentrun/internal/diag"
	"agentrun/internal/xtime"
)

// probePauses are the waits before a probe that met a passing fault is made again.
var probePauses = []time.Duration{50 * time.Millisecond, 200 * time.Millisecond, time.Second}

// choose takes the first backend that works. Only a lasting lack of one leads to the next, which is weaker.
func (s *Sandbox) choose(ctx context.Context, candidates []backend) error {
	var reasons, hints []string
	for _, b := range candidates {
		failure := s.probeWithRetries(ctx, b)
		if err := ctx.Err(); err != nil {
			return err
		}
		if failure == nil {
			diag.Log(ctx).Str("backend", b.name()).Msg("sandbox chosen")
			s.backend, s.abilities = b, b.abilities()
			if len(reasons) > 0 {
				s.notice = reasons[0] + ", so commands run under " + b.name() + ", which is weaker; " + hints[0]
			}
			return nil
		}
		diag.Log(ctx).Str("backend", b.name()).Str("reason", failure.Reason).Msg("sandbox unusable")
		if fault := transientFault(failure); fault != nil {
			return &Error{codeFailed, fmt.Sprintf("%s could not be tried: %s", b.name(), fault.what), fault.hint}
		}
		reasons, hints = append(reasons, failure.Reason), append(hints, failure.Hint)
	}
	hints = append(hints, "set sandbox.backend: none to run commands unconfined")
	return &Error{codeNoSandbox, "no sandbox: " + strings.Join(reasons, "; "), strings.Join(hints, "; or ")}
}

func (s *Sandbox) probeWithRetries(ctx context.Context, b backend) *Error {
	failure := b.probe(ctx, s)
	for _, pause := range probePauses {
		if failure == nil || transientFault(failure) == nil || !xtime.Sleep(ctx, pause) {
			break
		}
		failure = b.probe(ctx, s)
	}
	return failure
}

// A fault is a shortage of the moment, which says nothing of whether a backend works on this host.
type fault struct {
	what, hint string
	signs      []string // in a probe's reason. Most come from another program, as text in the C locale.
}

var transientFaults = []fault{
	{
		"too many open files", "raise ulimit -n, or run fewer jobs at a time",
		[]string{syscall.EMFILE.Error(), "error 24", "error 23"}, // the loader prints only the number
	},
	{
		"the machine is out of memory", "free some, or run fewer jobs at a time",
		[]string{syscall.ENOMEM.Error(), "out of memory", "failed to map segment", syscall.ENOBUFS.Error()},
	},
	{
		"no further process could be started", "raise ulimit -u or the container's limit, or run fewer jobs at a time",
		[]string{syscall.EAGAIN.Error()},
	},
	{
		"its trial run was killed or took too long",
		"try again when the machine is less busy, or name another sandbox.backend",
		[]string{"signal: killed", "exit status 137", context.DeadlineExceeded.Error(), syscall.EINTR.Error()},
	},
}

var namespacesUsedUp = fault{
	"the user's namespaces are used up", "raise the limits in /proc/sys/user, or run fewer jobs at a time",
	[]string{"enospc", syscall.ENOSPC.Error()},
}

// transientFault returns what was short when a probe failed, or nil if the failure will last.
func transientFault(failure *Error) *fault {
	reason := strings.ToLower(failure.Reason)
	shows := func(f fault) bool {
		return slices.ContainsFunc(f.signs, func(sign string) bool { return strings.Contains(reason, sign) })
	}
	if i := slices.IndexFunc(transientFaults, shows); i >= 0 {
		return &transientFaults[i]
	}
	if shows(namespacesUsedUp) && namespacesAllowed() {
		return &namespacesUsedUp
	}
	return nil
}

// namespacesAllowed is false where a limit of 0 switches them off, which gives the same error as using them up.
// Within a user namespace the limits of the ones around it can't be seen, so there they may be off too.
func namespacesAllowed() bool {
	for _, kind := range []string{"user", "mnt", "pid", "ipc", "net"} {
		limit, err := os.ReadFile("/proc/sys/user/max_" + kind + "_namespaces")
		if err != nil || strings.TrimSpace(string(limit)) == "0" {
			return false
		}
	}
	mapping, _ := os.ReadFile("/proc/self/uid_map")
	return slices.Equal(strings.Fields(string(mapping)), []string{"0", "0", "4294967295"})
}

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"agentrun/internal/fspath"
	"agentrun/sandbox/internal/guard"
	"agentrun/sandbox/internal/hosts"
	"agentrun/sandbox/internal/proxy"
	"agentrun/sandbox/internal/repo"
)

const (
	nameBubblewrap = "bubblewrap"
	nameLandlock   = "landlock"
	nameSeatbelt   = "seatbelt"
	nameNone       = "none"
)

// A backend is one way to confine a process.
type backend interface {
	name() string
	// probe says why the backend doesn't work on this host, or returns nil.
	probe(ctx context.Context, s *Sandbox) *Error
	abilities() abilities
	start(j *job) (tree, error)
}

// abilities is what a backend can do, known once it has been probed.
type abilities struct {
	confines           bool   // false for the backend none
	canProtectSubpaths bool   // can hide or protect a path within a writable folder
	canMount           bool   // can show one file in place of another
	listsHosts         bool   // can make the proxy the only way out
	lowestPort         uint16 // the lowest port that localhost:PORT may name
	ownLoopback        bool   // commands have a loopback of their own, even under network: none
	ownSockets         bool   // commands can use Unix sockets among themselves
	neverEnforced      []string
}

// A job is a command, resolved for a backend, and what there is to undo after it.
type job struct {
	path           string
	argv           []string
	env            variables
	dir            string
	findsLeftovers bool // the result needs LeftProcesses, which costs an extra process
	mayUseSpare    bool // it needs nothing that a sandbox built in advance can't have
	streams        *streams

	view     view
	open     bool         // network: all
	hosts    hosts.List   // otherwise, the hosts that it may reach
	proxy    *proxy.Proxy // through which it reaches them
	ports    []uint16     // on the host's loopback, where the backend shares it
	withheld []repo.Redaction
	guarded  guard.Targets

	result   Result
	cleanups []func() error
}

func (j *job) after(cleanup func() error) { j.cleanups = append(j.cleanups, cleanup) }

// undo runs the cleanups, last first, and adds their errors to err.
func (j *job) undo(err error) error {
	for _, cleanup := range slices.Backward(j.cleanups) {
		if failure := cleanup(); failure != nil {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// A tree is a started process with all its descendants.
type tree interface {
	// Wait returns the first process's exit code once the whole tree is gone, and whether any had outlived the first.
	Wait() (exitCode int, leftProcesses bool, err error)
	Kill()
}

// setupError is a failure of the sandbox itself: the command never ran.
type setupError struct{ detail string }

func (e *setupError) Error() string { return "the sandbox could not be set up: " + e.detail }

// backendsFor returns the backends to try, best first.
func backendsFor(name string) ([]backend, error) {
	native := nativeBackends()
	switch name {
	case "", "auto":
		return native, nil
	case nameNone:
		return []backend{none{}}, nil
	case nameBubblewrap, nameLandlock, nameSeatbelt:
		if i := slices.IndexFunc(native, func(b backend) bool { return b.name() == name }); i >= 0 {
			return native[i : i+1], nil
		}
		return nil, &Error{codeNoSandbox, name + " does not exist on " + runtime.GOOS, "set sandbox.backend: auto"}
	}
	const hint = "use auto, bubblewrap, landlock, seatbelt or none"
	return nil, &Error{codeNoSandbox, fmt.Sprintf("unknown sandbox backend %q", name), hint}
}

const (
	gapHidden = "files in the workspace that the policy hides are readable by commands"
	gapHosts  = "the list of hosts binds only programs that use the proxy"
)

// checkRules refuses the rules that the task spells out and the backend can't
// enforce, and lists the rest of what it can't.
func (s *Sandbox) checkRules() error {
	s.recordGaps(s.neverEnforced...)
	var rules, gaps []string
	if s.cfg.HidesInWorkspace && !s.canProtectSubpaths {
		rules, gaps = append(rules, "policy.read inside the workspace"), append(gaps, gapHidden)
	}
	if slices.ContainsFunc(s.cfg.Networks, Network.listed) && !s.listsHosts {
		rules, gaps = append(rules, "a list of hosts in sandbox.network"), append(gaps, gapHosts)
	}
	if len(rules) > 0 && !s.cfg.BestEffort {
		return &Error{
			codeNotEnforceable,
			fmt.Sprintf("the sandbox backend %s cannot enforce %s", s.Backend(), strings.Join(rules, ", nor ")),
			"use a stronger backend (agentrun doctor says how), or accept the gap with sandbox.best_effort: true",
		}
	}
	s.recordGaps(gaps...)
	for _, network := range s.cfg.Networks {
		list, _ := hosts.ParseList(network.Hosts) // checked by prepare
		if ports := list.LocalPorts(); len(ports) > 0 && slices.Min(ports) < s.lowestPort {
			return &Error{
				codeNotEnforceable,
				fmt.Sprintf("%s cannot forward localhost:%d", s.Backend(), slices.Min(ports)),
				fmt.Sprintf("move the service to a port from %d up, or set sandbox.network: all", s.lowestPort),
			}
		}
	}
	for _, path := range s.cfg.ReadOnly {
		if s.Exposes(path) && fspath.IsDir(path) {
			s.recordGaps(fmt.Sprintf("commands can change the folder %s", s.display(path)))
		}
	}
	return nil
}

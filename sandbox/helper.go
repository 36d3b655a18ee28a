package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"agentrun/sandbox/internal/applypatch"
	"agentrun/sandbox/internal/confine"
	"agentrun/sandbox/internal/gocache"
	"agentrun/sandbox/internal/supervise"
)

// The program runs itself again with helperFlag and one of these roles.
const (
	helperFlag      = "--agentrun-sandbox-helper"
	helperSupervise = "supervise"
	helperListen    = "listen"
	helperOverlay   = "overlay"
	helperGoCache   = "gocache"
	helperDial      = "dial"
	helperDetach    = "detach"
)

// Helper does the work of a process that a Sandbox started from this same
// program. Call it with os.Args first thing in main, and in TestMain; if
// isHelper, exit with exitCode.
func Helper(args []string) (exitCode int, isHelper bool) {
	var err error
	name := "agentrun sandbox"
	switch {
	case len(args) > 0 && filepath.Base(args[0]) == programGit:
		name, err = programGit, execGit(args[1:])
	case len(args) > 0 && filepath.Base(args[0]) == programApplyPatch:
		name, err = programApplyPatch, applypatch.Main(args[1:], os.Stdin, os.Stdout)
	case len(args) >= 3 && args[1] == helperFlag:
		err = playRole(args[2], args[3:])
	default:
		return 0, false
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		return 1, true
	}
	return 0, true
}

func playRole(role string, args []string) error {
	switch {
	case role == helperSupervise:
		return supervise.Main()
	case role == helperListen && len(args) >= 2:
		return listenThenExec(args[0], args[1:])
	case role == helperOverlay && len(args) >= 6:
		return overlayThenExec(args)
	case role == helperGoCache && len(args) == 2:
		return gocache.Serve(os.Stdin, os.Stdout, args[0], args[1])
	case role == helperDial && len(args) == 2:
		return tryDial(args[0], args[1])
	case role == helperDetach:
		return detach()
	}
	return errors.New("this flag is for agentrun's own use")
}

// ProtectSelf keeps other processes of the same user out of this one's memory
// and environment. It does nothing on macOS.
func ProtectSelf() error { return supervise.Protect() }

var executable = sync.OnceValue(func() string {
	path, err := os.Executable()
	if err != nil {
		return os.Args[0]
	}
	return resolve(path)
})

// startSupervised runs the job under a helper that outlives all its descendants. The limits hold only with a ruleset.
func startSupervised(j *job, ruleset *os.File, limits confine.Limits) (tree, error) {
	spec := supervise.Spec{
		Path: j.path, Dir: j.dir, Argv: j.argv, Env: j.env.list(),
		Limits: limits, Withheld: j.withheld, Guarded: j.guarded, FindsLeftovers: j.findsLeftovers,
	}
	argv := []string{executable(), helperFlag, helperSupervise}
	return supervise.Start(selfPath(), argv, spec, ruleset, j.streams.child)
}

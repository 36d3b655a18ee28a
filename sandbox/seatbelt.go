package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/internal/fspath"
	"agentrun/sandbox/internal/confine"
)

// seatbelt is macOS's sandbox. The code is portable, so that Linux can test the profile.
type seatbelt struct{}

var _ backend = seatbelt{}

const sandboxExec = "/usr/bin/sandbox-exec"

func (seatbelt) name() string { return nameSeatbelt }

func (seatbelt) abilities() abilities {
	const gap = "a descendant that starts its own session and loses its parent can outlive the command, still confined"
	return abilities{
		confines: true, canProtectSubpaths: true, listsHosts: true, ownSockets: true, neverEnforced: []string{gap},
	}
}

func (seatbelt) probe(ctx context.Context, s *Sandbox) *Error {
	// The profile has every kind of rule, so that one which this macOS rejects shows now.
	sample := view{writable: s.writable(), readOnly: []string{s.emptyFile()}, hidden: []string{s.emptyFile()}}
	args := seatbeltArgs(&job{view: sample, ports: []uint16{1}, path: "/usr/bin/true", argv: []string{"true"}})
	if out, err := exec.CommandContext(ctx, sandboxExec, args...).CombinedOutput(); err != nil {
		reason := fmt.Sprintf("Seatbelt does not work here (%s)", cmp.Or(string(bytes.TrimSpace(out)), err.Error()))
		return &Error{codeNoSandbox, reason, "run agentrun outside any other sandbox"}
	}
	return nil
}

func (seatbelt) start(j *job) (tree, error) {
	j.path, j.argv = sandboxExec, append([]string{sandboxExec}, seatbeltArgs(j)...)
	return startSupervised(j, nil, confine.Limits{})
}

// In a profile the last rule that matches decides.
const seatbeltBase = `(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow ipc-posix-sem ipc-posix-shm user-preference-read)
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.logd"))
(allow file-read*)
(allow file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/dtracehelper") (subpath "/dev/fd"))
(deny file-read-data (regex #"^/dev/(tty|r?disk)."))
(allow system-socket (socket-domain AF_UNIX))
` + seatbeltTerminals + seatbeltRuntimes + seatbeltFcntls

// A command may use the terminals that it opens itself, which the kernel marks with an extension, and not the user's.
const seatbeltTerminals = `(allow pseudo-tty)
(allow file-read-data file-write-data file-ioctl (literal "/dev/ptmx"))
(allow file-read-data file-write* file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
`

// Java and other runtimes ask for these as they start. kern.grade_cputype is a query that counts as a write.
const seatbeltRuntimes = `(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup
  (global-name "com.apple.PowerManagement.control")
  (global-name "com.apple.cfprefsd.agent")
  (global-name "com.apple.cfprefsd.daemon")
  (local-name "com.apple.cfprefsd.agent"))
`

// F_MAKECOMPRESSED and F_TRANSFEREXTENTS change a file that is open only for reading, and "deny default" lets them.
const seatbeltFcntls = `(deny system-fcntl (fcntl-command 80 110))
`

// seatbeltTrust opens the services that check a server's certificate.
const seatbeltTrust = `(allow mach-lookup
  (global-name "com.apple.trustd")
  (global-name "com.apple.trustd.agent")
  (global-name "com.apple.ocspd")
  (global-name "com.apple.SecurityServer"))
`

const seatbeltOpenNetwork = `(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup
  (global-name "com.apple.networkd")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
`

// seatbeltArgs returns the arguments of sandbox-exec. Paths go as parameters, so none can become a rule.
func seatbeltArgs(j *job) []string {
	var args []string
	var profile strings.Builder
	profile.WriteString(seatbeltBase)
	rule := func(format, path string) {
		name := fmt.Sprint("P", len(args)/2)
		args = append(args, "-D", name+"="+path)
		fmt.Fprintf(&profile, format+"\n", `(param "`+name+`")`)
	}
	type pathRule struct{ path, format string }
	var rules []pathRule
	add := func(paths []string, format string) {
		for _, path := range paths {
			rules = append(rules, pathRule{path, format})
		}
	}
	v := j.view
	add(v.readable, "(allow file-read* file-read-data (subpath %s))")
	add(v.writable, "(allow file-read* file-read-data file-write* (subpath %s))")
	add(v.readOnly, "(deny file-write* (subpath %s))")
	add(v.hidden, "(deny file-read-data file-write* (subpath %s))")
	slices.SortStableFunc(rules, func(a, b pathRule) int { return cmp.Compare(a.path, b.path) })
	for _, r := range rules {
		rule(r.format, r.path)
	}
	// Rules go by name, so the folders above a protected path must keep theirs.
	pinned := slices.Clone(v.writable)
	needsPin := func(dir string) bool { return fspath.InsideAny(v.writable, dir) && !slices.Contains(pinned, dir) }
	for _, path := range slices.Concat(v.readOnly, v.hidden) {
		for dir := filepath.Dir(path); needsPin(dir); dir = filepath.Dir(dir) {
			pinned = append(pinned, dir)
		}
	}
	for _, dir := range pinned {
		rule("(deny file-write-unlink (literal %s))", dir)
	}
	for _, dir := range v.writable {
		rule("(allow network-bind network-inbound network-outbound (subpath %s))", dir) // Unix sockets
	}
	if j.open {
		profile.WriteString(seatbeltOpenNetwork)
	}
	if j.open || len(j.ports) > 0 {
		profile.WriteString(seatbeltTrust)
	}
	for _, port := range j.ports {
		fmt.Fprintf(&profile, "(allow network-outbound (remote tcp \"localhost:%d\"))\n", port)
	}
	return slices.Concat(args, []string{"-p", profile.String(), "--", j.path}, j.argv[1:])
}

package sandbox

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// How common programs word each kind of failure, in lower case.
const (
	saysNoNetwork = "network is unreachable|could not resolve host|couldn't resolve host|temporary failure in name resolution|" +
		"name or service not known|nodename nor servname|no such host|eai_again|enotfound|enetunreach|failed to lookup address|" +
		"dial tcp: lookup|could not translate host name|unknownhostexception"
	saysRefused  = "connection refused|econnrefused|couldn't connect to server|failed to connect to"
	saysDenied   = "permission denied|operation not permitted|eacces|eperm"
	saysReadOnly = "read-only file system|erofs|device or resource busy"
	saysSocket   = "socket|listen|dial |connect|bind"
)

const hostSockets = "The sandbox keeps the host's Unix sockets out of reach; only a command under policy.terminal.unsandboxed can use them."

func says(text, phrases string) bool {
	return slices.ContainsFunc(strings.Split(phrases, "|"), func(phrase string) bool { return strings.Contains(text, phrase) })
}

// Explain returns a sentence that names the setting to change, if the sandbox
// is the likely reason why the command failed with this output. Else it returns "".
func (s *Sandbox) Explain(cmd Command, res Result, output string) string {
	can := s.backend.abilities()
	switch {
	case cmd.Bare || res.ExitCode == 0:
		return ""
	case len(res.Blocked) > 0:
		return fmt.Sprintf("The sandbox blocked %s: sandbox.network does not list it.", strings.Join(res.Blocked, ", "))
	case !can.confines:
		return ""
	}
	const tail = 64 << 10
	for line := range strings.Lines(output[max(0, len(output)-tail):]) {
		if why := s.explainLine(cmd, can, line); why != "" {
			return why
		}
	}
	// A hidden file can look empty, and then no error names it.
	for _, path := range slices.Concat(s.cfg.Hide, cmd.Hide) {
		if can.carves && slices.Contains(splitWords(cmd.Script), s.display(path)) {
			return s.explainHidden(path)
		}
	}
	return ""
}

func (s *Sandbox) explainLine(cmd Command, can abilities, line string) string {
	lower := strings.ToLower(line)
	denied, limited := says(lower, saysDenied), !cmd.Network.All
	switch {
	case says(lower, "docker.sock|docker daemon"):
		return hostSockets
	case says(lower, `"no new privileges"`):
		return "The sandbox lets no command gain privileges; install what is needed in setup."
	case says(lower, saysNoNetwork) && cmd.Network.closed():
		return "The sandbox gave this command no network; sandbox.network can list hosts, or be all."
	case says(lower, saysNoNetwork) && limited:
		return "The hosts in sandbox.network are reached only through the proxy in $HTTPS_PROXY, which this program seems not to use."
	case says(lower, saysRefused) && limited && can.ownLoopback:
		return "The sandbox has its own loopback; to reach a service of the host, list localhost:PORT in sandbox.network."
	case denied && !can.ownSockets && says(lower, "unix|.sock|.pipe"):
		return "Landlock on this kernel allows no Unix sockets; sandbox.backend: bubblewrap allows a command its own."
	case denied && !can.ownLoopback && says(lower, `socket "/|socket '/|unix:|dial unix`):
		return hostSockets
	case denied && limited && !can.ownLoopback && says(lower, saysSocket) && !strings.Contains(lower, ".git/"):
		return fmt.Sprintf("Under %s, sandbox.network closes loopback too; set it to all, or use sandbox.backend: bubblewrap.", s.Backend())
	case can.substitutes && says(lower, "no such file") && slices.ContainsFunc(splitWords(line), s.inFreshTemp):
		return "In the sandbox /tmp starts empty for each command; $TMPDIR is kept between commands."
	case denied || says(lower, saysReadOnly):
		return s.explainPaths(cmd, line, !denied || s.Backend() != nameBubblewrap)
	}
	return ""
}

func splitWords(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n:;,'\"`‘’()", r) })
}

func (s *Sandbox) inFreshTemp(path string) bool {
	return in("/tmp", path) && !inAny(slices.Concat(s.writable(), s.cfg.Readable), path)
}

func (s *Sandbox) explainHidden(path string) string {
	return fmt.Sprintf("The sandbox hides %s, because policy.read denies it.", s.display(path))
}

func (s *Sandbox) explainPaths(cmd Command, line string, refusedWrite bool) string {
	hidden := present(slices.Concat(s.cfg.Hide, cmd.Hide)...)
	words := splitWords(line)
	for i, word := range slices.Backward(words) {
		if i == 0 && len(words) > 3 { // the program's own name
			break
		}
		path := word
		if !filepath.IsAbs(path) {
			path = filepath.Join(s.cfg.Workspace, word)
		}
		path = resolve(path)
		switch {
		case inAny(hidden, path) && s.backend.abilities().carves:
			return s.explainHidden(path)
		case inAny(hidden, path) && !inAny(s.writable(), path), inAny(present(credentialStores()...), path):
			return fmt.Sprintf("The sandbox hides %s; pass what a command needs with pass_env.", path)
		case !refusedWrite:
		case strings.Contains(path+"/", "/.git/") && s.backend.abilities().carves:
			return "The sandbox keeps .git read-only; only a command under policy.terminal.unsandboxed can change it."
		case inAny(s.cfg.ReadOnly, path):
			return fmt.Sprintf("The sandbox keeps %s read-only, as it belongs to the run.", s.display(path))
		case !inAny(s.writable(), path) && path != s.shell:
			return fmt.Sprintf("The sandbox lets commands write only the workspace and $TMPDIR; sandbox.write can add %s.", path)
		}
	}
	return ""
}

package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// How common programs word each kind of failure, in lower case.
const (
	saysNoNetwork = "network is unreachable|could not resolve host|couldn't resolve host|" +
		"temporary failure in name resolution|name or service not known|nodename nor servname|no such host|" +
		"eai_again|enotfound|enetunreach|failed to lookup address|dial tcp: lookup|could not translate host name|" +
		"unknownhostexception|temporary failure resolving|unable to resolve host"
	saysRefused  = "connection refused|econnrefused|couldn't connect to server|failed to connect to"
	saysDenied   = "permission denied|operation not permitted|eacces|eperm|accessdeniedexception"
	saysReadOnly = "read-only file system|erofs|device or resource busy"
	saysSocket   = "socket|sockets|socketexception|listen|listening|dial|connect|connecting|connection|bind"
	saysMissing  = "no such file|enoent"
	saysUnset    = "not set|unset|unbound variable|keyerror|missing|required|must be set|not defined|environment variable"
	saysNoTTY    = "not a tty|not a terminal|/dev/tty|terminal prompts disabled|terminal is required|" +
		"eof when reading a line"
	saysNoLogin = "e401|eneedauth|unable to locate credentials|gh auth login"
)

const hostSockets = "The sandbox keeps the host's Unix sockets out of reach; " +
	"only a command under policy.terminal.unsandboxed can use them."

// says reports whether the text holds one of the phrases as whole words: ModuleNotFoundError is no ENOTFOUND.
func says(text, phrases string) bool {
	isLetter := func(s string, i int) bool { return i >= 0 && i < len(s) && 'a' <= s[i] && s[i] <= 'z' }
	for phrase := range strings.SplitSeq(phrases, "|") {
		for from := 0; ; {
			i := strings.Index(text[from:], phrase)
			if i < 0 {
				break
			}
			start := from + i
			from = start + len(phrase)
			startsWord := !isLetter(phrase, 0) || !isLetter(text, start-1)
			endsWord := !isLetter(phrase, len(phrase)-1) || !isLetter(text, from)
			if startsWord && endsWord {
				return true
			}
		}
	}
	return false
}

func splitWords(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n:;,'\"`‘’()[]{}<>=|&", r) })
}

// Explain returns a sentence that names what the sandbox withheld and the remedy, if
// that is the likely reason why the command failed with this output. Else it returns "".
func (s *Sandbox) Explain(cmd Command, res Result, output string) string {
	switch {
	case cmd.Bare:
		return ""
	case res.ExitCode == 0 && !pipesErrors(cmd.Script): // a hidden file looks empty, and reading it is no error
		return s.explainNamed(cmd, "")
	case len(res.Blocked) > 0:
		return fmt.Sprintf("The sandbox blocked %s: sandbox.network does not list it.", strings.Join(res.Blocked, ", "))
	}
	const tail = 64 << 10
	output = output[max(0, len(output)-tail):]
	for line := range strings.Lines(output) {
		why := s.explainAnywhere(cmd, line)
		if why == "" && s.confines {
			why = s.explainConfined(cmd, line)
		}
		if why != "" {
			return why
		}
	}
	if !s.confines {
		return ""
	}
	return cmp.Or(s.explainNamed(cmd, output), s.explainDotenv(cmd, output), s.explainNoSockets(cmd, output))
}

// pipesErrors reports whether a script looks like "build 2>&1 | tail", whose exit status hides a failure.
// What a search prints is a file's text, and no failure of its own.
func pipesErrors(script string) bool {
	program, _, _ := strings.Cut(script, " ")
	onlyShows := slices.Contains([]string{"cat", "grep", "rg", "sed"}, program) && !strings.ContainsAny(script, ";\n") &&
		!strings.Contains(script, "&&") && strings.Count(script, "|") == 1
	return !onlyShows && (strings.Contains(script, "2>&1 |") || strings.Contains(script, "|&"))
}

// explainAnywhere covers what commands lack under every backend.
func (s *Sandbox) explainAnywhere(cmd Command, line string) string {
	lower := strings.ToLower(line)
	switch {
	case says(lower, saysNoTTY):
		return "Commands have no terminal and no input; use the program's options for unattended use."
	case says(lower, "editor 'false'"):
		return "Commands have no editor; give git a message with -m, or set GIT_EDITOR=true."
	case says(lower, saysUnset):
		for _, word := range splitWords(line) {
			if name := strings.Trim(word, "$."); s.withholdsVariable(cmd, name) {
				return fmt.Sprintf("Commands don't get agentrun's variable %s; the task's pass_env can name it.", name)
			}
		}
	}
	return ""
}

func (s *Sandbox) withholdsVariable(cmd Command, name string) bool {
	if len(name) < 3 || name != strings.ToUpper(name) || os.Getenv(name) == "" || slices.Contains(s.cfg.Unset, name) {
		return false
	}
	_, given := s.environment(cmd, &job{open: cmd.Network.All})[name]
	return !given
}

func (s *Sandbox) explainConfined(cmd Command, line string) string {
	lower := strings.ToLower(line)
	denied, limited := says(lower, saysDenied), !cmd.Network.All
	switch {
	case says(lower, "docker.sock|docker daemon") && says(lower, saysSocket):
		return hostSockets
	case says(lower, `"no new privileges"`):
		return "The sandbox lets no command gain privileges; install what is needed in setup."
	case says(lower, saysNoNetwork) && cmd.Network.closed():
		return "The sandbox gave this command no network; sandbox.network can list hosts, or be all."
	case says(lower, saysNoNetwork) && limited:
		return "The hosts in sandbox.network are reached only through the proxy in $HTTPS_PROXY, " +
			"which this program seems not to use."
	case says(lower, saysRefused):
		return s.explainRefusal(cmd, line)
	case says(lower, saysNoLogin) && len(hiddenStores(nil)) > 0:
		return "The sandbox hides credential stores, such as ~/.npmrc; the task's pass_env can give a command a token."
	case !s.canMount && says(lower, "out of pty devices|/dev/ptmx"):
		return fmt.Sprintf("Under %s there are no pseudo-terminals; sandbox.backend: bubblewrap has them.", s.Backend())
	case denied && !s.ownSockets && says(lower, "unix|.sock|.socket|.pipe"):
		return "Landlock on this kernel allows no Unix sockets; sandbox.backend: bubblewrap allows a command its own."
	case denied && !s.ownLoopback && says(lower, `socket "/|socket '/|unix:|dial unix`):
		return hostSockets
	case denied && limited && !s.ownLoopback && says(lower, saysSocket) && !strings.Contains(lower, ".git/"):
		return s.explainClosedLoopback()
	case s.canMount && says(lower, saysMissing):
		return s.explainMissing(line)
	case denied || says(lower, saysReadOnly):
		return s.explainPaths(cmd, line, !denied || s.Backend() != nameBubblewrap)
	}
	return ""
}

func (s *Sandbox) explainClosedLoopback() string {
	return fmt.Sprintf("Under %s, sandbox.network closes loopback too; "+
		"set it to all, or use sandbox.backend: bubblewrap.", s.Backend())
}

// explainNoSockets covers Python, whose traceback tells of the socket and of the denial on different lines.
func (s *Sandbox) explainNoSockets(cmd Command, output string) string {
	refused := strings.Contains(output, "socket.py") && strings.Contains(output, "PermissionError")
	if refused && !cmd.Network.All && !s.ownLoopback {
		return s.explainClosedLoopback()
	}
	return ""
}

// explainRefusal says why nothing listened where a command connected.
func (s *Sandbox) explainRefusal(cmd Command, line string) string {
	var ports []uint16
	words := splitWords(line)
	for i, word := range words[1:] {
		port, err := strconv.ParseUint(strings.TrimSuffix(word, "."), 10, 16)
		if err == nil && (words[i] == "port" || strings.Contains(line, ":"+word)) {
			ports = append(ports, uint16(port))
		}
	}
	switch limited := !cmd.Network.All; {
	case !s.ownLoopback && cmd.Network.closed():
		return s.explainClosedLoopback()
	case limited && s.ownLoopback && slices.ContainsFunc(ports, hostListensOn):
		return "The sandbox has its own loopback; to reach a service of the host, list localhost:PORT in sandbox.network."
	case cmd.FromModel && s.killedBackground.Load():
		return "What an earlier command left running in the background was stopped when it ended; " +
			"start the server and use it in one command."
	case limited && s.ownLoopback && len(ports) == 0:
		return "The sandbox has its own loopback; " +
			"if this is a service of the host, list localhost:PORT in sandbox.network."
	}
	return ""
}

// hostListensOn reads Linux's tables of TCP sockets. Connecting would disturb the service.
func hostListensOn(port uint16) bool {
	const listening = "0A"
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		rows, _ := os.ReadFile(table)
		for row := range strings.Lines(string(rows)) {
			fields := strings.Fields(row)
			if len(fields) > 3 && fields[3] == listening && strings.HasSuffix(fields[1], fmt.Sprintf(":%04X", port)) {
				return true
			}
		}
	}
	return false
}

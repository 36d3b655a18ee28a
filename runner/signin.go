package runner

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/internal/fspath"
	"agentrun/internal/login"
	"agentrun/internal/secret"
	"agentrun/runner/task"
)

// guardSignIns keeps from commands, tools and the log whatever a model could sign in to a cloud with.
// One cloud's credential can be exchanged for another's, so it guards those of all.
func (p *plan) guardSignIns(models []task.Model) {
	t := p.Task
	if !slices.ContainsFunc(models, func(m task.Model) bool { return login.SignsIn(m.Provider, m.APIKeyCommand) }) {
		return
	}
	found := login.Discover(os.Getenv)
	variables, files, secrets := found.Variables, found.Files, &login.Issued
	p.Mask.Follow(secrets)

	// A task may hand on another cloud's variable, or set one to a value of its own, as for a mock of S3.
	granted := slices.Clone(t.PassEnv)
	for _, server := range t.MCP {
		granted = append(granted, server.PassEnv...)
	}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		_, replaced := t.Env[name]
		holdsOne := slices.Contains(variables, name) ||
			slices.ContainsFunc(secrets.All(), func(s secret.Secret) bool { return strings.Contains(value, s.Value) })
		switch {
		case slices.Contains(granted, name) && slices.Contains(variables, name):
			files = slices.DeleteFunc(files, func(file string) bool { return file == value })
		case holdsOne && !replaced:
			p.Unset = append(p.Unset, name)
		}
	}
	for _, file := range files {
		p.conceal(file)
	}
	for _, m := range models {
		if len(m.APIKeyCommand) > 0 {
			p.guardKeyCommand(m)
		}
		for _, entry := range login.SignedOutEnv(m.Provider) {
			name, _, _ := strings.Cut(entry, "=")
			if _, replaced := t.Env[name]; !replaced && !slices.Contains(granted, name) {
				p.SignedOut = append(p.SignedOut, entry)
			}
		}
	}
	if len(p.Credentials) > 0 && (len(t.Setup) > 0 || p.StartsServers()) {
		p.warnings = append(p.warnings, "setup and MCP servers run outside the sandbox, so they could open "+
			p.Credentials[0]+"; run code that you don't trust, such as a package's install script, under install")
	}
}

// conceal closes a credential file to tools and sandboxed commands.
func (p *plan) conceal(file string) {
	// Kubernetes renews a token by writing a new folder beside the old, and turning the link ..data to it.
	if target, _ := os.Readlink(file); strings.HasPrefix(target, "..data/") {
		file = filepath.Dir(file)
	}
	file, _ = fspath.Real(file)
	p.Credentials = append(p.Credentials, file)
}

// guardKeyCommand protects the files of a command that runs outside the sandbox after the model has had its turn.
func (p *plan) guardKeyCommand(m task.Model) {
	for i, word := range append([]string{login.Program(m.APIKeyCommand)}, m.APIKeyCommand[1:]...) {
		info, err := os.Stat(word)
		if err != nil || !filepath.IsAbs(word) || !info.Mode().IsRegular() {
			continue
		}
		file, _ := fspath.Real(word)
		p.Links, p.Protected = appendLinks(word, p.Links), append(p.Protected, file)
		// An argument may be the token's file. In the workspace it is more likely a script, and a program is neither.
		if i > 0 && !fspath.Inside(p.Workspace, file) && info.Mode()&0o111 == 0 {
			p.conceal(word)
		}
	}
}

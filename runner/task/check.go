package task

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"agentrun/policy"
)

// changeCommands replaces each of the task's commands with a changed copy, as other tasks may share the old one.
func (t *Task) changeCommands(change func(*Command)) {
	changed := func(c *Command) *Command {
		if c != nil {
			c = new(*c)
			change(c)
		}
		return c
	}
	for _, list := range []*[]Command{&t.Setup, &t.Install, &t.Prepare, &t.Finalize, &t.Checks} {
		*list = slices.Clone(*list)
		for i := range *list {
			change(&(*list)[i])
		}
	}
	t.Context = slices.Clone(t.Context)
	for i, entry := range t.Context {
		t.Context[i].Run = changed(entry.Run)
	}
	t.SkipIf = changed(t.SkipIf)
}

func (t *Template) checkCommands() {
	for i, entry := range t.doc.Attached {
		path := item("context", i)
		switch {
		case t.rejected(path):
		case (entry.File == "") == (entry.Run == nil):
			t.add(path, path+" must have either file or run", "write - file: PATH or - run: COMMAND")
		case entry.Run != nil:
			entry.Run.Name = cmp.Or(entry.Name, entry.Run.Name)
			entry.Run.Network = cmp.Or(entry.Network, entry.Run.Network)
			entry.Run.Timeout = cmp.Or(entry.Timeout, entry.Run.Timeout)
		default:
			t.refuseKeys(path, "run", "name", "network", "timeout")
		}
		t.doc.Context = append(t.doc.Context, entry.Context)
	}
	t.doc.changeCommands(func(c *Command) { c.Name = cmp.Or(c.Name, strings.TrimSpace(c.Run)) })
	for i, command := range t.doc.Setup {
		if path := child(item("setup", i), "network"); command.Network != nil && !command.Network.All && !t.rejected(path) {
			t.add(path, path+" can't be enforced: setup runs outside the sandbox", "remove it, or move the command to prepare")
		}
	}
}

// refuseKeys reports those of the keys under path that only make sense beside another.
func (r *findings) refuseKeys(path, needed string, keys ...string) {
	for _, key := range keys {
		if at := child(path, key); r.has(at) {
			r.add(at, at+" has no effect without "+needed, "remove it")
		}
	}
}

func (t *Template) checkWorkspace() {
	if w := t.doc.Workspace; w.Path != "" && w.Repo != "" {
		t.add("workspace.repo", "workspace.path and workspace.repo are both given",
			"path works in a folder, and repo in a fresh clone: keep one of them")
	} else if w.Ref != "" && !t.has("workspace.repo") {
		t.add("workspace.ref", "workspace.ref needs workspace.repo", "add repo, which may be a local path, or remove ref")
	}
}

func (t *Template) checkServers() {
	checkProgram := func(path string, argv []string) {
		path = child(path, "command")
		if len(argv) > 0 && argv[0] == "" && !t.rejected(path) {
			t.add(path, path+" names no program", "its first item is the program")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.doc.MCP)) {
		server, path := t.doc.MCP[name], child("mcp", name)
		switch {
		case t.rejected(path):
		case (server.Command == nil) == (server.URL == ""):
			t.add(path, path+" must have either command or url", "command starts a program, and url reaches a running server")
		case server.URL != "":
			t.refuseKeys(path, "command", "env", "pass_env")
		default:
			t.refuseKeys(path, "url", "headers")
			checkProgram(path, server.Command)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.doc.LSP)) {
		checkProgram(child("lsp", name), t.doc.LSP[name].Command)
		for i, glob := range t.doc.LSP[name].Files {
			if path := item("lsp."+name+".files", i); !doublestar.ValidatePattern(glob) {
				t.add(path, path+" is not a valid glob", "close every [ and {")
			}
		}
	}
	if t.doc.Agent != nil {
		checkProgram("agent", t.doc.Agent.Command)
	}
	switch search := t.doc.WebSearch; {
	case search == nil || t.rejected("web_search"):
	case search.Provider == "searxng" && search.URL == "":
		t.add("web_search", "web_search lacks url, which searxng needs", `add it, as in url: "http://localhost:8888"`)
	case search.Provider == "brave" && search.APIKeyEnv == "":
		t.add("web_search", "web_search lacks api_key_env, which brave needs", "add it, as in api_key_env: BRAVE_API_KEY")
	case search.APIKeyEnv != "":
		t.checkWithheld(&t.doc.Task, search.APIKeyEnv, "the key of web_search", keyHint)
	}
}

// checkSandbox finds a path like $HOME/x, which would become a folder of that name in the workspace.
func (r *findings) checkSandbox(s Sandbox) {
	for i, dir := range s.Write {
		if path := item("sandbox.write", i); strings.HasPrefix(dir, "$") {
			r.add(path, path+" starts with a variable, which is not expanded", "write ~/ for the home folder, or the whole path")
		}
	}
}

// checkPolicy checks each pattern.
func (r *findings) checkPolicy(p *Policy) {
	check := func(kind policy.Kind, section policy.Section) {
		r.checkPatterns("policy."+string(kind)+".allow", kind, section.Allow)
		r.checkPatterns("policy."+string(kind)+".deny", kind, section.Deny)
		r.checkPatterns("policy."+string(kind)+".unsandboxed", kind, section.Unsandboxed)
	}
	check(policy.Read, p.Read)
	check(policy.Write, p.Write)
	check(policy.Terminal, p.Terminal)
	check(policy.Fetch, p.Fetch)
	check(policy.MCP, p.MCP)
}

func (r *findings) checkPatterns(list string, kind policy.Kind, patterns []string) {
	for i, pattern := range patterns {
		path := item(list, i)
		if err := policy.CheckPattern(kind, pattern); err != nil && !r.rejected(path) {
			r.add(path, path+": "+err.Error(), "")
			r.markRejected(path)
		}
	}
}

// PolicyWarnings names the checks whose commands the model may not run, although it has a terminal.
// It would learn of a failure only from a round of repair.
func (t *Task) PolicyWarnings(judge *policy.Policy, workspace string) []string {
	if !t.Offers("terminal", judge) {
		return nil
	}
	var warnings []string
	for _, check := range t.Checks {
		decision := judge.Decide(policy.Action{Kind: policy.Terminal, Command: check.Run, Workspace: workspace})
		if !decision.Allowed && !check.Hidden {
			warnings = append(warnings, fmt.Sprintf("the model can't run the check %q itself: %q is denied (%s); "+
				"allow it under policy.terminal", check.Name, decision.Subject, decision.Rule))
		}
	}
	return warnings
}

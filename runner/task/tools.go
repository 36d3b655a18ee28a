package task

import (
	"maps"
	"slices"
	"strings"

	"agentrun/internal/xslices"
	"agentrun/policy"
	"agentrun/runner/internal/builtin"
)

// toolNames lists the profiles and the built-in tools.
func toolNames() []string {
	names := []string{"ask", "write"}
	for _, tool := range builtin.Tools {
		names = append(names, tool.Name)
	}
	return names
}

// canAllow gives a policy with problems of its own the benefit of the doubt.
func (t *Template) canAllow(kind policy.Kind) bool {
	return kind == "" || t.judge == nil || t.judge.CanAllow(kind)
}

// checkTools expands the profiles, and finds tools that could never be used.
func (t *Template) checkTools() {
	if !t.rejected("policy") {
		var err error
		t.judge, err = policy.New(t.doc.Policy.Config, nil)
		if err != nil {
			t.add("policy", "policy: "+err.Error(), "")
		}
	}
	if t.doc.Tools == nil {
		return
	}
	expanded := []string{}
	for i, name := range t.doc.Tools {
		path := item("tools", i)
		if t.rejected(path) || t.full() {
			continue
		}
		expanded = xslices.AppendNew(expanded, t.expandTool(path, name)...)
	}
	t.doc.Tools = expanded
}

func (t *Template) expandTool(path, name string) []string {
	before := len(t.problems)
	tools := []string{name}
	tool, isBuiltin := builtin.Find(name)
	_, isServer := t.doc.MCP[name]
	switch {
	case isServer && slices.Contains(toolNames(), name):
		t.add(path, "tools lists "+name+", which is both built in and an MCP server", "rename the server")
	case name == "ask" || name == "write":
		tools = t.expandProfile(path, name)
	case !isBuiltin:
		t.checkMCPTool(path, name)
	case tool.Section != "" && !t.has(tool.Section) || tool.Section == "lsp" && len(t.doc.LSP) == 0 && !t.rejected("lsp"):
		t.add(path, "tools lists "+name+", but the task has no "+tool.Section, "add "+tool.Section+", or remove the tool")
	case name == "skill" && !t.doc.ProjectRules && !t.rejected("project_rules"):
		t.add(path, "tools lists skill, but project_rules: false loads no skills", "remove one of the two")
	case !t.canAllow(tool.Needs):
		t.addNeverAllowed(path, name, tool.Needs)
	}
	if len(t.problems) > before {
		t.markRejected(path)
	}
	return tools
}

// expandProfile leaves out the tools that the policy never allows, so long as the profile keeps its point.
func (t *Template) expandProfile(path, profile string) []string {
	var tools []string
	for _, tool := range builtin.Tools {
		if (tool.Profile == "ask" || tool.Profile == profile) && t.canAllow(tool.Needs) {
			tools = append(tools, tool.Name)
		}
	}
	switch {
	case profile == "ask" && !t.canAllow(policy.Read):
		t.addNeverAllowed(path, profile, policy.Read)
	case profile == "write" && !t.canAllow(policy.Write) && !t.canAllow(policy.Terminal):
		t.addNeverAllowed(path, profile, policy.Write)
	}
	return tools
}

func (t *Template) addNeverAllowed(path, name string, kind policy.Kind) {
	t.add(path, "tools lists "+name+", which the policy can never allow",
		"allow something under policy."+string(kind)+", or remove the tool")
}

func (t *Template) checkMCPTool(path, name string) {
	server, tool, isTool := strings.Cut(name, "__")
	_, declared := t.doc.MCP[server]
	servers := slices.Sorted(maps.Keys(t.doc.MCP))
	switch {
	case !declared && t.rejected("mcp"):
	case strings.Contains(name, ":"):
		t.add(path, "unknown tool "+quote(name),
			"server:tool is for policy.mcp; here write "+strings.Replace(name, ":", "__", 1))
	case !declared && isTool:
		hint := "declare it under mcp"
		if meant := nearest(server, servers); meant != "" {
			hint = "did you mean " + meant + "__" + tool + "?"
		}
		t.add(path, "tools lists "+name+", but there is no MCP server "+quote(server), hint)
	case !declared:
		t.add(path, "unknown tool "+quote(name), didYouMean(name, append(toolNames(), servers...)))
	case isTool && tool == "":
		t.add(path, "unknown tool "+quote(name), "write "+server+" for all of the server's tools")
	case !t.canAllow(policy.MCP), isTool && t.deniesMCPTool(server, tool):
		t.addNeverAllowed(path, name, policy.MCP)
	}
}

func (t *Template) deniesMCPTool(server, tool string) bool {
	// The listed name has been made safe for providers, so a _ in it may stand for what a rule spells with
	// a dot or a slash.
	mayBeRenamed := func(pattern string) bool { return strings.ContainsAny(pattern, "./ ") }
	if t.judge == nil || slices.ContainsFunc(t.doc.Policy.MCP.Allow, mayBeRenamed) {
		return false
	}
	return !t.judge.Decide(policy.Action{Kind: policy.MCP, Tool: server + ":" + tool}).Allowed
}

// checkExpect finds a task that demands a change and gives no way to make one.
func (b *binding) checkExpect() {
	t := b.task
	expectsChange := t.Expect == "changes" || t.Expect == "fix"
	if !expectsChange || len(t.Prepare) > 0 || b.judge == nil || b.rejected("tools", "prepare") {
		return
	}
	changesFiles := func(name string) bool {
		tool, isBuiltin := builtin.Find(name)
		return !isBuiltin || tool.Needs == policy.Write || tool.Needs == policy.Terminal
	}
	switch {
	case !b.judge.CanAllow(policy.Write):
		b.add("expect", "expect is "+t.Expect+", but the policy allows no write",
			`allow some, as in policy: {write: {allow: ["src/"]}}`)
	case t.Tools != nil && !slices.ContainsFunc(t.Tools, changesFiles):
		b.add("expect", "expect is "+t.Expect+", but none of the tools can change a file",
			"add edit_file, or the profile write")
	}
}

// Offers reports whether the model gets a built-in tool, given the policy of
// the task and its organisation.
func (t *Task) Offers(name string, judge *policy.Policy) bool {
	tool, ok := builtin.Find(name)
	switch {
	case !ok, tool.Needs != "" && !judge.CanAllow(tool.Needs):
		return false
	case t.Tools != nil:
		return slices.Contains(t.Tools, name)
	case name == "fetch": // policy.default alone doesn't ask for the web
		return len(t.Policy.Fetch.Allow) > 0 || t.Policy.Fetch.Default == policy.Allow
	}
	return name != "spawn_agent"
}

package runner

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"agentrun/agent"
	"agentrun/internal/diag"
	"agentrun/internal/envsubst"
	"agentrun/internal/event"
	"agentrun/runner/internal/builtin"
	"agentrun/runner/internal/checklist"
	"agentrun/runner/internal/checkout"
	"agentrun/runner/internal/inbox"
	"agentrun/runner/internal/resume"
	"agentrun/sandbox"
	"agentrun/tools"
	"agentrun/tools/lsp"
	"agentrun/tools/mcp"
)

// newWorker makes the run's worker.
func (r *run) newWorker(ctx context.Context) (Worker, error) {
	defer diag.Phase(ctx, "tools")()
	if r.Task.Agent != nil {
		return r.newAgentWorker()
	}
	var project tools.Project
	if r.Task.ProjectRules {
		var err error
		loading := event.WithCall(ctx, "", event.PhaseContext)
		project, err = tools.LoadProjectFor(loading, r.checkout.Workspace, r.models[0].ContextWindow)
		if err != nil {
			return nil, err
		}
		for _, warning := range project.Warnings {
			event.Warn(ctx, "%s", warning)
		}
	}
	set, err := r.openTools(ctx, project)
	if err != nil {
		return nil, err
	}

	briefing := agent.Briefing{
		Policy: r.Policy.Describe(), Network: describeNetwork(r.Task.Sandbox.Network), Instructions: r.Task.Instructions,
		Project: project.Prompt, Rules: project.Rules, Skills: project.Skills, RulesFor: project.RulesFor,
		Checks: r.visibleChecks(),
	}
	limits, past := r.Task.Limits, r.past.Events
	if checkout.WorkedIn(r.past, r.checkout.Root) { // in a fresh checkout, every file looks new
		r.checkout.Workspace.SawEarlier(resume.FilesSeen(past))
	}
	r.past.Events = nil // the agent keeps what it needs
	cfg := agent.Config{
		RunID: r.id, Models: r.models, Prefer: r.opts.Prefer, Summarizer: r.summarizer,
		Threshold: r.Task.Compaction.Threshold, Briefing: briefing, OutputSchema: r.Task.OutputSchema,
		Tools: set.offered, Withheld: set.withheld, Subagents: r.Offers("spawn_agent"),
		Limits: agent.Limits{
			Steps: limits.Steps, Tokens: limits.Tokens, CostUSD: limits.CostUSD, Time: limits.Time.Duration,
		},
		Pool: r.opts.Pool, Outputs: r.outputs,
		Steering: func(take func(string)) { inbox.Deliver(r.steered(), take) },
	}
	if len(briefing.Checks) > 0 {
		cfg.Checks = r.failingChecks
	}
	return agent.New(cfg, past), nil
}

// visibleChecks returns the command lines of the checks that the worker is told of.
func (p *plan) visibleChecks() (lines []string) {
	for _, check := range checklist.Visible(p.Task.Checks) {
		lines = append(lines, check.Run)
	}
	return lines
}

func describeNetwork(network sandbox.Network) string {
	switch {
	case network.All:
		return "all"
	case len(network.Hosts) > 0:
		return "only " + strings.Join(network.Hosts, ", ")
	}
	return "none"
}

// toolset is the tools of a run.
type toolset struct {
	local   []tools.Tool
	denied  []tools.Tool // those that the policy can never allow
	servers *mcp.Clients // nil if there are none
	listed  []string     // the task's list, or nil
}

func (r *run) openTools(ctx context.Context, project tools.Project) (*toolset, error) {
	set := &toolset{listed: r.Task.Tools}
	for _, row := range builtin.Tools {
		switch {
		case row.New == nil:
		case r.Offers(row.Name):
			set.local = append(set.local, row.New(r.checkout.Workspace))
		case !r.Policy.CanAllow(row.Needs):
			set.denied = append(set.denied, row.New(r.checkout.Workspace))
		}
	}
	for _, tool := range r.configuredTools(project) {
		if r.Offers(tool.Spec.Name) {
			set.local = append(set.local, tool)
		}
	}
	for _, key := range r.unusedServices() {
		event.Warn(ctx, "the task has %s, but tools lists nothing of it, so the model can't use it", key)
	}
	if len(r.Task.MCP) == 0 {
		return set, nil
	}

	servers, err := r.mcpServers(ctx)
	if err != nil {
		return nil, err
	}
	set.servers = servers
	offered := set.offered(ctx)
	for _, name := range set.listed {
		if strings.Contains(name, "__") && !slices.ContainsFunc(offered, named(name)) {
			event.Warn(ctx, "tools lists %s, which its server doesn't offer", name)
		}
	}
	return set, nil
}

// configuredTools returns the built-in tools that come from a section of the task, or from the project.
func (r *run) configuredTools(project tools.Project) (all []tools.Tool) {
	if search := r.Task.WebSearch; search != nil {
		all = append(all, tools.WebSearch(r.checkout.Workspace, search.Provider, search.URL, os.Getenv(search.APIKeyEnv)))
	}
	if skill, ok := project.SkillTool(); ok {
		all = append(all, skill)
	}
	if len(r.Task.LSP) > 0 {
		all = append(all, r.languageServers().Tools()...)
	}
	return all
}

// unusedServices names the services that the task sets up, and that its list of tools then leaves out.
func (p *plan) unusedServices() (keys []string) {
	t := p.Task
	lacks := func(match func(name string) bool) bool { return t.Tools != nil && !slices.ContainsFunc(t.Tools, match) }
	from := func(section string) func(string) bool {
		return func(name string) bool {
			tool, _ := builtin.Find(name)
			return tool.Section == section
		}
	}
	if t.WebSearch != nil && lacks(from("web_search")) {
		keys = append(keys, "web_search")
	}
	if len(t.LSP) > 0 && lacks(from("lsp")) {
		keys = append(keys, "lsp")
	}
	for _, server := range slices.Sorted(maps.Keys(t.MCP)) {
		if lacks(func(name string) bool { return name == server || strings.HasPrefix(name, server+"__") }) {
			keys = append(keys, "mcp."+server)
		}
	}
	return keys
}

func (r *run) languageServers() *lsp.Clients {
	var servers []lsp.Server
	for _, name := range slices.Sorted(maps.Keys(r.Task.LSP)) {
		servers = append(servers, lsp.Server{Name: name, Command: r.Task.LSP[name].Command, Files: r.Task.LSP[name].Files})
	}
	clients := lsp.New(r.checkout.Workspace, servers)
	r.onFinish(clients.Close)
	return clients
}

func (r *run) mcpServers(ctx context.Context) (*mcp.Clients, error) {
	var servers []mcp.Server
	for _, name := range slices.Sorted(maps.Keys(r.Task.MCP)) {
		s := r.Task.MCP[name]
		headers := map[string]string{}
		for header, value := range s.Headers {
			headers[header] = envsubst.Expand(value, os.Getenv)
		}
		servers = append(servers, mcp.Server{
			Name: name, Command: s.Command, URL: s.URL, Headers: headers,
			Env:            slices.Concat(r.SignedOut, checkout.Passed(s.PassEnv, s.Env, r.Unset)),
			StartupTimeout: s.StartupTimeout.Duration, Timeout: s.Timeout.Duration,
		})
	}
	clients, err := mcp.Connect(ctx, r.checkout.Workspace, servers)
	if err == nil {
		r.onFinish(clients.Close)
	}
	return clients, err
}

func named(name string) func(tools.Tool) bool {
	return func(tool tools.Tool) bool { return tool.Spec.Name == name }
}

func (s *toolset) offered(ctx context.Context) []tools.Tool {
	if s.servers == nil {
		return s.local
	}
	all := slices.Clone(s.local)
	for _, tool := range s.servers.Tools(ctx) {
		name := tool.Spec.Name
		if s.listed == nil || slices.Contains(s.listed, name) || slices.Contains(s.listed, s.servers.ServerOf(name)) {
			all = append(all, tool)
		}
	}
	return all
}

func (s *toolset) withheld(name string) (tools.Tool, bool) {
	if i := slices.IndexFunc(s.denied, named(name)); i >= 0 {
		return s.denied[i], true
	}
	if s.servers != nil {
		return s.servers.Withheld(name)
	}
	return tools.Tool{}, false
}

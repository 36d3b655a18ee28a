package task

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/agent/model/provider"
	"agentrun/checkpoint"
	"agentrun/internal/fspath"
	"agentrun/policy"
)

// Org is an organisation's rules, which hold beside every task's. What its
// file leaves out, it doesn't restrict.
type Org struct {
	File    string  `json:"file" is:"derived"` // absolute
	Policy  Policy  `json:"policy" doc:"Both this and the task must allow an action."`
	Sandbox Sandbox `json:"sandbox" doc:"The most that a task's sandbox may allow."`
	Limits  Limits  `json:"limits" doc:"The highest limits that a task may have."`

	source findings
}

// LoadOrg reads the file of --policy. The error is Problems.
func LoadOrg(path string) (*Org, error) {
	org := &Org{}
	found, err := decodeFile(path, org, "an organisation's file has the keys policy, sandbox and limits")
	if err != nil {
		return nil, err
	}
	found.checkPolicy(&org.Policy)
	found.checkSandbox(org.Sandbox)
	if err := found.err(); err != nil {
		return nil, err
	}
	org.File, org.source = found.abs, *found
	// An organisation that confines commands must itself name those that may leave the sandbox.
	if org.confinement() != "" && org.Policy.Terminal.Unsandboxed == nil {
		org.Policy.Terminal.Unsandboxed = []string{}
	}
	return org, nil
}

func (o *Org) limitsNetwork() bool { return o.source.has("sandbox.network") && !o.Sandbox.Network.All }

// confinement returns the key of a rule that a bare command would escape, or "".
func (o *Org) confinement() string {
	switch {
	case o.source.has("sandbox.backend") && o.Sandbox.Backend != "none":
		return "sandbox.backend"
	case o.limitsNetwork():
		return "sandbox.network"
	case o.source.has("sandbox.write"):
		return "sandbox.write"
	case len(o.Policy.Read.Deny) > 0 || o.Policy.Read.Default == policy.Deny:
		return "policy.read"
	}
	return ""
}

// Judge returns the policy of the task and the organisation together, for a
// run in the workspace. org may be nil.
func (t *Task) Judge(org *Org, workspace string) (*policy.Policy, error) {
	own := withRelativeDenials(t.Policy.Config, workspace)
	if org == nil {
		return policy.New(own, nil)
	}
	return policy.New(own, new(withRelativeDenials(org.Policy.Config, checkpoint.RepoRoot(workspace))))
}

// withRelativeDenials adds a relative twin for each deny pattern that names a file under top by its
// absolute path, because the policy knows those files only by their relative names.
func withRelativeDenials(rules policy.Config, top string) policy.Config {
	for _, deny := range []*[]string{&rules.Read.Deny, &rules.Write.Deny} {
		for _, pattern := range *deny {
			full := fspath.ExpandHome(pattern)
			if !filepath.IsAbs(full) {
				continue
			}
			full, _ = realPath(filepath.Clean(full))
			if rest, ok := strings.CutPrefix(full, top+"/"); ok {
				*deny = append(slices.Clip(*deny), "/"+rest)
			}
		}
	}
	return rules
}

// Under returns a copy of the task that keeps within the organisation's
// sandbox, limits and on_deny, or t if org is nil. The error is Problems.
func (t *Task) Under(org *Org) (*Task, error) {
	if org == nil {
		return t, nil
	}
	r := org.source
	narrowed := *t
	if org.Policy.OnDeny == "fail" {
		narrowed.Policy.OnDeny = "fail"
	}
	if bare := org.Policy.Terminal.Unsandboxed; bare != nil && len(bare) == 0 {
		narrowed.Policy.Terminal.Unsandboxed = nil
	}
	org.narrowBackend(&narrowed, &r)
	org.narrowLimits(&narrowed, &r)
	if t.WebSearch != nil {
		org.checkSearch(t.WebSearch, &r)
	}
	if org.limitsNetwork() {
		org.narrowNetworks(&narrowed)
	}
	if r.has("sandbox.write") {
		narrowed.Sandbox.Write = commonPaths(t.Sandbox.Write, org.Sandbox.Write)
	}
	if err := r.err(); err != nil {
		return nil, err
	}
	return &narrowed, nil
}

// checkSearch holds the search service to the organisation's hosts, since queries leave the machine as a fetch does.
func (o *Org) checkSearch(search *WebSearch, r *findings) {
	judge, err := policy.New(policy.Config{Default: policy.Allow}, &o.Policy.Config)
	if err != nil {
		return // LoadOrg has reported it
	}
	service, err := url.Parse(cmp.Or(search.URL, braveService))
	if err != nil {
		return // as has Bind
	}
	decision := judge.Decide(policy.Action{Kind: policy.Fetch, URL: service.String()})
	switch {
	case !judge.CanAllow(policy.Fetch):
		r.add("policy.fetch", "the organisation's policy allows no fetch, and the task has web_search",
			"remove web_search from the task")
	case !decision.Allowed && strings.HasPrefix(decision.Rule, "org:"):
		r.add("policy.fetch", "the task's web_search asks "+service.Host+", which "+decision.Rule+" denies",
			"name a service that the organisation allows in web_search.url, or remove web_search")
	}
}

// braveService is where web_search goes if it has no url.
const braveService = "https://api.search.brave.com"

func (o *Org) narrowBackend(t *Task, r *findings) {
	rule := o.confinement()
	theirs, ours := o.Sandbox.Backend, t.Sandbox.Backend
	named := theirs != "" && theirs != "auto" && theirs != "none"
	switch {
	case ours == "none" && rule != "":
		r.add(rule, "the organisation's "+rule+" needs a sandbox, and the run asks for none",
			"remove sandbox.backend: none, or --sandbox none")
	case named && (ours == "auto" || ours == ""):
		t.Sandbox.Backend = theirs
	case named && ours != theirs:
		r.add("sandbox.backend", "the organisation requires the sandbox "+theirs+", and the run asks for "+ours,
			"use auto or "+theirs)
	}
	if rule != "" || r.has("sandbox.best_effort") {
		t.Sandbox.BestEffort = t.Sandbox.BestEffort && o.Sandbox.BestEffort
	}
}

func (o *Org) narrowLimits(t *Task, r *findings) {
	ours, theirs := &t.Limits, o.Limits
	lower(&ours.Steps, theirs.Steps)
	lower(&ours.Time.Duration, theirs.Time.Duration)
	lower(&ours.CommandTime.Duration, theirs.CommandTime.Duration)
	lower(&ours.Tokens, theirs.Tokens)
	lower(&ours.CostUSD, theirs.CostUSD)
	lower(&ours.ChangedFiles, theirs.ChangedFiles)
	lower(&ours.ChangedLines, theirs.ChangedLines)
	if r.has("limits.repairs") {
		ours.Repairs = min(ours.Repairs, theirs.Repairs)
	}
	if limit := theirs.CommandTime.Duration; limit > 0 {
		t.changeCommands(func(c *Command) { c.Timeout.Duration = min(c.Timeout.Duration, limit) })
	}
	for _, key := range []string{"limits.tokens", "limits.cost_usd"} {
		if t.Agent != nil && r.has(key) {
			r.add(key, "the organisation's "+key+" can't be enforced on an agent, whose requests agentrun never sees",
				"use model in place of agent")
		}
	}
	for _, m := range t.models() {
		_, unbound := firstPlaceholder(m.ID())
		if theirs.CostUSD > 0 && m.Provider != "" && !unbound && !provider.Priced(m.Config()) {
			r.add("limits.cost_usd", "the organisation's limits.cost_usd can't be enforced: the price of "+m.ID()+" is unknown",
				priceHint)
		}
	}
}

// lower keeps the lower of two limits, where 0 is none.
func lower[T ~int | ~int64 | ~float64](limit *T, other T) {
	if other > 0 && (*limit == 0 || other < *limit) {
		*limit = other
	}
}

func (o *Org) narrowNetworks(t *Task) {
	limit := o.Sandbox.Network
	t.Sandbox.Network = t.Sandbox.Network.Within(limit)
	setup := t.Setup // it runs outside the sandbox, so a narrower network would be untrue
	t.changeCommands(func(c *Command) {
		if c.Network != nil {
			c.Network = new(c.Network.Within(limit))
		}
	})
	t.Setup = setup
	if t.Agent != nil {
		t.Agent = new(*t.Agent)
		t.Agent.Network = t.Agent.Network.Within(limit)
	}
}

// commonPaths returns the trees that both lists hold.
func commonPaths(ours, theirs []string) []string {
	var common []string
	for _, our := range ours {
		for _, their := range theirs {
			inner := ""
			switch {
			case containsPath(their, our):
				inner = our
			case containsPath(our, their):
				inner = their
			}
			if inner != "" && !slices.Contains(common, inner) {
				common = append(common, inner)
			}
		}
	}
	return common
}

// containsPath reports whether inner is outer or lies in it, once links are followed.
// Where a relative path leads depends on the workspace, so it only holds itself.
func containsPath(outer, inner string) bool {
	outer, inner = filepath.Clean(fspath.ExpandHome(outer)), filepath.Clean(fspath.ExpandHome(inner))
	if outer == inner {
		return true
	}
	if !filepath.IsAbs(outer) || !filepath.IsAbs(inner) {
		return false
	}
	outer, outerKnown := realPath(outer)
	inner, innerKnown := realPath(inner)
	return outerKnown && innerKnown && fspath.Inside(outer, inner)
}

// realPath follows the links in as much of a path as exists. It fails at a link that leads nowhere.
func realPath(path string) (resolved string, known bool) {
	if _, err := os.Lstat(path); err == nil || path == "/" {
		resolved, err := filepath.EvalSymlinks(path)
		return resolved, err == nil
	}
	dir, known := realPath(filepath.Dir(path))
	return filepath.Join(dir, filepath.Base(path)), known
}

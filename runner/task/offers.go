package task

import (
	"slices"

	"agentrun/policy"
	"agentrun/runner/internal/builtin"
)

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

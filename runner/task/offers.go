package task

import (
	"slices"

	"agentrun/policy"
)

// Offers reports whether the model gets a built-in tool, given the policy of
// the task and its organisation.
func (t *Task) Offers(name string, judge *policy.Policy) bool {
	tool, ok := findBuiltin(name)
	switch {
	case !ok, tool.kind != "" && !judge.CanAllow(tool.kind):
		return false
	case t.Tools != nil:
		return slices.Contains(t.Tools, name)
	case name == "fetch": // policy.default alone doesn't ask for the web
		return len(t.Policy.Fetch.Allow) > 0 || t.Policy.Fetch.Default == policy.Allow
	}
	return name != "spawn_agent"
}

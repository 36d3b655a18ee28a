package task

import (
	"fmt"

	"agentrun/policy"
)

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

// Package checklist says which of a task's checks run when.
package checklist

import (
	"slices"

	"agentrun/runner/task"
)

// Visible returns the checks that the model may know of.
func Visible(checks []task.Command) []task.Command {
	return slices.DeleteFunc(slices.Clone(checks), func(check task.Command) bool { return check.Hidden })
}

// OnBaseline returns the visible checks up to the last that has a report, since the earlier ones may build
// what it tests.
func OnBaseline(checks []task.Command) []task.Command {
	checks = Visible(checks)
	for len(checks) > 0 && checks[len(checks)-1].Report == "" {
		checks = checks[:len(checks)-1]
	}
	return checks
}

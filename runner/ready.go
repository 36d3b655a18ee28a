package runner

import "agentrun/runner/task"

// Ready returns the error with which Run would refuse the task, such as a missing key. It changes nothing.
func Ready(t *task.Task, opts Options) error {
	_, err := newPlan(t, opts)
	return err
}

// RealPath spells a path, which need not exist, as Options.Exclude wants it.
func RealPath(path string) (string, error) { return realPath(path) }

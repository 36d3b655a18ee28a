package e2e_test

import (
	"testing"

	"agentrun/internal/forgetest"
)

func TestPublishRunWithAttempts(t *testing.T) {
	t.Parallel()
	s := newForgeSite(t, forgetest.GitHub(t), "attempts")
	s.publishes("pull_request: {}", "attempts: 2", "checks: [grep -q 'left 2' deps.txt]")
	run := s.run(upgradeTo(2))
	s.publish(run, 0, "created")
	s.requireCommit(run)
	requireHolds(t, s.requireStates("open").Body, "Attempt 1", "its patch was taken", "+left 2")
}

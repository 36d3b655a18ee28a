package e2e_test

import (
	"testing"

	"agentrun/internal/event"
)

// testForgedBases has a run name a base_commit by which more would reach the base branch than was judged.
func testForgedBases(t *testing.T, s *forgeSite) {
	genuine := s.run(upgradeTo(2))

	orphan := s.asPerson("main", "pages", "git checkout -q --orphan pages; echo changed > locked/keep.txt")
	unrelated := s.forge(genuine, "", func(r *event.Result) { r.BaseCommit = orphan })
	if refused := s.publishNothing(unrelated, 7, "skipped"); refused.ReasonCode != "wrong_base" {
		t.Errorf("a base that shares no history with the branch: %+v", refused)
	}

	// A merge would take the change along to the file's new name, which is denied.
	s.asPerson("main", "main", "git mv deps.txt locked/")
	if refused := s.publishNothing(genuine, 7, "skipped"); refused.ReasonCode != "conflict" {
		t.Errorf("a base from before the file moved: %+v", refused)
	}
	s.asPerson("main", "main", "git mv locked/deps.txt .")
	s.publish(genuine, 0, "created")
}

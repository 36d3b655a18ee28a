package publish

import (
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"agentrun/runner/internal/publish/forge"
	"agentrun/runner/report"
)

func TestAClosedPullWithANewDescriptionIsKnownByItsBranch(t *testing.T) {
	for tree, wantSkip := range map[plumbing.Hash]bool{{1}: true, {2}: false} {
		s := &pullStep{
			step: step{out: &report.Published{}}, tip: tip{ours: true, tree: plumbing.Hash{1}},
			pulls: []forge.Pull{{State: forge.Closed, Body: "We don't want this."}},
		}
		if err := s.skipHandled(t.Context(), marker{Change: "patch"}, &proposal{tree: tree}); (err != nil) != wantSkip {
			t.Errorf("the tree %.2s: got %v", tree, err)
		}
	}
}

package builtin

import (
	"testing"

	"agentrun/policy"
	"agentrun/tools"
)

func TestRowsAgreeWithTheirTools(t *testing.T) {
	for _, row := range Tools {
		if row.New == nil {
			continue
		}
		tool := row.New(nil)
		changes := row.Needs == policy.Write || row.Needs == policy.Terminal
		if tool.Spec.Name != row.Name || (tool.Access == tools.Changes) != changes {
			t.Errorf("the row of %s makes %s, with access %d", row.Name, tool.Spec.Name, tool.Access)
		}
	}
}

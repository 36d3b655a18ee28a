package checkout

import (
	"cmp"
	"context"

	"agentrun/checkpoint"
	"agentrun/internal/reason"
)

// checkBase keeps a resumed run from writing onto another branch of the folder that it has worked in. A person
// who attends the run decides that for themselves.
func (c *Checkout) checkBase(context.Context) error {
	s := c.spec
	if !s.Past.HasBaseline || !s.ChangesFiles() || s.Isolated() || s.Attended || !WorkedIn(s.Past, c.Root) {
		return nil
	}
	onBase, err := checkpoint.OnBase(s.store(), c.Root)
	if err != nil {
		return reason.CheckpointFailed.Wrap(err)
	}
	if !onBase {
		return c.baseChanged()
	}
	return nil
}

func (c *Checkout) baseChanged() error {
	base, head := c.spec.Past.Tally.Result.BaseCommit, checkpoint.Head(c.Root)
	return reason.BaseChanged.End("the run began at commit %s, and %s is at %s",
		cmp.Or(base, "(none)"), c.spec.Workspace, cmp.Or(head, "(none)")).
		WithHint("check out the commit that the run began at, or name another checkout of it with -C")
}

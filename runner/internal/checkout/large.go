package checkout

import (
	"context"

	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/internal/spelling"
)

// KeepLargeFiles saves, from a copy that is about to be deleted, the run's files that are too large for its patch.
func (c *Checkout) KeepLargeFiles(ctx context.Context) {
	if c.Unsettled() || !c.spec.Isolated() {
		return // the folder stays
	}
	kept, err := c.Tracker.KeepLargeFiles()
	for _, file := range kept {
		event.Warn(ctx, "%s is kept as %s, until the run is pruned", file.Path, file.Copy)
	}
	if err != nil {
		event.Warn(ctx, "a large file goes with the run's copy of the workspace, as it could not be kept: %v", err)
	}
}

// Unkept is the ending for files that can't be restored for want of a copy, or nil if there are none.
func Unkept(paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	return reason.Conflict.End(
		"there is no copy of the content that these files should get, so they were left alone: %s", spelling.List(paths)).
		WithHint("of a file over 32 MiB, only the first and last versions are kept, " +
			"on the run's own machine and until it is pruned")
}
